"""Which rows may be set aside."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from beam_features.batch.bad_row import bad_row_error
from beam_features.engine.tally import Tally
from beam_features.errors import require, require_choice

OnRejection = Literal["keep", "drop"]


@dataclass(frozen=True)
class RowPolicy:
    on_rejection: OnRejection = "keep"
    max_bad_rows: float = 0
    """A count, or a share below 1."""

    def __post_init__(self) -> None:
        require_choice("on_rejection", self.on_rejection, get_args(OnRejection))
        limit = self.max_bad_rows
        is_number = isinstance(limit, int | float) and not isinstance(limit, bool)
        suits = is_number and limit >= 0 and (limit < 1 or limit == math.inf or limit % 1 == 0)
        require(suits, f"max_bad_rows must be a count or a share below 1, not {limit!r}.", option="max_bad_rows")

    @property
    def is_share(self) -> bool:
        return 0 < self.max_bad_rows < 1

    def check_so_far(self, tally: Tally) -> None:
        """Raise if some of the rows already hold too many bad ones."""
        limit = self.max_bad_rows
        if tally.first_bad_row and not self.is_share and tally.bad > limit:
            preamble = f"{tally.bad:,} rows or more are bad, but max_bad_rows is {limit:,.0f}. One:\n" if limit else ""
            raise bad_row_error(tally.first_bad_row, preamble)

    def check_all(self, tally: Tally) -> None:
        """Raise if all the rows hold too many bad ones."""
        self.check_so_far(tally)
        limit = self.max_bad_rows
        if tally.first_bad_row and self.is_share and tally.share_of_bad_rows > limit:
            preamble = f"{tally.bad:,} of {tally.judged:,} rows are bad, more than max_bad_rows ({limit:g}). One:\n"
            raise bad_row_error(tally.first_bad_row, preamble)
