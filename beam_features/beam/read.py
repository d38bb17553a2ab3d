"""Finding files and their splits. The rows are read later, by whatever is given the `Input`."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.pvalue import AsList, PBegin

from beam_features import files
from beam_features.batch.part import Part
from beam_features.beam.coding import pack_value, unpack_value
from beam_features.beam.input import Input, Pruning
from beam_features.beam.runner_check import check_runner
from beam_features.beam.steps import Composite, flat_step, flattened, in_global_window, map_step
from beam_features.engine.skipping import Skipping
from beam_features.errors import require
from beam_features.quoting import shown_briefly
from beam_features.readers.avro import AvroReader
from beam_features.readers.file_part import FilePart
from beam_features.readers.reader import InputFile, Reader, Split
from beam_features.readers.ruling_out import RulingOut
from beam_features.readers.text_splits import Stretch, TextReader

Paths: TypeAlias = files.PathLike | Sequence[files.PathLike]
_Scanning: TypeAlias = TextReader | AvroReader

_FROM_UPSTREAM = "<the paths of a PCollection>"
_FILES_IN_GROUP = 32


class ReadFiles(Composite):
    """The `Input` of any reader."""

    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self._reader = reader

    def display_data(self) -> dict[str, object]:
        fields = dataclasses.fields(self._reader)
        options = {
            one.name: getattr(self._reader, one.name)
            for one in fields
            if getattr(self._reader, one.name) != one.default
        }
        return {name: shown_briefly(value) for name, value in options.items()}

    def expand(self, begin: "PBegin | beam.PCollection[str]") -> Any:
        pipeline = begin.pipeline
        self._claim_label(pipeline)
        reader = self._reader
        has_path = reader.path != _FROM_UPSTREAM
        if isinstance(begin, PBegin):
            require(has_path, f"{self.default_label()} needs a path, or a PCollection of paths as its input.")
            check_runner(pipeline, *reader.patterns)
            paths = reader.patterns
        else:
            require(not has_path, f"{self.default_label()} takes a path or a PCollection of paths, not both.")
            require(
                begin.is_bounded, f"{self.default_label()} cannot take a stream of paths: its files are read twice."
            )
            check_runner(pipeline)
            paths = AsList(in_global_window(begin, "Unwindow"))
        matched = pipeline | beam.Impulse() | "Match" >> map_step(_match, reader, paths, has_path)
        return Input([matched], [partial(_SplitFiles, reader)])


class _SplitFiles(Composite):
    def __init__(self, reader: Reader, pruning: Pruning | None) -> None:
        super().__init__()
        self._reader = reader
        self._pruning = pruning

    def expand(self, matched: beam.PCollection) -> "beam.PCollection[Part]":
        if self._pruning is None:
            return self._parts_of(matched)
        ruling = (self._reader, *self._pruning)
        sorted_out = matched | "RuleOut" >> map_step(_sorted_out, *ruling)
        skipped = (
            sorted_out
            | "RuledOut" >> flat_step(lambda both: enumerate(both.ruled_out)).with_output_types(tuple[int, Any])
            | "SpreadRuledOut" >> beam.GroupByKey()
            | "Skip" >> flat_step(_skipped, *ruling).with_output_types(Part)
        )
        return flattened([self._parts_of(sorted_out | "Kept" >> map_step(lambda both: both.kept)), skipped])

    def _parts_of(self, matched: beam.PCollection) -> "beam.PCollection[Part]":
        # Grouping by a key of its own hands each split to any worker.
        splits = _keyed_splits(matched, self._reader) | "SpreadSplits" >> beam.GroupByKey()
        return splits | "Parts" >> flat_step(_parts, self._reader).with_output_types(Part)


class _SortedOut(NamedTuple):
    kept: list[InputFile]
    ruled_out: list[list[InputFile]]
    """In groups, each for one worker to open."""


def _sorted_out(
    matched: Sequence[InputFile], reader: Reader, skipping_of: Callable[[Any], Skipping], argument: object
) -> _SortedOut:
    ruling = RulingOut(reader, skipping_of(argument))
    kept: list[InputFile] = []
    ruled_out: list[InputFile] = []
    for file in matched:
        (ruled_out if ruling.by_name(file) else kept).append(file)
    groups = [ruled_out[start : start + _FILES_IN_GROUP] for start in range(0, len(ruled_out), _FILES_IN_GROUP)]
    return _SortedOut(kept, groups)


def _skipped(
    keyed: tuple[int, Iterable[Sequence[InputFile]]],
    reader: Reader,
    skipping_of: Callable[[Any], Skipping],
    argument: object,
) -> Iterator[Part]:
    ruling = RulingOut(reader, skipping_of(argument))
    return (part for group in keyed[1] for file in group for part in ruling.parts(file))


def reader_of(cls: type[Reader], path: Paths | None, **options: Any) -> Reader:
    if path is None:
        return cls(_FROM_UPSTREAM, **options)
    # Absolute, since a worker may have another working directory.
    paths = [files.absolute(one) for one in path] if isinstance(path, list | tuple) else files.absolute(path)  # type: ignore[arg-type]
    return cls(paths, **options)


def _match(_: bytes, reader: Reader, paths: Sequence[files.PathLike], in_order: bool) -> list[InputFile]:
    if not paths:
        return []
    patterns = list(map(files.absolute, paths))
    reader = replace(reader, path=patterns if in_order else sorted(patterns))
    matched = reader.match()
    reader.check_columns(matched, ())
    for pattern in reader.patterns:
        with suppress(ValueError):  # Beam knows no such scheme.
            FileSystems.report_source_lineage(pattern)
    return matched


def _keyed_splits(matched: beam.PCollection, reader: Reader) -> "beam.PCollection[tuple[str, bytes]]":
    """Any worker may split a file. For text and Avro, all of them first scan its stretches."""
    if not isinstance(reader, _Scanning):
        return (
            matched
            | "EachFile" >> flat_step(enumerate).with_output_types(tuple[int, Any])
            | "SpreadFiles" >> beam.GroupByKey()
            | "Split" >> flat_step(_splits, reader).with_output_types(tuple[str, bytes])
        )
    return (
        matched
        | "EachStretch" >> flat_step(_stretches, reader).with_output_types(tuple[int, Any])
        | "SpreadStretches" >> beam.GroupByKey()
        | "Scan" >> flat_step(_scans, reader).with_output_types(tuple[int, Any])
        | "GatherScans" >> beam.GroupByKey()
        | "Split" >> flat_step(_scanned_splits, reader).with_output_types(tuple[str, bytes])
    )


def _splits(keyed: tuple[int, Iterable[InputFile]], reader: Reader) -> Iterator[tuple[str, bytes]]:
    return _keyed(split for file in keyed[1] for split in reader.splits(file))


def _stretches(matched: Sequence[InputFile], reader: _Scanning) -> Iterator[tuple[int, Stretch]]:
    return enumerate(stretch for file in matched for stretch in reader.stretches(file))


def _scans(keyed: tuple[int, Iterable[Stretch]], reader: _Scanning) -> Iterator[tuple[int, Any]]:
    return ((stretch.file.number, reader.scan(stretch)) for stretch in keyed[1])


def _scanned_splits(keyed: tuple[int, Iterable[Any]], reader: _Scanning) -> Iterator[tuple[str, bytes]]:
    scans = list(keyed[1])
    return _keyed(reader.splits(scans[0].stretch.file, scans))


def _keyed(splits: Iterable[Split]) -> Iterator[tuple[str, bytes]]:
    """Spark spreads consecutive numbers evenly over its partitions, and byte offsets by chance."""
    return ((f"{split.file.number}:{number}", pack_value(split)) for number, split in enumerate(splits))


def _parts(keyed: tuple[str, Iterable[bytes]], reader: Reader) -> Iterator[FilePart]:
    for split in map(unpack_value, keyed[1]):
        yield FilePart(reader.for_file(split.file), split)
