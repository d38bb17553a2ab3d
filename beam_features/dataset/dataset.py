"""The public face of a chain of steps."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from numbers import Real
from types import ModuleType
from typing import Any

from beam_features import files
from beam_features.dataset.agreement import check_divisible, check_order_is_shared
from beam_features.dataset.batching import batched, bucketed, padded
from beam_features.dataset.buckets import Buckets
from beam_features.dataset.filter import FilterStep
from beam_features.dataset.follow import seen_before, windows
from beam_features.dataset.global_batches import GlobalBatchStep, check_not_global, checked_source, count_records
from beam_features.dataset.id_counts import id_counts
from beam_features.dataset.map import MapStep
from beam_features.dataset.parse import ParseStep
from beam_features.dataset.philox import Seeds
from beam_features.dataset.prefetch import PrefetchStep
from beam_features.dataset.repeat import RepeatStep
from beam_features.dataset.shard import PartitionStep, ShardStep
from beam_features.dataset.shuffle import UNLIMITED_BUFFER, ShuffleStep
from beam_features.dataset.sources import BlockSource, FileSource, IterableSource
from beam_features.dataset.step import DatasetStep, Run, Share, chain_of, whole_number
from beam_features.dataset.stored_features import stored_features
from beam_features.dataset.take import TakeStep
from beam_features.errors import UsageError, require
from beam_features.parsing.described import with_gaps
from beam_features.parsing.examples import ExampleParser
from beam_features.parsing.features import WantedFeature, WantedFeatures
from beam_features.parsing.list_forms import ListForm
from beam_features.records.damage import MAX_RECORD_BYTES, Damage, DamagePolicy
from beam_features.storage.gaps import gaps_of
from beam_features.storage.opening import Opened, open_path

_EVERYTHING = -2  # The buffer size with which TensorFlow shuffles all elements.
_DIVIDED_ALREADY = "global_batches divides each batch by itself. Pass it rank and world_size instead."


class Dataset:
    """Elements to train on. Start with `open` or `of`; each other method gives a new Dataset."""

    def __init__(self, step: DatasetStep) -> None:
        require(isinstance(step, DatasetStep), "Make a Dataset with Dataset.open(path) or Dataset.of(iterable).")
        self._step = step

    @classmethod
    def open(
        cls, path: files.PathLike, *, skip_damaged: bool = False, max_record_bytes: int = MAX_RECORD_BYTES
    ) -> "Dataset":
        """The records, as bytes, of a data set folder, a file or a glob, in TFRecord or RecordIO.

        A folder is checked against its manifest. Damage is an error that gives the file, record and offset; with
        `skip_damaged` it is passed over and listed in `skipped`. A record over `max_record_bytes` is refused.
        """
        return cls._over(open_path(path), DamagePolicy(skip_damaged, max_record_bytes))

    @classmethod
    def follow(
        cls,
        path: files.PathLike,
        after: str | None = None,
        *,
        poll_seconds: float = 5,
        idle_seconds: float | None = None,
        max_record_bytes: int = MAX_RECORD_BYTES,
    ) -> Iterator[tuple[str, "Dataset"]]:
        """Each window of a stream, once, as it is committed, with a cursor. Give that as `after` to go on from there.

        It waits for new windows without end, or until none has come for `idle_seconds`.
        """
        require(
            isinstance(poll_seconds, Real) and poll_seconds > 0, f"poll_seconds must be above 0, not {poll_seconds!r}."
        )
        require(
            idle_seconds is None or (isinstance(idle_seconds, Real) and idle_seconds >= 0),
            f"idle_seconds must be None, or 0 or more, not {idle_seconds!r}.",
        )
        found = windows(files.absolute(path), seen_before(after), poll_seconds, idle_seconds)
        return ((cursor, cls._over(opened, DamagePolicy(False, max_record_bytes))) for cursor, opened in found)

    @classmethod
    def _over(cls, opened: Opened, policy: DamagePolicy) -> "Dataset":
        opened.check_shards_if_cheap(policy)
        opened.blocks()  # Reads the index now, while it is known to belong to the manifest.
        return cls((BlockSource if opened.data_sets else FileSource)(opened, policy))

    @classmethod
    def of(cls, iterable: Iterable[Any]) -> "Dataset":
        """The items of any iterable."""
        return cls(iterable._step if isinstance(iterable, Dataset) else IterableSource(iterable))

    @property
    def features(self) -> dict[str, WantedFeature]:
        """What `parse` takes out by default: the features in `_schema.pbtxt`, or else in Scio's sidecar.

        A missing float is NaN. Any other feature that has gaps comes with `KEY_present`.
        """
        source = self._source()
        found = stored_features(source.opened, source.policy.max_record_bytes) if source else None
        if source is None or found is None:
            raise UsageError(
                "No _schema.pbtxt or _tf_record_spec.json describes these records. Pass features to parse."
            )
        return with_gaps(found, gaps_of(source.opened.sources))

    @property
    def id_counts(self) -> dict[str, int]:
        """For each feature of ids, the size of its embedding table. The id -1, for no value, is not counted."""
        source = self._source()
        return id_counts(source.opened if source else None)

    @property
    def skipped(self) -> list[Damage]:
        """The damage that this process has passed over so far."""
        source = self._source()
        return list(source.policy.skipped) if source else []

    def __iter__(self) -> Iterator[Any]:
        return self._step.elements(Run())

    def __len__(self) -> int:
        """The number of elements, where the index gives it."""
        if (length := self._step.length(Run())) is None:
            raise _NeedsIndexError(
                "The length is not known without reading: that takes a manifest, an end, and no filter."
            )
        return length

    def __bool__(self) -> bool:
        return self._step.length(Run()) != 0

    def __getitem__(self, position: int) -> bytes:
        """One record of a data set folder, for which only its block is read."""
        if not isinstance(self._step, BlockSource) or self._step.seeds:
            raise _NeedsIndexError("Only a data set folder, straight after Dataset.open, gives records by position.")
        position = whole_number("A record's position", position)
        length = len(self)
        if not -length <= position < length:
            raise _NoSuchRecordError(f"There is no record {position}: the data set has {length}.")
        return self._step.record(position % length)

    def shuffle(self, buffer_size: int, seed: int | None = None, reshuffle_each_iteration: bool = True) -> "Dataset":
        """Shuffle through a buffer of that many elements. For a seed, the order is TensorFlow's."""
        size = UNLIMITED_BUFFER if buffer_size == _EVERYTHING else whole_number("buffer_size", buffer_size, 1)
        return Dataset(ShuffleStep(self._step, min(size, UNLIMITED_BUFFER), Seeds(seed, reshuffle_each_iteration)))

    def shuffle_blocks(self, seed: int | None = None, reshuffle_each_iteration: bool = True) -> "Dataset":
        """Read the blocks of all shards in random order; without an index, the files. Follow it with `shuffle`."""
        if not isinstance(self._step, FileSource):
            raise UsageError("shuffle_blocks must come straight after Dataset.open.")
        return Dataset(replace(self._step, seeds=Seeds(seed, reshuffle_each_iteration)))

    def global_batches(
        self,
        size: int,
        *,
        seed: int = 0,
        epochs: int | None = 1,
        start: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> "Dataset":
        """This rank's slice of each shuffled batch of `size` records, from step `start` on. It comes after `open`.

        A step's batch depends only on the data, `size`, `seed` and its number, and not on ranks or loader workers.
        Each epoch drops its own remainder; `epochs=None` has no end. The rank comes from `torch.distributed`.
        """
        source = checked_source(self._step)
        step = GlobalBatchStep(
            source,
            whole_number("size", size, 1),
            drop_remainder=True,
            seed=whole_number("seed", seed),
            epochs=None if epochs is None else whole_number("epochs", epochs, 1),
            start=whole_number("start", start, 0),
            rank=_rank(rank, world_size),
            records=count_records(source),
        )
        return Dataset(step)

    def batch(self, batch_size: int, drop_remainder: bool = False) -> "Dataset":
        """Stack consecutive elements into arrays with a new first axis."""
        return Dataset(batched(self._step, whole_number("batch_size", batch_size, 1), drop_remainder))

    def padded_batch(
        self, batch_size: int, padded_shapes: Any = None, padding_values: Any = None, drop_remainder: bool = False
    ) -> "Dataset":
        """As `batch`, with each component padded at the end of every axis. An element that is too long is an error.

        Shapes and values mirror the element's tuples and dicts. A size of -1 or None is the longest in the batch.
        The default value is 0, or empty bytes; one value may serve all components. In a dict, each parsed list
        comes with `KEY_length`.
        """
        size = whole_number("batch_size", batch_size, 1)
        return Dataset(padded(self._step, size, drop_remainder, padded_shapes, padding_values, dynamic=False))

    def dynamic_padded_batch(
        self, batch_size: int, padded_shapes: Any = None, padding_values: Any = None, drop_remainder: bool = False
    ) -> "Dataset":
        """As `padded_batch`, but shapes and values, or any part of them, may be functions.

        Each is called once for each batch: with the list of its elements if it needs an argument, else with none.
        """
        size = whole_number("batch_size", batch_size, 1)
        return Dataset(padded(self._step, size, drop_remainder, padded_shapes, padding_values, dynamic=True))

    def bucket_by_length(
        self, key: Any, boundaries: Iterable[int], batch_size: int | Iterable[int], drop_remainder: bool = False
    ) -> "Dataset":
        """Batches in which the lists under `key` are of like length, so that little is padding.

        Each boundary is the least length of a bucket. `batch_size` may be one for each bucket, and `key` a function
        that gives an element's length. Records stay records. Other elements are joined in the form of their `lists`,
        and else padded as by `padded_batch`.
        """
        buckets = Buckets.of(boundaries, batch_size)
        return Dataset(bucketed(self._step, key, buckets, drop_remainder, lambda: self.features))

    def parse(self, features: WantedFeatures | None = None, *, lists: ListForm = "sparse") -> "Dataset":
        """Parse records, or batches of them, as `parse_example` does. By default the sidecars give the features.

        With `lists="ragged"`, each list of varying length is a `RaggedArray`. With `lists="padded"`, it is padded to
        the batch's longest, integers with -1, and comes with `KEY_length`.
        """
        if isinstance(features, list):  # As in tf.data: to the steps that follow, a list would be one array.
            features = tuple(features)
        return Dataset(ParseStep(self._step, ExampleParser(self.features if features is None else features, lists)))

    def map(self, function: Callable[[Any], Any]) -> "Dataset":
        """Replace each element by `function(element)`."""
        require(callable(function), f"map takes a function, not {function!r}.")
        return Dataset(MapStep(self._step, function))

    def filter(self, predicate: Callable[[Any], Any]) -> "Dataset":
        """Keep the elements for which `predicate(element)` is true."""
        require(callable(predicate), f"filter takes a function, not {predicate!r}.")
        return Dataset(FilterStep(self._step, predicate))

    def take(self, count: int) -> "Dataset":
        """The first `count` elements, or all for -1."""
        return self if whole_number("count", count, -1) == -1 else Dataset(TakeStep(self._step, count))

    def repeat(self, count: int | None = None) -> "Dataset":
        """That many passes, or no end of them for None or -1."""
        check_not_global(self._step, "repeat would give the same steps again. Pass epochs to global_batches instead.")
        endless = count is None or whole_number("count", count, -1) == -1
        return Dataset(RepeatStep(self._step, None if endless else count))

    def prefetch(self, buffer_size: int = 2) -> "Dataset":
        """Prepare up to that many elements ahead, in a thread."""
        return Dataset(PrefetchStep(self._step, whole_number("buffer_size", buffer_size, 1)))

    def shard(self, count: int, index: int) -> "Dataset":
        """Every `count`-th element, from element `index` on, as in TensorFlow. All elements are still read.

        A shuffle before it needs a seed.
        """
        share = _share(count, index)
        if count > 1:
            check_not_global(self._step, _DIVIDED_ALREADY)
            check_order_is_shared(self._step, "shard")
        return Dataset(ShardStep(self._step, share))

    def partition(self, count: int, index: int) -> "Dataset":
        """The share of worker `index` of `count`. Each record goes to exactly one, and sizes differ by at most one.

        The records are divided where they are read, so with a block index a worker reads only its own blocks.
        After `take`, its result is divided instead, so a shuffle before that needs a seed.
        """
        share = _share(count, index)
        if count > 1:
            check_not_global(self._step, _DIVIDED_ALREADY)
            check_divisible(self._step, "partition")
        return Dataset(PartitionStep(self._step, share))

    def to_torch(self, *, rank: int | None = None, world_size: int | None = None) -> Any:
        """An `IterableDataset` of tensors that partitions itself over ranks and loader workers.

        The rank comes from `torch.distributed` unless it is given. For batches, pass `batch_size=None` to the loader.
        """
        share = _rank(rank, world_size)
        if share and share.parts > 1:
            check_divisible(self._step, "to_torch")
        return _bridge("torch").to_torch(self._step, share)

    def to_tensorflow(self) -> Any:
        """The same chain as a native `tf.data.Dataset`, with the files' compression and the same parsing spec."""
        return _bridge("tensorflow").to_tensorflow(self._step)

    def _source(self) -> FileSource | None:
        *_, source = chain_of(self._step)
        return source if isinstance(source, FileSource) else None


class _NeedsIndexError(UsageError, TypeError):
    """Also a TypeError, which tells `list` to go on without a length."""


class _NoSuchRecordError(UsageError, IndexError):
    pass


def _share(count: int, index: int) -> Share:
    share = Share(whole_number("count", count, 1), whole_number("index", index, 0))
    require(index < count, f"The index must be below the count, {count}, not {index}.")
    return share


def _rank(rank: int | None, world_size: int | None) -> Share | None:
    require((rank is None) == (world_size is None), "Give both rank and world_size, or neither.")
    if rank is None or world_size is None:
        return None
    share = Share(whole_number("world_size", world_size, 1), whole_number("rank", rank, 0))
    require(rank < world_size, f"rank must be below world_size, {world_size}, not {rank}.")
    return share


def _bridge(library: str) -> ModuleType:
    try:
        return importlib.import_module(f"beam_features.dataset.to_{library}")
    except ModuleNotFoundError as error:
        if error.name != library:
            raise
        raise UsageError(f'to_{library} needs {library}: pip install "beam-features[{library}]".') from None
