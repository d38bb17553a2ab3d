"""The option that gives columns a type, whatever their format."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from beam_features.batch.origin import Spelling
from beam_features.errors import require
from beam_features.kinds.column_types import type_name
from beam_features.readers.reader import InputFile, Reader, Split


@dataclass(frozen=True)
class TypedReader(Reader):
    """A reader with `column_types`. It only puts them in its batches' `spelling`: what reads a column converts it."""

    column_types: Mapping[str, str] | None = field(default=None, kw_only=True)
    """By column: string, int64, float64, bool, date, timestamp, epoch_s, epoch_ms, timestamp:FORMAT and others."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.column_types is not None:
            require(
                isinstance(self.column_types, Mapping),
                "column_types must map column names to types.",
                option="column_types",
            )
            types = {name: type_name(name, kind) for name, kind in self.column_types.items()}
            object.__setattr__(self, "column_types", types)

    def check_columns(self, files: Sequence[InputFile], names: Iterable[str]) -> None:
        super().check_columns(files, names)
        if self.column_types:
            replace(self, columns=None, column_types=None).check_columns(files, self.column_types)

    def spelling(self, split: Split) -> Spelling:
        return Spelling(column_types=self.column_types or {})
