"""What `_bad_rows` keeps of a row. That folder travels with the training data, so it holds only what features read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from beam_features.batch.bad_row import BadRow, QuotingCause, jsonable
from beam_features.batch.fields import ABSENT, find_field
from beam_features.batch.names import near_matches
from beam_features.engine.features import Features
from beam_features.engine.reading import value_at
from beam_features.kinds.cause import Unreadable


def rows_to_store(features: Features) -> Iterator[BadRow]:
    if not features.set_aside:
        return
    batch = features.batch
    columns = {name: batch.column(name) for name in features.columns_read}
    for row, bad in features.set_aside:
        if row is None:
            yield _of_line(bad, features.columns_read)
        elif batch.origin.is_only_copy and batch.records and batch.records.is_unreadable(row):
            yield bad
        else:
            cells = {name: _stored(value_at(column, row)) for name, column in columns.items()}
            yield replace(bad, cause=QuotingCause.without_quote(bad.cause), row=cells)


def _of_line(bad: BadRow, names: Sequence[str]) -> BadRow:
    """What is stored of a line that the reader refused. Only if it names a column are the cells told apart."""
    if bad.column is None:
        return replace(bad, row=None)
    cells = {name: _stored(find_field(bad.row, name)) for name in names}
    if near_matches(bad.column, names):
        return replace(bad, row=cells)
    return replace(bad, value=None, cause="the cell does not suit its type in column_types", row=cells)


def _stored(value: object) -> object:
    return None if value is ABSENT or isinstance(value, Unreadable) else jsonable(value)
