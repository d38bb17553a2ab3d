"""Where a plan's columns come from: the cells of a single row, or the inputs of an export."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol

from beam_features import ops
from beam_features.expressions.in_ops.cells import VALUE_TYPES, Cell
from beam_features.expressions.sql_types import BIGINT, BOOLEAN, DOUBLE, VARCHAR, sql_type
from beam_features.kinds.cleaning import forms_of
from beam_features.kinds.column_types import column_type
from beam_features.kinds.notation import PLAIN, Notation
from beam_features.ops import Value
from beam_features.ops.composites import composite, listing
from beam_features.ops.forms import NEVER
from beam_features.ops.graph import make
from beam_features.ops.numbers import any_of
from beam_features.ops.texts import matches, parsed_float, unpadded
from beam_features.plan.plan import Learned
from beam_features.serving.cell_readers import reader_of_items, reader_of_side
from beam_features.serving.conversions import OBJECT, as_column_type, as_sql_type
from beam_features.serving.notations import numeral_in, tidied_numeral
from beam_features.serving.stated_times import as_stated_time, input_type

LABEL_TYPE = "LABEL"
_SQL_TYPES = {"float64": DOUBLE, "int64": BIGINT, "string": VARCHAR}


class Want(NamedTuple):
    """What one reader of a column asks of it."""

    type: str
    """The type of a single value or an item: a SQL type, or `LABEL_TYPE`."""
    is_list: bool = False
    side: int | None = None
    """Which side of a column of pairs it reads."""
    only_lists: bool = False
    """A single value is no list of one."""
    required: bool = False
    knows_empty_text: bool = False


class CellSource(Protocol):
    def cell(self, column: str, want: Want) -> Cell:
        """A typed cell is clean. One that is an `OBJECT` is cleaned as it is read."""


class RowSource:
    def __init__(self, learned: Learned) -> None:
        self._rules = learned.columns
        self.cells: dict[str, Value] = {}

    def cell(self, column: str, want: Want) -> Cell:
        value = self.cells.setdefault(column, Value("input", "object", facts=(column,)))
        notation = self._rules.get(column, PLAIN)
        if want.is_list:
            reader = reader_of_items(notation, side=want.side, only_lists=want.only_lists)
            found = composite(reader, None, "object", value)
            items = listing(lambda some: some or [], None, "object", found)
            return Cell(f"{OBJECT}[]", items, make("is_none", "bool", found, facts=(None, None)), along=items)
        if want.side is not None:
            value = composite(reader_of_side(notation, want.side), None, "object", value)
        return Cell(OBJECT, value)


@dataclass(frozen=True)
class ExportInput:
    """How an export takes one raw column."""

    name: str
    dtype: Literal["float64", "int64", "string"]
    is_list: bool = False
    """It then has the shape `[N, L]`, and `NAME_length` has each row's length, or -1 for a missing list."""
    has_present: bool = False
    """Whether `NAME_present` says which rows have a value. Otherwise NaN and the empty text are missing."""
    keeps_empty_text: bool = False

    @property
    def tensors(self) -> dict[str, str]:
        """The dtype of each tensor."""
        extra = {f"{self.name}_length": "int64"} if self.is_list else {}
        return {self.name: self.dtype} | extra | ({f"{self.name}_present": "bool"} if self.has_present else {})


class ExportSource:
    """Gives each column one input for all its readers. Without `wants`, it serves only to gather them."""

    def __init__(self, learned: Learned, wants: Mapping[str, Sequence[Want]] | None = None) -> None:
        self._learned = learned
        self._known = wants
        self.wants: dict[str, list[Want]] = defaultdict(list)
        self.inputs: dict[str, ExportInput] = {}
        self._cells: dict[str, Cell] = {}

    def cell(self, column: str, want: Want) -> Cell:
        name = column if want.side is None else f"{column}_{want.side}"
        self.wants[name].append(want)
        if self._known is None or name not in self._cells:
            notation = self._learned.columns.get(column, PLAIN)
            wants = [want] if self._known is None else self._known[name]
            self.inputs[name] = given = self._input(name, column, wants, notation)
            is_cell = not given.is_list and want.side is None
            cell = _cleaned(given, notation) if is_cell else _cell_of(given)
            is_label = any(one.type == LABEL_TYPE for one in wants)
            self._cells[name] = _as_label(cell, notation) if is_label and cell.type == DOUBLE else cell
        return self._cells[name]

    def _input(self, name: str, column: str, wants: Sequence[Want], notation: Notation) -> ExportInput:
        lists = [want.is_list for want in wants]
        is_list = all(lists) or (any(lists) and column in self._learned.lists)
        dtype = _dtype({want.type for want in wants}, notation)
        is_kept = column in self._learned.empty_texts or any(want.knows_empty_text for want in wants)
        keeps_empty_text = dtype == "string" and (is_list or (is_kept and "" not in notation.null_values))
        may_be_missing = not is_list and not all(want.required for want in wants)
        has_present = may_be_missing and (dtype == "int64" or keeps_empty_text)
        return ExportInput(name, dtype, is_list, has_present, keeps_empty_text)


def _dtype(wanted: set[str], notation: Notation) -> Literal["float64", "int64", "string"]:
    if notation.type:
        if times := column_type(notation.type).times:
            return input_type(times)
        stated = sql_type(column_type(notation.type).arrow)
        wanted = {DOUBLE} if stated == BIGINT and wanted == {DOUBLE} else {stated or VARCHAR}
    elif notation.labels != "text" and len(wanted) > 1:  # The labels are those of its numbers.
        wanted = wanted - {LABEL_TYPE}
    if wanted <= {DOUBLE, BOOLEAN}:
        return "float64"
    return "int64" if wanted <= {DOUBLE, BOOLEAN, BIGINT} else "string"


def _as_label(number: Cell, notation: Notation) -> Cell:
    if notation.type:
        return number
    if notation.labels not in ("1", "1.0"):
        return as_sql_type(number, BOOLEAN, notation)
    return replace(number, failed=number.failed | (abs(number.value) >= 2.0**53))


def _tensor(name: str, sql: str) -> Value:
    return Value("input", VALUE_TYPES[sql], facts=(name,))


def _is_missing(given: ExportInput, value: Value) -> Value:
    if given.dtype == "float64":
        return ops.is_nan(value)
    return ops.among(value, [""]) if given.dtype == "string" and not given.keeps_empty_text else NEVER


def _cell_of(given: ExportInput) -> Cell:
    sql = _SQL_TYPES[given.dtype]
    value = _tensor(given.name, sql)
    if given.is_list:
        length = _tensor(f"{given.name}_length", BIGINT)
        items = make("input_items", value.type, value, ops.where(length < 0, 0, length))
        return Cell(f"{sql}[]", items, length < 0, along=items, null_items=_is_missing(given, items))
    absent = ~_tensor(f"{given.name}_present", BOOLEAN) if given.has_present else _is_missing(given, value)
    return Cell(sql, value, absent)


def _cleaned(given: ExportInput, notation: Notation) -> Cell:
    cell = _cell_of(given)
    nulls = notation.null_values
    if cell.type == VARCHAR:
        is_null_word = "" in nulls and not given.has_present
        text = unpadded(cell.value) if notation.trim else cell.value
        cell = Cell(VARCHAR, text, NEVER if is_null_word else cell.null)
    failed = _is_among(cell, notation.disputed_nulls, notation) & ~cell.null
    cell = replace(cell, null=cell.null | _is_among(cell, nulls, notation), failed=failed)
    if not notation.type:
        return cell
    arrow, times = column_type(notation.type)
    return as_column_type(cell, arrow, notation) if times is None else as_stated_time(cell, times)


def _is_among(cell: Cell, words: tuple[str, ...], notation: Notation) -> Value:
    """A word that is a number also stands for the other spellings of that number."""
    numbers = sorted(form for form in forms_of(words, notation.decimal, notation.thousands) if isinstance(form, float))
    if cell.type != VARCHAR:
        return any_of(cell.value == number for number in numbers)
    if not numbers:
        return ops.among(cell.value, words)
    text = tidied_numeral(cell.value)
    numeral = numeral_in(text, notation)
    is_number = ~numeral.missing & ~matches(text, r"[+-]?0\d.*|.*e[+-]?\d{3,}")
    value = parsed_float(ops.where(is_number, numeral.value, "0"))
    return ops.among(cell.value, words) | (is_number & any_of(value == number for number in numbers))
