"""Seeded JSON Lines with all that a parser may get wrong."""

FAMILIES = [
    ["0", "-1", "7", "123456", "9223372036854775807", "-9223372036854775807"],
    ["1", "-0", "9223372036854775808", "-9223372036854775808", "18446744073709551616", "1" + "0" * 40],
    ["0.1", "-0.0", "1e5", "1E-400", "2.2250738585072011e-308", "0.30000000000000004", "9007199254740993.0", "1e+2"],
    ["1.5", "NaN", "Infinity", "-Infinity", "1e999"],
    ["1", "1.0", "2.5"],
    ["true", "false"],
    ['""', '"a"', '"4ecde8b6"', '" padded "', '"null"', '"1"', '"a text of more than sixteen bytes, with {[:,]}"'],
    ['"é"', '"e\u0301"', '"\U0001f600"', '"\u2028\x85\x7f"', '"\ufeff"'],
    ['"a"', r'"\n\"\\\/"', r'"\u00e9"', r'"\ud83d\ude00"', r'"\u0000"', r'"\\"'],
    ['"a"', r'"\ud800"', r'"\udc00x"'],
    ["[]", "[1, 2]", '["a",null]', "[[1],[2.5]]", '[{"x":1},{"x":2}]'],
    ["{}", '{"x": 1}', '{"x": 2, "x": 3}', '{"y": {"z": "deep"}, "x": null}', '{"y": null}'],
    ['{"x": 1}', '{"X": "b"}', '{"X": 1, " x": 2}', '{"y.z": 1}', '{"y": {"z": 2}}', r'{"\u0078": 4}'],
    ["1", '"1"', "true", "1.0", "[1]", '{"x": 1}'],
]
KEYS = ["a", "b", "c", "A", " b", "a.x", "é", r"\u00e9", "", 'a long key with a \\" in it']
NAMES = [
    "a",
    "b",
    "c",
    "A",
    "B",
    "é",
    "É",
    "",
    "absent",
    "a.x",
    "a.X",
    "b.x",
    "b.y.z",
    "c.y",
    "c.x.x",
    "folder.x",
    "folder",
]
BAD_VALUES = [
    "01",
    "1.",
    ".5",
    "+1",
    "-",
    "1e",
    "nul",
    "True",
    "nan",
    "-NaN",
    "'a'",
    '"a',
    r'"\x"',
    r'"\u12"',
    "[1,]",
    "",
]
BAD_VALUES += ["[1}", '{"x"}', "{1:2}", "1 2", "9" * 5000, "[" * 101 + "]" * 101, "\x0c1", "1\0"]
BAD_LINES = ["", " \t", "\x0c", "[]", "1", "null", "text", "{", "{,}", '{"a":1,}', '{"new":1}}', "{} {}", '{"a":1}\0']
RARE_VALUES = ['"raw\ttab"', '"\0"', "[" * 40 + "]" * 40, "0." + "1" * 70]
"""The parser takes these, and the kernel leaves them to it."""


def odd_lines(rng):
    """Most lines of a file keep to the same keys, and each key to one family of values."""
    keys = rng.sample(KEYS[: rng.choice([3, 3, len(KEYS)])], rng.randint(1, 3))
    families = {key: [*rng.choice(FAMILIES), "null"] for key in keys}
    slips = rng.choice([0, 0.02, 0.2])
    comma, colon = rng.choice([(",", ":"), (", ", ": "), (" ,\t", " : ")])
    lines = ["{}"]
    for _ in range(rng.choice([5, 40, 70])):
        chosen = rng.choices(keys, k=rng.randint(0, 4)) if rng.random() < slips else keys
        values = [rng.choice(BAD_VALUES if rng.random() < slips / 2 else families[key]) for key in chosen]
        members = comma.join(f'"{key}"{colon}{value}' for key, value in zip(chosen, values, strict=True))
        lines.append(rng.choice(BAD_LINES) if rng.random() < slips else f"{{{members}}}")
    if rng.random() < 0.1:
        lines.insert(rng.randint(1, 5), rng.choice([f'{{"a": {value}}}' for value in RARE_VALUES] + ["\ufeff{}"]))
    ends = rng.choice([["\n"], ["\r\n"], ["\n", "\r", "\r\n", " \n "]])
    text = "".join(line + rng.choice(ends) for line in lines).encode()
    if rng.random() < 0.05:
        text += '{"a": "é"}\n'.encode() + rng.choice([b'{"a": "\xff"}', b'{"a": "\xed\xa0\x80"}'])
    return text.rstrip() if rng.random() < 0.3 else text
