"""The codes that the kernel takes and gives. The C files repeat them, and the tests compare both sides."""

# What `csv.columns` says of each record.
ROW = 0
BLANK = 1
"""A blank line or a comment."""
EMPTY = 2
"""Nothing but delimiters."""
RAGGED = 3
MISQUOTED = 4
HEADER = 5
"""The header again."""

LONGEST_QUOTED = 16 << 20
"""In bytes. A quote that is not closed within them is a stray one."""

Shape = tuple[int, int, bool]
"""The least and most cells of a row, and whether an EMPTY record is one. Cells beyond the columns must be empty."""

# What `numbers.floats` and `numbers.integers` say of each text.
WHOLE = 0
FRACTION = 1
"""It has a decimal mark or an exponent."""
ODD = 2
"""It has leading zeros, or is whole with over 18 digits."""
MISSING = 3
"""Null or empty."""
UNREAD = 4

# What `numbers.times` says of each text, besides MISSING and UNREAD.
WALL_CLOCK = 0
ZONED = 1

# The entries of the table of `words.split` that are not code points.
UNKNOWN = 0
GAP = -1
MARK = -2
"""It stays as it is within a word, but does not start one."""

# Why `parse.select` or `parse.decode` stopped.
MALFORMED = 1
WRONG_KIND = 2
WRONG_COUNT = 3
ABSENT = 4

# The flags that `sequences.marks` gives a record.
HAS_LISTS = 1
HAS_OTHER_FIELDS = 2
