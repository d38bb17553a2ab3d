"""`SaveAsTfExampleFile`, `SaveAsTFRecord`, `SaveAsRecordIO` and their result."""

import dataclasses
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import apache_beam as beam

from beam_features import files
from beam_features.beam import pieces as making
from beam_features.beam.destination import Committed, Destination
from beam_features.beam.extracted import Extracted, Extraction, extraction_of
from beam_features.beam.gathering import GatheredElements, gathered
from beam_features.beam.other_saves import WritesFolder, check_other_saves
from beam_features.beam.runner_check import check_runner
from beam_features.beam.settings import Settings, SettingsLoader, as_argument
from beam_features.beam.steps import flat_step, flattened, map_step
from beam_features.beam.write_batch import skip_batch, write_batch
from beam_features.beam.write_stream import check_stream, write_stream
from beam_features.errors import require
from beam_features.files import shared_sidecars
from beam_features.records.merging import Collision, check_rule, serialized, serialized_group
from beam_features.storage import names
from beam_features.storage.commit import discard
from beam_features.storage.merge_check import may_repeat_names
from beam_features.storage.options import IfExists, SaveOptions
from beam_features.storage.staging import Staging

if TYPE_CHECKING:
    from beam_features.dataset import Dataset


class Saved:
    """The result of a save. Its PCollections are filled once the data set is committed."""

    def __init__(self, committed: "beam.PCollection[Committed]", label: str, staging: Staging) -> None:
        self._committed = committed
        self._label = label
        self._staging = staging

    @cached_property
    def shards(self) -> "beam.PCollection[str]":
        """The path of each shard."""
        paths = beam.FlatMapTuple(
            lambda folder, manifest: [files.join(folder, shard.name) for shard in manifest.shards]
        )
        return self._committed | f"{self._label}/Shards" >> paths.with_output_types(str)

    @cached_property
    def settings_path(self) -> "beam.PCollection[str]":
        """The path of the settings file, if the save has an extractor: one for each split or window."""
        paths = flat_step(lambda committed: filter(None, [shared_sidecars.locate(committed[0], names.SETTINGS)]))
        return self._committed | f"{self._label}/SettingsPath" >> paths.with_output_types(str)

    def open(self, split: str | None = None) -> "Dataset":
        """The data set, or one of its splits. Call it after the pipeline has run."""
        from beam_features.dataset import Dataset

        return Dataset.open(files.join(self._staging.root, split or ""))


def discard_staged(saved: Saved) -> None:
    """Delete what a failed run has staged."""
    staging = saved._staging
    discard(staging)
    files.prune(staging.root, below=False)


def _typed(step: beam.PTransform) -> beam.PTransform:
    return step.with_output_types(making.Piece)


class _Save(WritesFolder):
    def __init__(
        self, path: files.PathLike, extractor: Extracted | None, on_collision: Collision | None, options: SaveOptions
    ) -> None:
        super().__init__()
        require(
            extractor is None or isinstance(extractor, Extracted), "extractor must be the result of ExtractFeatures."
        )
        require(path, "The output path must not be empty.")
        if on_collision is not None:
            check_rule(on_collision)
        self._path = files.absolute(path)
        self._extractor = extractor
        self._rule = on_collision
        self._options = options

    def __getstate__(self) -> dict[str, Any]:
        """Beam puts a pickle of a composite in the graph, though only its parts run."""
        return vars(self) | {"_extractor": None}

    def display_data(self) -> dict[str, object]:
        options = {name: value for name, value in dataclasses.asdict(self._options).items() if value is not None}
        return {"path": self._path, **options}

    def expand(self, given: "Extracted | beam.PCollection") -> Saved:
        in_bulk = isinstance(given, Extracted)
        extractor = given if in_bulk else self._extractor
        require(self._extractor in (None, extractor), "This save was given two different extractors.")
        extraction = None if extractor is None else extraction_of(extractor)
        elements: beam.PCollection = extraction.features if extraction and in_bulk else given
        pipeline = elements.pipeline
        label = self._claim_label(pipeline)
        check_runner(pipeline, self._path)
        check_other_saves(pipeline, self._path)
        self._check(extraction)
        pending = extraction.period if extraction else None
        to = Destination(
            Staging(self._path),
            self._options,
            extraction.splits if extraction and in_bulk else (),
            extraction.loader if extraction else None,
            observed=not in_bulk and not self._takes_payloads,
            checks_merges=bool(extraction and not in_bulk and _needs_layout(extraction)),
            ledger=pending.ledger if pending else None,
        )
        period = pending.taken_over() if pending and elements.is_bounded else None
        if not elements.is_bounded:
            check_stream(elements, to)
        # A remote folder is checked by a worker, since the machine that launches a job may not reach it.
        is_checked_now = elements.is_bounded and not files.is_remote(self._path)
        if is_checked_now and not to.begin():
            return Saved(skip_batch(pipeline, to, period), label, to.staging)
        if in_bulk:
            encode = map_step(making.piece_of, bool(to.splits), self._rule, self._options.statistics)
            pieces = [elements | "Encode" >> _typed(encode)]
        else:
            pieces = self._pieces_of_records(elements, extraction)
        settings = as_argument(extraction.settings) if extraction else None
        if elements.is_bounded:
            committed = write_batch(pieces, to, settings, extraction.verdict if extraction else None, period)
        else:
            committed = write_stream(flattened(pieces), to, settings)
        return Saved(committed, label, to.staging)

    @property
    def _takes_payloads(self) -> bool:
        return False

    def _check(self, extraction: Extraction | None) -> None:
        require(extraction or not self._options.featran_settings, "featran_settings needs an extractor.")
        if extraction and extraction.plan and self._options.featran_settings:
            from beam_features.plan import featran

            featran.check_expressible(extraction.plan.fields)
            if extraction.rule and not extraction.is_fitted_here:  # The settings are known already.
                featran.check_same_keys(extraction.plan)
        if extraction and extraction.rule:
            making.check_same_rule(extraction.rule, self._rule)

    def _pieces_of_records(
        self, records: beam.PCollection, extraction: Extraction | None
    ) -> list["beam.PCollection[making.Piece]"]:
        """The records' pieces, and apart from them those with the extractor's account of its rows."""
        if self._takes_payloads:
            frame = gathered(records, lambda some: [making.piece_of_payloads(some.elements)], keep=serialized)
            return [records | "Frame" >> _typed(frame)]
        asked = self._rule
        if extraction and _needs_layout(extraction):
            by_layout = partial(_merged_by_layout, extraction.loader, asked)
            merge = gathered(records, by_layout, keep=serialized_group, settings=as_argument(extraction.settings))
        else:
            known = extraction.rule if extraction else asked
            merge = gathered(records, partial(_merged, asked, rule=known or "last"), keep=serialized_group)
        pieces = [records | "Merge" >> _typed(merge)]
        if extraction:
            account = map_step(making.account_beside_records, self._options.statistics)
            pieces.append(extraction.features | "Account" >> _typed(account))
        return pieces


def _needs_layout(extraction: Extraction) -> bool:
    """Only then do the records wait for the settings, which on some runners makes them cross a stage."""
    return extraction.rule is None or extraction.plan is None or may_repeat_names(extraction.plan)


def _merged_by_layout(
    loader: SettingsLoader, asked: Collision | None, some: GatheredElements, settings: Settings
) -> list[making.Piece]:
    return [making.piece_of_extracted_groups(some.elements, loader.load(settings).plan.layout, asked)]


def _merged(asked: Collision | None, some: GatheredElements, rule: Collision) -> list[making.Piece]:
    return [making.piece_of_groups(some.elements, rule, asked)]


class SaveAsTfExampleFile(_Save):
    """Write merged Examples as a data set folder of TFRecord shards.

    It takes the result of `ExtractFeatures`, which is the fast way. Or, as in Scio, it takes any PCollection
    of Examples or of groups of them, with that result as `extractor` to supply the settings.
    SequenceExamples are written whole.
    An unbounded input gives one data set folder for each window.

    Args:
        compression: `"gzip"`, `"deflate"` or `"none"`.
        compression_level: From 1, the fastest, to 9, the smallest.
        num_shards: How many shards to fill evenly. By default each holds up to about 128 MB.
            In a stream, so many workers write each window.
        max_records_per_shard: Write as many shards as this needs.
        shuffle: A seed with which to shuffle all rows.
        on_collision: See `merge_examples`. With an extractor, its rule holds.
        if_exists: `"error"`, `"overwrite"` or `"skip"`, if the folder holds a data set.
        statistics: Also write statistics of each feature, and of each raw column that was read.
        featran_settings: Also write the settings as Featran does.
    """

    def __init__(
        self,
        path: files.PathLike,
        extractor: Extracted | None = None,
        *,
        compression: str | None = "gzip",
        compression_level: int = 1,
        num_shards: int | None = None,
        max_records_per_shard: int | None = None,
        shuffle: int | None = None,
        on_collision: Collision | None = None,
        if_exists: IfExists = "error",
        statistics: bool = False,
        featran_settings: bool = False,
    ) -> None:
        sizes = num_shards, max_records_per_shard
        options = SaveOptions(compression, compression_level, *sizes, shuffle, if_exists, statistics, featran_settings)
        super().__init__(path, extractor, on_collision, options)


class SaveAsTFRecord(_Save):
    """Write a PCollection of bytes, as they are, as a data set folder of TFRecord shards.

    The arguments are those of `SaveAsTfExampleFile`. Nothing describes the records, so they may hold anything.
    """

    def __init__(
        self,
        path: files.PathLike,
        *,
        compression: str | None = "gzip",
        compression_level: int = 1,
        num_shards: int | None = None,
        max_records_per_shard: int | None = None,
        shuffle: int | None = None,
        if_exists: IfExists = "error",
    ) -> None:
        options = SaveOptions(compression, compression_level, num_shards, max_records_per_shard, shuffle, if_exists)
        super().__init__(path, None, None, options)

    @property
    def _takes_payloads(self) -> bool:
        return True


class SaveAsRecordIO(_Save):
    """Write a data set folder of MXNet RecordIO shards, each with its `.idx` file.

    It takes a PCollection of bytes, which are written as they are, or whatever `SaveAsTfExampleFile` takes
    with an extractor. The arguments are those of `SaveAsTfExampleFile`.
    """

    def __init__(
        self,
        path: files.PathLike,
        extractor: Extracted | None = None,
        *,
        num_shards: int | None = None,
        max_records_per_shard: int | None = None,
        shuffle: int | None = None,
        if_exists: IfExists = "error",
    ) -> None:
        options = SaveOptions("none", 1, num_shards, max_records_per_shard, shuffle, if_exists, format="recordio")
        super().__init__(path, extractor, None, options)

    @property
    def _takes_payloads(self) -> bool:
        return self._extractor is None
