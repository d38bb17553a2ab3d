"""Text to an `Expression`. sqlglot parses it, and is imported only then, so that serving does without it."""

import re
from itertools import pairwise
from typing import Any

from beam_features.errors import UsageError, suggest
from beam_features.expressions.spellings import Site, among, called, like
from beam_features.expressions.sql_types import BIGINT, BOOLEAN, DATE, DOUBLE, TIMESTAMP, VARCHAR
from beam_features.expressions.tree import (
    MOST_CHARACTERS,
    MOST_DEPTH,
    TOO_DEEP,
    ColumnName,
    Expression,
    LiteralValue,
    Place,
    Term,
    mistake,
)
from beam_features.quoting import shown

MOST_BRACKETS = 20
"""sqlglot takes some 25 Python frames for each level."""

_Syntax = Any
"""A node or a token of sqlglot. They are told apart by name, since their classes are not imported here."""

_OPERATORS = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "intdiv": "int_divide",
    "mod": "modulo",
    "pow": "pow",
    "eq": "equal",
    "neq": "not_equal",
    "lt": "less",
    "lte": "less_equal",
    "gt": "greater",
    "gte": "greater_equal",
    "nullsafeneq": "is_distinct",
}
_COMPARISONS = {"eq", "neq", "lt", "lte", "gt", "gte"}
_CHAINS = {"and": "and", "or": "or", "dpipe": "join"}
_MATCHES = {"regexplike": "regexp_matches", "regexpfullmatch": "regexp_full_match", "similarto": "regexp_full_match"}
_TYPES = {
    **dict.fromkeys(("BIGINT", "INT", "SMALLINT", "TINYINT"), BIGINT),
    **dict.fromkeys(("DOUBLE", "FLOAT"), DOUBLE),
    **dict.fromkeys(("TEXT", "VARCHAR", "CHAR"), VARCHAR),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMPNTZ", "DATETIME"), TIMESTAMP),
    "BOOLEAN": BOOLEAN,
    "DATE": DATE,
}
_NOT_HIDDEN = {"and", "or", "not", "in", "is", "between", "like", "ilike", "case", "when", "then", "else", "from"}
_NOT_HIDDEN |= {"for", "as", "filter", "escape", "both", "leading", "trailing", "cast", "try_cast", "trim", "substring"}
"""Words that are no functions, and functions that have a syntax of their own."""
_MARK = "#"
_CLOSERS = {"L_PAREN": "R_PAREN", "L_BRACKET": "R_BRACKET", "L_BRACE": "R_BRACE", "CASE": "END"}
_ONE_EXPRESSION = "write one expression of a row's columns"
_REFUSED_TOKENS = {
    "SELECT": f"a query is not allowed: {_ONE_EXPRESSION}",
    "SEMICOLON": f"a semicolon is not allowed: {_ONE_EXPRESSION}",
    "OVER": "a window looks at many rows, but an expression sees only one",
    **dict.fromkeys(("PARAMETER", "PLACEHOLDER"), "a parameter is not allowed: write its value"),
    **dict.fromkeys(("ARROW", "DARROW"), "lambdas and JSON operators are not supported"),
}
_REFUSED_NODES = {
    "placeholder": _REFUSED_TOKENS["PLACEHOLDER"],
    "star": "* is not allowed: name each column",
    "lambda": "lambdas are not supported",
    "tuple": f"several values are not allowed: {_ONE_EXPRESSION}",
    "interval": "intervals are not supported. Use date_diff or epoch",
    "dot": "a dot may only join the parts of a column's name. Write a function before its argument",
}


def parse(text: str) -> Expression:
    """Raises a UsageError that shows the place of the first mistake."""
    from sqlglot import Dialect, ParseError, TokenError, TokenType, exp

    if not isinstance(text, str):
        raise UsageError(f"SQL must be text, not {shown(text)}.")
    if len(text) > MOST_CHARACTERS:
        raise mistake(text, (MOST_CHARACTERS, len(text)), f"the text is longer than {MOST_CHARACTERS:,} characters")
    dialect = Dialect.get_or_raise("duckdb")
    tokenizer = dialect.tokenizer()
    try:
        tokens = tokenizer.tokenize(text)
    except TokenError:
        start = tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0
        raise mistake(text, (start, len(text)), "a quote or a comment is not closed") from None
    _check_tokens(text, tokens)
    _hide_functions(text, tokens, TokenType)
    parser = dialect.parser()
    tokens = _plain_names(tokens, TokenType, parser.TYPE_TOKENS)
    try:
        [syntax] = parser.parse_into(exp.Condition, tokens, text)
    except ParseError as error:
        raise _syntax_mistake(text, tokens, error.errors[0] if error.errors else {}) from None
    except RecursionError:
        raise mistake(text, (0, len(text)), TOO_DEEP) from None
    return Expression(_Lowering(text, syntax).term(syntax, 0), text)


def _hide_functions(text: str, tokens: list[_Syntax], kinds: _Syntax) -> None:
    """Rename each function, since sqlglot would rearrange the arguments of one that it knows and forget its place."""
    for at, (token, following) in enumerate(pairwise(tokens)):
        name = text[token.start : token.end + 1]
        if following.token_type != kinds.L_PAREN or not name.isidentifier() or name.lower() in _NOT_HIDDEN:
            continue
        if name.lower() == "extract" and [after.token_type for after in tokens[at + 3 : at + 4]] == [kinds.FROM]:
            name = "date_part"
            tokens[at + 2].token_type = kinds.STRING
            tokens[at + 3].token_type = kinds.COMMA
        token.token_type = kinds.VAR
        token.text = _MARK + name


def _plain_names(tokens: list[_Syntax], kinds: _Syntax, type_words: set[_Syntax]) -> list[_Syntax]:
    """Keep sqlglot from trying a name as a type first, which takes exponential time in nested brackets."""
    for before, token, following in zip([None, *tokens], tokens, tokens[1:], strict=False):
        in_type = before is not None and before.token_type in (kinds.DCOLON, kinds.ALIAS)
        indexed = token.token_type in type_words and following.token_type == kinds.L_BRACKET and not in_type
        no_interval = token.token_type == kinds.INTERVAL and following.token_type not in (kinds.STRING, kinds.NUMBER)
        if no_interval or (indexed and token.token_type != kinds.ARRAY):
            token.token_type = kinds.VAR
    return [
        token
        for token, following in zip(tokens, [*tokens[1:], tokens[-1]], strict=True)
        if (token.token_type, following.token_type) != (kinds.ARRAY, kinds.L_BRACKET)
    ]


def _place_of_token(token: _Syntax) -> Place:
    return token.start, token.end + 1


def _check_tokens(text: str, tokens: list[_Syntax]) -> None:
    if not tokens:
        raise mistake(text, (0, 0), "the expression is empty")
    opened = []
    for token in tokens:
        kind = token.token_type.name
        if kind in _REFUSED_TOKENS:
            raise mistake(text, _place_of_token(token), _REFUSED_TOKENS[kind])
        if kind in _CLOSERS:
            opened.append(token)
        elif opened and kind == _CLOSERS[opened[-1].token_type.name]:
            opened.pop()
        if len(opened) > MOST_BRACKETS:
            raise mistake(text, _place_of_token(token), f"brackets and CASE are nested more than {MOST_BRACKETS} deep")
    if opened:
        raise mistake(text, _place_of_token(opened[-1]), f"{shown(opened[-1].text)} is not closed")


def _syntax_mistake(text: str, tokens: list[_Syntax], details: dict[str, Any]) -> UsageError:
    position = (details.get("line"), details.get("col"))
    token = next((token for token in tokens if (token.line, token.col) == position), tokens[-1])
    place = _place_of_token(token)
    if token.token_type.name == "ALIAS":
        return mistake(text, place, "an alias is not allowed here. The transformer names the feature")
    problem = f"the expression is not complete, or not valid, at {shown(text[slice(*place)])}"
    if token.text.isidentifier():
        problem += ". A column's name needs double quotes if it has spaces or is a word of SQL"
    return mistake(text, place, problem)


class _Lowering:
    """Turns sqlglot's nodes into terms. What is not named here is refused."""

    def __init__(self, text: str, root: _Syntax) -> None:
        self._text = text
        self._places = _places_below(root)

    def term(self, node: _Syntax, depth: int) -> Term:
        while node.key == "paren":
            node = node.this
        site = Site(self._place(node))
        try:
            if depth > MOST_DEPTH:
                raise ValueError(TOO_DEEP)
            term = self._lowered(node, site, depth + 1)
            return site.call("not", term) if node.args.get("negate") else term
        except UsageError:
            raise
        except ValueError as error:
            raise mistake(self._text, site.place, str(error)) from None

    def _place(self, node: _Syntax) -> Place:
        """The node's place, with the brackets that its names and literals leave open."""
        start, end = self._places.get(id(node), (0, 0))
        inner = self._text[start:end]
        unclosed = sum(map(inner.count, "([")) - sum(map(inner.count, ")]"))
        closing = re.compile(rf"(?:\s*[)\]]){{0,{max(unclosed, 0)}}}").match(self._text, end)
        return start, closing.end() if closing else end

    def _lowered(self, node: _Syntax, site: Site, depth: int) -> Term:
        def terms(*nodes: _Syntax) -> list[Term]:
            return [self.term(part, depth) for part in nodes if part is not None]

        def optional(part: _Syntax, default: int | None) -> Term:
            return LiteralValue(default, site.place) if part is None else self.term(part, depth)

        parts = node.args
        match node.key:
            case "column" | "dot" if name := _column_name(node):
                return ColumnName(name, site.place)
            case "literal":
                return LiteralValue(node.this if node.is_string else _number(node.this), site.place)
            case "neg" if node.this.key == "literal" and not node.this.is_string:
                return LiteralValue(-_number(node.this.this), site.place)
            case "bytestring" | "rawstring" | "boolean":
                return LiteralValue(node.this, site.place)
            case "null":
                return LiteralValue(None, site.place)
            case "neg" | "not":
                return site.call("negate" if node.key == "neg" else "not", *terms(node.this))
            case key if key in _COMPARISONS and {node.this.key, node.expression.key} & _COMPARISONS:
                raise ValueError("comparisons cannot be chained. Use AND or BETWEEN")
            case key if key in _OPERATORS:
                return site.call(_OPERATORS[key], *terms(node.this, node.expression))
            case key if key in _CHAINS:
                return site.call(_CHAINS[key], *terms(*node.flatten(unnest=False)))
            case key if key in _MATCHES:
                return called(_MATCHES[key], terms(node.this, node.expression), site)
            case "nullsafeeq":
                return site.call("not", site.call("is_distinct", *terms(node.this, node.expression)))
            case "is" if node.expression.key == "null":
                return site.call("is_null", *terms(node.this))
            case "is" if node.expression.key == "boolean":
                return site.call("case", *terms(node.this if node.expression.this else node.this.not_()), True, False)
            case "between" if not parts.get("symmetric"):
                value, low, high = terms(node.this, parts["low"], parts["high"])
                return site.call("and", site.call("greater_equal", value, low), site.call("less_equal", value, high))
            case "in" if parts.get("field"):
                return site.call("list_contains", *terms(parts["field"], node.this))
            case "in" if node.expressions:
                value, *members = terms(node.this, *node.expressions)
                return among(site, value, members)
            case "like" | "ilike":
                value, pattern = terms(node.this, node.expression)
                return like(site, value, pattern, None, node.key == "ilike")
            case "escape" if node.this.key in ("like", "ilike"):
                value, pattern, escape = terms(node.this.this, node.this.expression, node.expression)
                matches = like(site, value, pattern, escape, node.this.key == "ilike")
                return site.call("not", matches) if node.this.args.get("negate") else matches
            case "case":
                branches = terms(*(part for branch in parts["ifs"] for part in (branch.this, branch.args["true"])))
                for value in terms(node.this):
                    branches[::2] = [site.call("equal", value, other) for other in branches[::2]]
                return site.call("case", *branches, optional(parts.get("default"), None))
            case "cast" | "trycast" if not parts.get("format") and not parts.get("default"):
                return site.call("cast" if node.key == "cast" else "try_cast", *terms(node.this), _type(parts["to"]))
            case "array":
                return site.call("list", *terms(*node.expressions))
            case "bracket" if len(node.expressions) == 1 and node.expressions[0].key != "slice":
                return site.call("index", *terms(node.this, *node.expressions))
            case "bracket" if len(node.expressions) == 1 and not node.expressions[0].args.get("step"):
                [bounds] = node.expressions
                return site.call("slice", *terms(node.this), optional(bounds.this, 1), optional(bounds.expression, -1))
            case "trim":
                name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(parts.get("position"), "trim")
                return called(name, terms(node.this, node.expression), site)
            case "substring":
                return called("substring", terms(node.this, parts.get("start"), parts.get("length")), site)
            case "anonymous":
                stars = any(argument.key in ("star", "distinct") for argument in node.expressions)
                return called(node.name.removeprefix(_MARK), [] if stars else terms(*node.expressions), site)
        raise ValueError(
            _REFUSED_NODES.get(node.key) or f"{shown(node.sql('duckdb').replace(_MARK, ''))} is not supported"
        )


def _places_below(root: _Syntax) -> dict[int, Place]:
    """Each node's place by its id: from its first name or literal to its last. sqlglot knows no other places."""
    places: dict[int, Place] = {}
    for node in reversed(list(root.walk())):
        known = [places[id(part)] for part in node.iter_expressions() if id(part) in places]
        if "start" in node.meta:
            known.append((node.meta["start"], node.meta["end"] + 1))
        if known:
            places[id(node)] = min(known)[0], max(end for _, end in known)
    return places


def _column_name(node: _Syntax) -> str | None:
    parts = [part for part in node.walk(bfs=False) if part.key not in ("column", "dot")]
    if not all(part.key == "identifier" and "start" in part.meta for part in parts):
        return None
    return ".".join(part.name for part in sorted(parts, key=lambda part: part.meta["start"]))


def _number(written: str) -> int | float:
    try:
        return int(written) if written.isdigit() else float(written)
    except ValueError:
        raise ValueError(f"{shown(written)} is not a number") from None


def _type(node: _Syntax) -> str:
    name = getattr(node.this, "name", "")
    if name == "ARRAY" and len(node.expressions) == 1 and not node.args.get("values"):
        return _type(node.expressions[0]) + "[]"
    if name in _TYPES and not node.expressions:
        return _TYPES[name]
    written = node.sql("duckdb").replace(_MARK, "")
    names = dict.fromkeys(_TYPES.values())
    raise ValueError(f"{shown(written)} is not a known type.{suggest(written, names)} The types are {', '.join(names)}")
