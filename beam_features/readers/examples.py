"""Files of Examples as the input of a job."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from beam_features.batch.batch import Batch
from beam_features.batch.origin import Notations, Origin, Spelling
from beam_features.dataset.example_columns import example_columns, forms_of
from beam_features.dataset.stored_features import stored_features
from beam_features.kinds.contract import Cells
from beam_features.readers.feature_list_columns import feature_list_columns
from beam_features.readers.reader import InputFile, Split
from beam_features.readers.record_files import RecordReader, open_beside
from beam_features.readers.typed import TypedReader
from beam_features.records.feature_lists import is_of_feature_list
from beam_features.records.feature_types import FeatureType

_SAMPLE_RECORDS = 256


@dataclass(frozen=True)
class ExampleReader(RecordReader, TypedReader):
    """Examples in TFRecord or RecordIO files, with a column for each feature. An absent feature is null.

    The sidecars say which columns are lists. Without them, a column is a list in each batch where a record has
    several values. A SequenceExample's feature list is a list of its steps' lists.
    """

    def spelling(self, split: Split) -> Spelling:
        return replace(super().spelling(split), lone_items=True)

    def headers(self, file: InputFile) -> Iterator[Batch]:
        forms = self._forms(file)
        yield _Examples(pa.array([], pa.large_binary()), forms, Origin()).batch(None)
        for records, origin in self.read_records(Split(file, 0, file.size)):
            yield _Examples(records, forms, origin).batch(None)
            if forms:  # A schema should be complete, so it is not worth reading on.
                return

    def sample_split(self, split: Split, columns: Sequence[str] | None) -> Iterator[Batch]:
        forms = self._forms(split.file)
        for records, origin in self.read_records(split):
            examples = _Examples(records, forms, origin)
            yield examples.batch(None, 0, _SAMPLE_RECORDS)
            if len(records) > _SAMPLE_RECORDS:
                yield examples.batch(None, _SAMPLE_RECORDS)

    def read_split(self, split: Split, notations: Notations) -> Iterator[Batch]:
        forms = self._forms(split.file)
        for records, origin in self.read_records(split):
            examples = _Examples(records, forms, origin)
            batch = examples.batch(self.columns)
            yield batch if self.columns is None else replace(batch, origin=replace(origin, whole=examples))

    def narrowed(self, columns: Sequence[str]) -> "ExampleReader":
        """Here `columns` takes exact names only, so it would not find what a spec's name can."""
        return self

    def _forms(self, file: InputFile) -> dict[str, FeatureType]:
        return forms_of(stored_features(open_beside(file.path), self.max_record_bytes) or {})


class _Examples(NamedTuple):
    records: pa.Array
    forms: Mapping[str, FeatureType]
    origin: Origin

    def batch(self, wanted: Collection[str] | None, start: int = 0, count: int | None = None) -> Batch:
        records = self.records.slice(start, count)
        first = (self.origin.first_record or 1) + start

        def describe(row: int) -> str:
            return f"{self.origin.file}, record {first + row}"

        context = {key: form for key, form in self.forms.items() if not is_of_feature_list(key)}
        columns = example_columns(records, context, wanted, describe)
        lists = feature_list_columns(records, self.forms, describe)
        columns |= {name: column for name, column in lists.items() if wanted is None or name in wanted}
        return Batch(list(columns), list(columns.values()), len(records), self.origin, start=start)

    def named_columns(self, start: int, count: int) -> Sequence[tuple[str, Cells]]:
        return self.batch(None, start, count).named_columns()
