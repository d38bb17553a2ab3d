"""Which transformer suits a column, judged from a sample."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc

from beam_features.cli.job_text import sql_name
from beam_features.cli.row_ids import ENOUGH_ROWS, is_row_number, is_sort_key, is_unique
from beam_features.cli.sampled_column import SampledColumn, are_whole
from beam_features.cli.terminal import count_of
from beam_features.cli.time_columns import epoch_unit, times_of
from beam_features.errors import InputError
from beam_features.job.paths import placeholders_in
from beam_features.kinds import LABELS, NUMBER, NUMBERS, TEXT
from beam_features.kinds.stated_times import UNIT_NAMES
from beam_features.quoting import shown

_FEW_LABELS = 20
_SKEWED = 3
"""The skewness from which a logarithm helps."""
_MONTH_PARTS = ["year", "month"]
_DATE_PARTS = [*_MONTH_PARTS, "day", "weekday"]
_TIME_PARTS = [*_DATE_PARTS, "hour"]
_LIMITS = {"top_k": 50_000, "oov_buckets": 1, "encode_missing": True}
_IDS = {"transformer": "Vocabulary", **_LIMITS}
_PADDED_IDS = {"transformer": "Vocabulary", "reserved": ["<pad>"], **_LIMITS}
_AMOUNT = r"^-?[$€£¥] ?-?\d[\d,. ]*$|^-?\d[\d,. ]*(?:%|[$€£¥])$"


@dataclass(frozen=True)
class Advice:
    keys: dict[str, Any] | None
    """The entry, without its column if it reads that as it is. None leaves the column out."""
    reason: str
    doubts: tuple[str, ...] = ()
    """What the user should look into. Each is a warning as well as a comment."""
    column_type: str | None = None
    """For the reader's `column_types`."""
    suffixes: Sequence[str] = ()
    """The endings of its features' names, if it has several."""

    def doubting(self, *doubts: str) -> Self:
        return replace(self, doubts=(*self.doubts, *doubts))


def advise(column: SampledColumn, *, is_whole_input: bool) -> Advice:
    """For a feature. What is constant in the first rows may vary further on."""
    try:
        if column.is_empty:
            return Advice(None, "it has no values" if is_whole_input else "it has no values in these rows")
        if column.is_list:
            return _list(column)
        if (
            is_whole_input
            and column.rows >= ENOUGH_ROWS
            and column.distinct == 1
            and column.present in (1, column.rows)
        ):
            return Advice(None, "only one row has a value" if column.gaps else "every row has the same value")
        return _number(column) if column.is_numeric else _time(column) or _text(column)
    except InputError as error:
        return Advice(None, "it cannot be read").doubting(str(error).rstrip("."))


def list_of_numbers(column: SampledColumn) -> Advice:
    gaps = any(np.isnan(lists.items).any() for lists in column.parts(NUMBERS))
    keys: dict[str, Any] = {"transformer": "Passthrough"} | ({"dtype": "float"} if gaps else {})
    return Advice(keys | ({"shape": [None]} if column.has_single_steps else {}), "lists of numbers")


def remark_on_odd_words(column: SampledColumn) -> str:
    odd = next((word for word in column.odd_words if word not in column.missing_words), None)
    return "" if odd is None else f"; {shown(odd)} is taken for one of them, not for a missing value"


def _list(column: SampledColumn) -> Advice:
    if column.is_nested:
        return Advice({"transformer": "Passthrough"}, "lists of lists, or tensors")
    if column.is_numeric:
        items = np.concatenate([lists.items for lists in column.parts(NUMBERS)])
        if not (column.hints.says_items and are_whole(items[~np.isnan(items)])):
            return list_of_numbers(column)
    column.read(LABELS)
    return Advice(_PADDED_IDS, "lists of labels; id 0 is kept for padding")


def _number(column: SampledColumn) -> Advice:
    numbers = column.present_numbers
    if not np.isfinite(numbers).all():
        return Advice({"transformer": "Passthrough"}, "numbers, some of them infinite")
    if is_row_number(column):
        return Advice(None, "it numbers the rows, which gives the label away if they are sorted")
    if np.isin(numbers, (0, 1)).all():
        return _labels(column, "value") if column.gaps else Advice({"transformer": "Identity"}, "a flag")
    if dates := _time(column):  # 2024013112 would pass for an epoch too.
        return dates
    if unit := epoch_unit(column):
        reason = f"times, as {UNIT_NAMES[unit]} since 1970; the parts are those of UTC"
        times = Advice({"transformer": "DateParts"}, reason, column_type=f"epoch_{unit}", suffixes=_TIME_PARTS)
        return (
            times if column.hints.says_moment else times.doubting("only their size says that these numbers are times")
        )
    if _are_codes(column):
        return _labels(column, "code")
    reason = f"numbers from {numbers.min():g} to {numbers.max():g}"
    gaps = f"; the mean fills {count_of(column.gaps, 'gap')}" if column.gaps else ""
    with np.errstate(all="ignore"):
        skewness = np.mean(((numbers - numbers.mean()) / numbers.std()) ** 3)
    if numbers.min() >= 0 and skewness > _SKEWED:
        return Advice({"steps": ["Log1p", "StandardScaler"]}, f"{reason}, with a long tail{gaps}")
    return Advice({"transformer": "StandardScaler"}, reason + gaps)


def _are_codes(column: SampledColumn) -> bool:
    """Numbers whose size means nothing."""
    if column.hints.says_version:
        return True
    if not column.is_whole:
        return False
    if column.hints.says_id or is_sort_key(column):
        return True
    least = column.present_numbers.min()
    greatest = column.present_numbers.max()
    if limit := column.hints.calendar_limit:
        return bool(least >= 0 and greatest <= limit)
    if column.hints.says_group:
        return True
    are_long_alike = least >= 10**8 and len(str(int(least))) == len(str(int(greatest)))
    are_round = not (column.present_numbers % 1000).any()
    return bool(are_long_alike and not are_round and column.distinct <= column.present / 2)


def _time(column: SampledColumn) -> Advice | None:
    found = times_of(column)
    if found is None:
        return None
    times, column_type = found
    moments = times.micros[~times.missing].astype("datetime64[us]")
    if (moments != moments.astype("datetime64[D]")).any():
        return Advice({"transformer": "DateParts"}, "times", column_type=column_type, suffixes=_TIME_PARTS)
    are_months = column.distinct > 2 and (moments == moments.astype("datetime64[M]")).all()
    parts = _MONTH_PARTS if are_months else _DATE_PARTS
    keys = {"transformer": "DateParts", "parts": parts}
    return Advice(keys, "months" if are_months else "dates", column_type=column_type, suffixes=parts)


def _text(column: SampledColumn) -> Advice:
    labels = column.labels.drop_null()
    if column.distinct > _FEW_LABELS:
        if mark := _list_mark(column, "|;"):
            return _split(column, mark)
        if pc.mean(pc.count_substring(labels, " ")).as_py() >= 3 and column.distinct > column.present / 4:
            column.read(TEXT)
            return Advice({"steps": ["Tokenize", _PADDED_IDS]}, "text, as word ids; id 0 is kept for padding")
        if doubt := _spoiled_numbers(column):
            return Advice(None, "it seems to hold numbers").doubting(doubt)
        if mark := _list_mark(column, ", "):  # Sentences and numbers have these marks too, so they came first.
            return _split(column, mark)
    return _labels(column, "label")


def _list_mark(column: SampledColumn, marks: str) -> str | None:
    """What stands between the items, as in `Comedy|Drama`: there are far fewer items than combinations of them."""
    if placeholders_in(column.name):  # A job file would take its braces, within an expression, for a placeholder.
        return None
    combinations = column.labels.drop_null().unique()
    for mark in marks:
        lists = pc.split_pattern(combinations, mark)
        lengths_differ = len(lists.value_lengths().unique()) > 2
        if lengths_differ and len(lists.flatten().unique()) < len(combinations) / 2:
            return mark
    return None


def _split(column: SampledColumn, mark: str) -> Advice:
    column.read(TEXT)
    between = " +" if mark == " " else f" *[{mark}] *"
    keys = {"sql": f"string_split_regex({sql_name(column.name)}, '{between}')", "name": column.name, **_PADDED_IDS}
    return Advice(keys, f"lists of labels, separated by {shown(mark)}; id 0 is kept for padding")


def _spoiled_numbers(column: SampledColumn) -> str | None:
    """As labels, they would lose their order."""
    if column.hints.says_id or column.hints.says_group or column.hints.says_version:
        return None
    labels = column.labels.drop_null()
    if pc.all(pc.match_substring_regex(labels, _AMOUNT)).as_py():
        return f"{shown(labels[0].as_py())} has a unit. Take that off with sql and regexp_replace"
    causes: Counter[str] = Counter()
    for converted in column.converted(NUMBER):
        causes.update(converted.failures.values())
        if len(causes) > 3:
            return None
    return causes.most_common(1)[0][0].rstrip(".") if causes else None


def _labels(column: SampledColumn, noun: str) -> Advice:
    if is_unique(column):
        return Advice(None, "it identifies the row, so a model could only learn it by heart")
    reason = count_of(column.distinct, noun) + remark_on_odd_words(column)
    if column.distinct > max(_FEW_LABELS, (column.hints.calendar_limit or 0) + 1):
        return Advice(_IDS, reason)
    keys = {"transformer": "OneHotEncoder"} | ({"encode_missing_value": True} if column.gaps else {})
    labels = [label.decode(errors="backslashreplace") for label in column.labels.drop_null().unique().to_pylist()]
    return Advice(keys, reason, suffixes=labels)
