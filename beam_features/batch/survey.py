"""Looking at an input's cells, for what they show about the notation of each column that a job reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeAlias

from beam_features.batch.batch import Batch
from beam_features.batch.file_columns import FileColumns, FileShape, check_files
from beam_features.batch.names import MOST_SUGGESTED, fold, input_name, near_matches, unknown_column
from beam_features.batch.origin import WHOLE_ROW, FileKey, Spelling
from beam_features.batch.signs import (
    Sign,
    date_shapes,
    date_signs,
    joined,
    label_signs,
    leaves_year_open,
    list_signs,
    mark_signs,
    texts_of,
)
from beam_features.batch.truths import WORDS, truth_signs
from beam_features.kinds.column_types import column_type
from beam_features.kinds.contract import Cells
from beam_features.kinds.notation import Aspect
from beam_features.kinds.raw import is_text, rows_of
from beam_features.offsets import Mask

Wanted: TypeAlias = Mapping[str, Aspect]
"""The aspects that matter of each column. What is wanted of `WHOLE_ROW` is looked for in every column."""

_DECIMALS = Sign.POINT | Sign.COMMA
_ORDERS = Sign.DAY_FIRST | Sign.MONTH_FIRST
_BESIDE = {
    Sign.POINT: Sign.POINT_BESIDE,
    Sign.COMMA: Sign.COMMA_BESIDE,
    Sign.DAY_FIRST: Sign.DAY_FIRST_BESIDE,
    Sign.MONTH_FIRST: Sign.MONTH_FIRST_BESIDE,
}


@dataclass
class Survey:
    """The signs of each column of each file. Surveys of any parts of the input merge."""

    files: dict[FileKey, dict[str, Sign]] = field(default_factory=dict)
    known_names: dict[str, None] = field(default_factory=dict)
    """Noted only where a column is absent, to suggest another."""
    advice: str = ""
    file_columns: dict[FileColumns, set[FileKey]] = field(default_factory=dict)

    def merge(self, other: "Survey") -> "Survey":
        for key, columns in other.files.items():
            ours = self.files.setdefault(key, {})
            for name, signs in columns.items():
                ours[name] = ours.get(name, Sign.NONE) | signs
        self.known_names |= dict.fromkeys(islice(other.known_names, max(MOST_SUGGESTED - len(self.known_names), 0)))
        self.advice = self.advice or other.advice
        for file_columns, keys in other.file_columns.items():
            self.file_columns.setdefault(file_columns, set()).update(keys)
        return self

    def look(self, batch: Batch, wanted: Wanted, in_fit: Mask | None = None) -> bool:
        """Note what the batch shows. Returns whether more rows of its file could change how a column is read.

        Only the rows `in_fit` say what kind of values a column holds. All of them show how its file is spelled.
        """
        spelling = batch.origin.spelling
        signs = self.files.setdefault(batch.origin.file_key, {})
        if batch.origin.file_columns:
            self.file_columns.setdefault(batch.origin.file_columns, set()).add(batch.origin.file_key)
        named = aspects_by_column(wanted, spelling)
        present = {name: aspects for name, aspects in named.items() if batch.has(name)}
        if len(present) < len(named) and batch.origin.file and len(self.known_names) < MOST_SUGGESTED:
            self.known_names |= dict.fromkeys(batch.known_names())
        columns = {name: batch.column(name) for name in present}
        if WHOLE_ROW in wanted and batch.origin.file:
            folded = set(map(fold, present))
            others = {name: cells for name, cells in batch.named_columns() if fold(name) not in folded}
            present |= dict.fromkeys(others, wanted[WHOLE_ROW])
            columns |= others
        _note_signs(batch, columns, present, signs)
        for name, aspects in present.items():
            signs[name] |= _value_signs(columns[name], in_fit, aspects, signs[name])
        if batch.origin.file and not batch.origin.has_schema and not all(name in signs for name in named):
            return True
        return any(
            _is_open(signs[name], aspects, spelling) or (name in named and aspects and Sign.VALUE not in signs[name])
            for name, aspects in present.items()
        )

    def check_columns(self, names: Sequence[str]) -> None:
        """Raise for a column that no file has, and for a file that does not go with the others."""
        paths = sorted({path for path, _ in self.files if path})
        for name in names:
            if self.known_names and not any(name in columns for columns in self.files.values()):
                raise unknown_column(name, self.known_names, input_name(paths), self.advice)
        placed = ((key, columns) for columns, keys in self.file_columns.items() for key in keys)
        shapes: dict[FileShape, str] = {}
        for key, columns in sorted(placed, key=lambda pair: pair[0][0] or ""):
            shapes.setdefault(FileShape(columns, frozenset(self.files[key])), key[0] or "")
        check_files(shapes, names)


def aspects_by_column(wanted: Wanted, spelling: Spelling) -> dict[str, Aspect]:
    """A column that `column_types` names is read as that type, whatever reads it then."""
    named = {name: aspects for name, aspects in wanted.items() if name != WHOLE_ROW}
    for name, type_name in spelling.column_types.items():
        uses = near_matches(name, named)
        if not uses and WHOLE_ROW in wanted:
            uses = [name]
        for use in uses:
            kind = column_type(type_name)
            kept = named.get(use, wanted.get(WHOLE_ROW, Aspect.NONE)) & ~Aspect.LABELS
            named[use] = kept if is_text(kind.arrow) else kind.aspects
    return named


def _note_signs(batch: Batch, columns: Mapping[str, Cells], aspects: Wanted, signs: dict[str, Sign]) -> None:
    spelling = batch.origin.spelling
    texts = {}
    for name, cells in columns.items():
        found = signs.get(name, Sign.PRESENT)
        if Sign.VALUE not in found and _has_value(cells):
            found |= Sign.VALUE
        if _needs_texts(aspects[name], spelling):
            texts[name] = texts_of(cells)
            found |= Sign.STRING if len(texts[name]) else Sign.NONE
            if Aspect.DATE_ORDER in aspects[name]:
                found |= date_signs(texts[name])
            if Aspect.LISTS in aspects[name] and spelling.json_lists is None:
                found |= list_signs(texts[name])
        signs[name] = found
    if spelling.is_csv:
        marked = [name for name in texts if Aspect.MARKS in aspects[name]]
        for name, found in zip(marked, mark_signs([texts[name] for name in marked]), strict=True):
            signs[name] |= found
        if spelling.delimiter == ";":
            _confirm_marks(batch, [name for name in marked if not signs[name] & _DECIMALS], signs)
    open_dates = [name for name in texts if signs[name] & (Sign.EITHER_ORDER | _ORDERS) == Sign.EITHER_ORDER]
    _confirm_orders(batch, {name: date_shapes(texts[name]) for name in open_dates}, signs)


def _value_signs(cells: Cells, in_fit: Mask | None, aspects: Aspect, known: Sign) -> Sign:
    found = Sign.NONE
    if Aspect.LABELS in aspects and Sign.WORD_LABEL not in known:
        found |= label_signs(rows_of(cells, in_fit))
    if Aspect.TRUTH_WORDS in aspects and Sign.MEASUREMENT not in known:
        found |= truth_signs(rows_of(cells, in_fit))
    return found


def _needs_texts(aspects: Aspect, spelling: Spelling) -> bool:
    if Aspect.LISTS in aspects and spelling.json_lists is None:
        return True
    return bool(aspects & (Aspect.MARKS | Aspect.DATE_ORDER))


def _has_value(cells: Cells) -> bool:
    return any(value is not None for value in cells) if isinstance(cells, list) else cells.null_count < len(cells)


def _confirm_marks(batch: Batch, names: Sequence[str], signs: dict[str, Sign]) -> None:
    """Note on these columns the decimal marks that the batch's columns of numbers show."""
    if not names:
        return
    of_columns = mark_signs([texts_of(cells) for _, cells in batch.named_columns()])
    decimals = joined(found & _DECIMALS for found in set(of_columns) if Sign.NO_NUMBER not in found)
    for name in names:
        signs[name] |= _beside(decimals)


def _confirm_orders(batch: Batch, shapes: Mapping[str, frozenset[str]], signs: dict[str, Sign]) -> None:
    """Note on these columns the order of day and month that dates of the same shapes show elsewhere in the file."""
    if not (shapes and batch.origin.file):
        return
    for _, cells in batch.named_columns():
        texts = texts_of(cells)
        found = date_signs(texts)
        if Sign.YEAR_MAY_LEAD not in found and (orders := found & _ORDERS):
            theirs = date_shapes(texts)
            for name, ours in shapes.items():
                if ours == theirs:
                    signs[name] |= _beside(orders)


def _beside(signs: Sign) -> Sign:
    return joined(_BESIDE[sign] for sign in signs)


def _is_open(signs: Sign, aspects: Aspect, spelling: Spelling) -> bool:
    if signs & (Sign.EITHER_POINT | Sign.EITHER_COMMA) and not signs & _DECIMALS and spelling.decimal is None:
        return True
    lacks_order = not signs & _ORDERS or leaves_year_open(signs)
    if Sign.EITHER_ORDER in signs and lacks_order and spelling.day_first is None:
        return True
    shows_both_truths = Sign.ZERO | Sign.ONE in signs or WORDS in signs
    if Aspect.NUMBERS in aspects and signs & WORDS and not (shows_both_truths or Sign.MEASUREMENT in signs):
        return True
    return Aspect.LABELS in aspects and Sign.RESPELLED_LABEL in signs and Sign.WORD_LABEL not in signs
