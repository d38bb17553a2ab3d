"""Numbers and times in text, in ops, by the grammars of `kinds/`."""

from beam_features import ops
from beam_features.expressions.in_ops.calendar import groups_of, micros_in, month_named, number_in
from beam_features.kinds import numbers, times
from beam_features.kinds.notation import Notation
from beam_features.ops import Nullable, Value
from beam_features.ops.calendar import SECOND, Date, is_date, micros_of
from beam_features.ops.decimals import whole_in
from beam_features.ops.graph import make
from beam_features.ops.numbers import any_of, checked
from beam_features.ops.texts import ascii_lower, digits, matches, parsed_float, replaced, rewrite

SPACES = r"[\t-\r\x1c-\x20\x85\pZ]+"


def tidied(text: Value) -> Value:
    for plain in sorted(set(numbers.LOOK_ALIKES.values())):
        look_alikes = "".join(mark for mark, meant in numbers.LOOK_ALIKES.items() if meant == plain)
        text = rewrite(text, f"[{look_alikes}]", plain)
    return ascii_lower(stripped(text))


def tidied_numeral(text: Value) -> Value:
    """As `tidied`, for a text that matters only if it is a numeral. ONNX can run that much."""
    return make("tidied_numeral", "text", text)


def tidied_numeral_in_onnx(text: Value) -> Value:
    for mark, plain in (numbers.LOOK_ALIKES | {"E": "e"}).items():
        text = replaced(text, mark, plain)
    text = make("without_spaces", "text", text)
    numeral = r"[-+.,' e]*\d[-+.,' e\d]*"
    is_padded = matches(text, f"{SPACES}{numeral}(?:{SPACES})?|{numeral}{SPACES}")
    return checked(text, is_padded, "a number is padded with other white space than blanks")


def stripped(text: Value) -> Value:
    """As `str.strip`."""
    return rewrite(text, f"^{SPACES}|{SPACES}$", "")


def numeral_in(text: Value, notation: Notation) -> Nullable:
    """As `numeral` gives it, and 0 where it is missing."""
    if notation.decimal:
        readings = [(notation.decimal, mark) for mark in notation.thousands or [""]]
    else:
        readings = [(decimal, mark) for decimal, other in (".,", ",.") for mark in other + notation.thousands]
    plain = ops.constant("0")
    found = []
    for decimal, thousands in reversed(readings):
        written = replaced(text, thousands, "") if thousands else text
        found.append(matches(text, numbers.grammar(decimal, thousands).pattern))
        plain = ops.where(found[-1], written if decimal == "." else replaced(written, ",", "."), plain)
    is_ambiguous = matches(text, numbers.AMBIGUOUS.pattern) & (notation.decimal is None)
    return Nullable(plain, ~any_of(found) | is_ambiguous)


def _numeral_or_truth(text: Value, notation: Notation) -> Nullable:
    numeral = numeral_in(text, notation)
    words = numbers.TRUTH_WORDS if notation.truth_words else {}
    is_true = ops.among(text, (word for word, meaning in words.items() if meaning == "1"))
    return Nullable(ops.where(is_true, "1", numeral.value), numeral.missing & ~ops.among(text, words))


def number_in_text(text: Value, notation: Notation) -> tuple[Nullable, Value]:
    """The number, and where it is refused."""
    text = tidied(text)
    numeral = _numeral_or_truth(text, notation)
    is_infinity = ops.among(text, numbers.INFINITY_WORDS)
    number = parsed_float(ops.where(is_infinity, text, numeral.value))
    missing = numeral.missing & ~is_infinity
    refused = (missing & ~ops.among(text, numbers.MISSING_WORDS)) | (ops.is_inf(number) & ~is_infinity)
    return Nullable(number, missing), refused


def whole_in_text(text: Value, notation: Notation) -> tuple[Nullable, Value]:
    text = tidied(text)
    numeral = _numeral_or_truth(text, notation)
    plain = whole_in(rewrite(numeral.value, r"\.0*$", ""))
    number = parsed_float(numeral.value)
    # A float holds so few digits exactly, also with an exponent.
    is_short = (ops.length(numeral.value) <= 15) & (abs(number) < 2.0**53) & (ops.floor(number) == number)
    whole = ops.where(plain.missing, ops.to_int(ops.where(is_short, number, 0.0)), plain.value)
    refused = ops.where(numeral.missing, ~ops.among(text, numbers.MISSING_WORDS), plain.missing & ~is_short)
    return Nullable(whole, numeral.missing), refused


def time_in_text(text: Value, notation: Notation) -> tuple[Nullable, Value]:
    """Twice the microseconds, plus 1 for a time that has a zone; and where it is refused."""
    text = tidied(text)
    groups, valid = _time_groups(_with_day(_with_marks(text)))
    first = number_in(groups["first"])
    second = number_in(groups["next"])
    has_either_order = groups["first"] != ""
    day_first = first > 12 if notation.day_first is None else ops.constant(notation.day_first)
    if notation.day_first is None:
        valid &= ~has_either_order | (first == second) | (first > 12) | (second > 12)
        valid &= ~_year_may_lead(groups)
    is_numbered = matches(groups["month"], r"\d*")
    month = number_in(ops.where(is_numbered, groups["month"], "")) + month_named(groups["month"], times.MONTHS)
    year = number_in(groups["year"])
    is_short = ops.length(groups["year"]) == 2
    valid &= ops.where(is_short, (year < 40) | (year >= 69), year > 0)
    date = Date(
        ops.where(is_short, (year - 69) % 100 + 1969, year),
        ops.where(has_either_order, ops.where(day_first, second, first), month),
        ops.where(has_either_order, ops.where(day_first, first, second), number_in(groups["day"])),
    )
    hour, minute, seconds = (number_in(groups[name]) for name in ("hour", "minute", "second"))
    has_half = groups["half"] != ""
    valid &= ops.where(has_half, hour <= 12, (hour < 24) & ((groups["hour"] == "") | (groups["minute"] != "")))
    hour = ops.where(has_half, hour % 12 + ops.where(groups["half"] == "p", 12, 0), hour)
    offset = number_in(groups["hours"]) * 60 + number_in(groups["minutes"])
    valid &= is_date(date) & (minute < 60) & (seconds < 60) & (offset < 24 * 60)
    micros = micros_of(date, hour, minute, seconds) + micros_in(groups["part"])
    micros -= ops.where(groups["sign"] == "-", -offset, offset) * (60 * SECOND)
    time = ops.where(valid, micros * 2 + (groups["zone"] != ""), 0)
    return Nullable(time, ~valid), ~valid & ~ops.among(text, numbers.MISSING_WORDS)


def _with_marks(text: Value) -> Value:
    """Puts dashes and colons into a compact time, such as `20240131t1230`."""
    text = rewrite(text, r"^([12]\d{7}t\d\d)(\d\d)(\d\d)", r"\1:\2:\3")
    text = rewrite(text, r"^([12]\d{7}t\d\d)(\d\d)($|[z+-])", r"\1:\2\3")
    return rewrite(text, r"^([12]\d{3})(\d\d)(\d\d)($|t)", r"\1-\2-\3\4")


def _with_day(text: Value) -> Value:
    """Turns a month or a quarter into the date of its first day."""
    for grammar in (*times.WITHOUT_DAY, times.QUARTER):
        groups, found = groups_of(text, grammar.pattern)
        month = groups["month"] if "month" in groups else digits(number_in(groups["quarter"]) * 3 - 2)
        text = ops.where(found, ops.join(groups["year"], "-", month, "-01"), text)
    return text


def _year_may_lead(groups: dict[str, Value]) -> Value:
    first, month, last = (number_in(groups[name]) for name in ("first", "next", "year"))
    is_short = (ops.length(ops.join(groups["first"], groups["next"])) == 4) & (ops.length(groups["year"]) == 2)
    is_date_too = (month > 0) & (month <= 12) & (last > 0) & (last <= 31)
    return is_short & is_date_too & (first != last) & ((first > 12) | (groups["mark"] == "-"))


def _time_groups(text: Value) -> tuple[dict[str, Value], Value]:
    """The groups of the first grammar that suits the text, and whether any does."""
    merged: dict[str, Value] = {}
    suits = ops.constant(False)
    for grammar in (times.EITHER_ORDER, *times.ONE_ORDER):
        # RE2 can neither look back at a group nor look ahead. The caller checks that a lone hour has am or pm.
        pattern = grammar.pattern.replace("(?P=mark)", "(?P<again>[-/.])").replace("(?= ?[ap])", "")
        groups, found = groups_of(text, pattern)
        found &= ~suits & (groups["mark"] == groups["again"] if "mark" in groups else True)
        merged |= {name: ops.where(found, group, merged.get(name, "")) for name, group in groups.items()}
        suits |= found
    return merged, suits
