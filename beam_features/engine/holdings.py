"""What the fitted rows' columns held, as far as exports and parallel lists depend on it."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from beam_features.engine.reading import Reading
from beam_features.kinds.contract import Cells
from beam_features.kinds.raw import SEQUENCES, is_list, is_text, plain_array, rows_of
from beam_features.offsets import Mask


@dataclass
class Holdings:
    empty_texts: set[str] = field(default_factory=set)
    lists: set[str] = field(default_factory=set)
    items: Counter[str] = field(default_factory=Counter)
    """How many the lists of each nested column have."""

    def add(self, other: "Holdings") -> None:
        self.empty_texts |= other.empty_texts
        self.lists |= other.lists
        self.items.update(other.items)

    def look(self, reading: Reading, name: str, rows: Mask | None) -> None:
        cells = reading.column(name).raw
        assert not isinstance(cells, tuple)
        cells = cells if isinstance(cells, list) else plain_array(cells)
        if not isinstance(cells, list) and not is_list(cells.type) and "" in reading.notation(name).null_values:
            return
        cells = rows_of(cells, rows)
        if _holds_lists(cells):
            self.lists.add(name)
            if "." in name:
                self.items[name] += _count_items(cells)
        if _holds_empty_text(cells):
            self.empty_texts.add(name)


def _holds_lists(cells: Cells) -> bool:
    if isinstance(cells, list):
        return any(isinstance(value, SEQUENCES) and getattr(value, "ndim", 1) > 0 for value in cells)
    return is_list(cells.type) and cells.null_count < len(cells)


def _count_items(cells: Cells) -> int:
    if isinstance(cells, list):
        return sum(len(value) for value in cells if isinstance(value, SEQUENCES) and getattr(value, "ndim", 1) > 0)
    return int(pc.sum(cells.value_lengths()).as_py())


def _holds_empty_text(cells: "pa.Array | list[object]") -> bool:
    if isinstance(cells, list):
        return any(isinstance(value, str | bytes) and not value for value in cells)
    return is_text(cells.type) and pc.min(pc.binary_length(cells)).as_py() == 0
