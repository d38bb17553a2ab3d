"""The keys of the job file that are not fields of a reader, a transformer or the save's options.

The checker and the JSON Schema both learn them from here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import WithJsonSchema

from beam_features import transformers
from beam_features.engine.policy import OnRejection
from beam_features.job.document import YamlValue
from beam_features.job.keys import Key, keys_of
from beam_features.job.values import UNREAD
from beam_features.plan.naming import Layout
from beam_features.readers.reader import Reader
from beam_features.records.merging import Collision
from beam_features.storage.options import SaveOptions
from beam_features.transformers.contract import Transformer

Format = Literal["csv", "parquet", "jsonl", "tfrecord", "avro", "delta", "iceberg"]
BIGQUERY_KEYS = ("bigquery", "bigquery_query")
SOURCES = ("column", "columns", "vector", "sql", "output")


@dataclass(frozen=True)
class InputSection:
    """The files or the table to read, and how."""

    path: str | Sequence[str] | None = None
    """A file, a folder, a glob or a table, or a list of them. `--input` replaces it."""
    format: Format | None = None
    """By default the extension says, or what a local path holds."""
    bigquery: str | None = None
    """In place of `path`, a BigQuery table: PROJECT.DATASET.TABLE."""
    bigquery_query: str | None = None
    """In place of `path`, a query in GoogleSQL."""
    max_bad_rows: float = 0
    """How many bad rows may be set aside: a count, or a share below 1."""
    where: str | Mapping[str, str] | None = None
    """An SQL expression. Only rows for which it is true are fitted and written. Or one for each of some splits."""


@dataclass(frozen=True)
class FitSection:
    """Where the fitted state comes from, if not from this run's rows alone."""

    settings: str | None = None
    """A settings file or a data set folder. Nothing is fitted then. `--settings` replaces it."""
    summaries: str | None = None
    """A folder for incremental fits. This run's summaries are saved there, and the earlier periods' are merged in."""
    period: str | None = None
    """The name of this run's rows in `summaries`, such as their day."""
    window: int | None = None
    """Fit on so many periods: this one, and the latest of those before it. By default, on all."""
    max_drift: float | None = None
    """Stop the run if a raw column is further than this from the periods that the fit sees. 0.2 suits most data."""
    keep_ids: bool | str | None = None
    """Earlier settings whose ids must stay valid. Those of `summaries` always do, unless this is false."""


@dataclass(frozen=True)
class OutputSection:
    """The data set to write."""

    path: str | None = None
    """The data set folder. `--output` replaces it."""
    layout: Layout | None = None
    """`flat` (the default) writes one feature per column, `vector` one per transformer."""
    normalize_names: bool | None = None
    """Whether keys are normalised by Featran's rule. They are by default."""
    on_collision: Collision | None = None
    """How a name that several specs have collapses. `last` by default."""
    on_rejection: OnRejection = "keep"
    """`drop` sets rows with a rejection aside."""
    splits: Mapping[str, float | str] | None = None
    """Each split's share, or the time before which its rows lie or `rest`. The fit sees `train`, or else the first."""
    split_by: str | Sequence[str] | None = None
    """The columns whose hash decides a row's split (by default all), `_row` for its place, or the time column."""


@dataclass(frozen=True)
class TransformerEntry:
    """A source and what transforms it. The transformer's parameters stand beside these keys."""

    column: str = ""
    """The column to read. A nested field's name is dotted."""
    columns: Sequence[str] = ()
    """Several columns, each of which gets a transformer of its own."""
    vector: Sequence[str] = ()
    """Several columns that feed one transformer together. It needs a name."""
    sql: str = ""
    """An SQL expression of the columns. It needs a name."""
    output: Sequence[str] = ()
    """Other transformers of this spec, whose outputs feed this one together. It needs a name."""
    transformer: str = ""
    """The transformer's class."""
    steps: Sequence[Annotated[YamlValue, WithJsonSchema(UNREAD)]] = ()
    """Transformers in a row, each fed by the one before."""
    name: str | None = None
    """The name of the features. It defaults to the column's."""
    required: bool = False
    """Whether a missing value makes a bad row."""
    default: Any = None
    """What stands in for a missing value, in the fit too."""
    write: bool = True
    """With false, its features stay out of the records, and serve an output or a cross."""


@dataclass(frozen=True)
class VocabularyFile:
    values_file: str = ""
    """A file with one token on each line, which gives `values`."""
    store_frequency: bool | None = None
    """Whether each line of that file starts with a count. By default the file tells."""


@dataclass(frozen=True)
class CrossEntry:
    """Every column of one transformer against every column of another."""

    cross: tuple[str, str]
    """The names of two transformers of this spec."""
    operation: Literal["product", "sum", "difference", "min", "max"] = "product"
    """What is done with each pair of values."""


def reader_class(format: str) -> type[Reader]:
    """Only the reader that is needed is imported."""
    if format == "csv":
        from beam_features.readers.csv import CsvReader

        return CsvReader
    if format == "parquet":
        from beam_features.readers.parquet import ParquetReader

        return ParquetReader
    if format == "jsonl":
        from beam_features.readers.jsonl import JsonLinesReader

        return JsonLinesReader
    if format == "avro":
        from beam_features.readers.avro import AvroReader

        return AvroReader
    if format == "delta":
        from beam_features.readers.tables.delta import DeltaReader

        return DeltaReader
    if format == "iceberg":
        from beam_features.readers.tables.iceberg import IcebergReader

        return IcebergReader
    from beam_features.readers.examples import ExampleReader

    return ExampleReader


def reader_keys(format: str) -> dict[str, Key]:
    return keys_of(reader_class(format), without="path")


def save_keys() -> dict[str, Key]:
    return keys_of(SaveOptions, without="format")


def transformer_classes() -> dict[str, type[Transformer[Any]]]:
    """The built-in ones."""
    members = {name: getattr(transformers, name) for name in transformers.__all__}
    return {name: cls for name, cls in members.items() if Transformer in getattr(cls, "__mro__", ())[1:]}


def parameter_keys(cls: type[Transformer[Any]]) -> dict[str, Key]:
    return keys_of(cls, without="name") | (keys_of(VocabularyFile) if cls is transformers.Vocabulary else {})
