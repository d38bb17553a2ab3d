"""The text of regular expressions, which are RE2's."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from beam_features.quoting import printable, shown

MOST_GROUPS = 7
"""A replacement can name nine groups, and replacing only the first match takes two of them."""

_TOO_MANY_GROUPS = f"the pattern has more than {MOST_GROUPS} groups. Write (?:...) for those that are not needed"
_PIECES = re.compile(
    r"\\Q.*?(?:\\E|\Z) | \\. | \[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]])*\] | (?P<group>\((?!\?)|\(\?P?<\w+>)",
    re.VERBOSE | re.DOTALL,
)


def escaped(text: str) -> str:
    """The pattern for exactly this text."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def count_groups(pattern: str) -> int:
    return sum(piece["group"] is not None for piece in _PIECES.finditer(pattern))


def capturing(pattern: str, group: int) -> str:
    """The same pattern with this group as its only one, under a name, as Arrow needs it. Group 0 is the match."""
    numbers = iter(range(1, len(pattern) + 1))

    def rewritten(piece: re.Match[str]) -> str:
        if piece["group"] is None:
            return piece[0]
        return "(?P<found>" if next(numbers) == group else "(?:"

    inner = _PIECES.sub(rewritten, pattern)
    return inner if group else f"(?P<found>{inner})"


def shifted(replacement: str) -> str:
    """The same replacement, for the pattern within one more group."""
    return re.sub(r"\\(.)", lambda code: f"\\{int(code[1]) + 1}" if code[1].isdigit() else code[0], replacement)


def of_like(like: str, escape: str) -> str:
    """The pattern that means what this one of LIKE does."""
    pieces = []
    characters = iter(like)
    for character in characters:
        if character != escape:
            pieces.append({"%": ".*", "_": "."}.get(character) or escaped(character))
        elif (following := next(characters, None)) is not None:
            pieces.append(escaped(following))
        else:
            raise ValueError("the pattern ends in its escape character")
    # A wildcard at either end is left out, along with the anchor there.
    pieces = pieces[1:] if pieces[:1] == [".*"] else ["^", *pieces]
    if pieces[-1:] == [".*"]:
        pieces.pop()
    elif pieces:
        pieces.append("$")
    return "(?s)" + "".join(pieces)


def check_pattern(pattern: str) -> None:
    if any(piece[0] == r"\C" for piece in _PIECES.finditer(pattern)):
        raise ValueError(r"\C would cut a character into its bytes")
    try:
        for form in (pattern, f"({pattern})"):  # Only the second shows a \Q that is never closed.
            pc.match_substring_regex(pa.array([""]), form)
    except pa.ArrowInvalid as error:
        raise ValueError(f"{shown(pattern)} is not a pattern of RE2 ({printable(str(error))[:120]})") from None


def check_group(pattern: str, group: int) -> None:
    groups = count_groups(pattern)
    if not 0 <= group <= groups:
        raise ValueError(f"the pattern has no group {group}")
    if group > MOST_GROUPS:
        raise ValueError(_TOO_MANY_GROUPS)


def check_replacement(pattern: str, replacement: str) -> None:
    if count_groups(pattern) > MOST_GROUPS:
        raise ValueError(_TOO_MANY_GROUPS)
    for following in re.findall(r"\\(.?)", replacement, re.DOTALL):
        if following.isascii() and following.isdigit():
            check_group(pattern, int(following))
        elif following != "\\":
            raise ValueError("a backslash in a replacement must stand before a digit or another backslash")


def lowered(text: str) -> str:
    """The text as the function `lower` gives it. Python's own differs for `İ` and a final `Σ`."""
    return str(pc.utf8_lower(text).as_py())
