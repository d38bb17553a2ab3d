"""The facts of the calendar that all readers of times share. A time is a number of microseconds since 1970."""

from beam_features.offsets import Indices, Mask

SECOND = 1_000_000
DAY = 86_400 * SECOND
EARLIEST = -719_162 * DAY
LATEST = 2_932_897 * DAY - 1
"""The first moment of the year 1 and the last of 9999, which bound Python's times too."""
OUTSIDE = "is not within the years 1 to 9999"

MONTH_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
DOUBTFUL_YEARS = range(40, 69)
"""Years of two digits that are refused. POSIX puts them decades ahead, but they are as often years of birth."""


def outside_years(micros: Indices) -> Mask:
    return (micros < EARLIEST) | (micros > LATEST)
