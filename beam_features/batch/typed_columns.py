"""Applying `column_types` for a user's code, which sees whole rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from beam_features.batch.batch import Batch
from beam_features.batch.names import near_matches
from beam_features.kinds.column_types import column_type
from beam_features.kinds.notation import Notation
from beam_features.kinds.raw import python_values


class TypedColumns:
    """The columns of a batch to which the rules give a type. A nested field becomes a column of its dotted name."""

    def __init__(self, batch: Batch, rules: Mapping[str, Notation]) -> None:
        self._batch = batch
        self._columns: dict[str, pa.Array] = {}
        self.causes: dict[str, dict[int, str]] = {}
        """Why a cell does not suit its type, by column and row. Such a cell is null."""
        for name, rule in rules.items():
            if rule.type and batch.has(name):
                self._columns[name], self.causes[name] = column_type(rule.type).read(batch.column(name), rule)

    def in_batch(self) -> Batch:
        columns = dict(self._batch.named_columns())
        columns |= {_own_name(name, columns): cells for name, cells in self._columns.items()}
        return replace(self._batch, names=list(columns), columns=list(columns.values()), records=None)

    def in_records(self) -> Sequence[dict[str, Any]]:
        """A record gains no key for a value that it lacks, so it is the same in any batch."""
        given = self._batch.to_records()
        if not all(isinstance(record, Mapping) for record in given):
            return self.in_batch().to_records()
        records = list(map(dict, given))
        for name, cells in self._columns.items():
            for record, value in zip(records, python_values(cells), strict=True):
                key = _own_name(name, record)
                if value is not None or key in record:
                    record[key] = value
        return records


def _own_name(name: str, known: Mapping[str, Any]) -> str:
    return name if name in known else next(iter(near_matches(name, known)), name)
