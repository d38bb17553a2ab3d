"""How a data set is to be written."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from beam_features.errors import require, require_choice
from beam_features.records.compression import CompressionCodec

IfExists = Literal["error", "overwrite", "skip"]
_MOST_SHARDS = 100_000


@dataclass(frozen=True)
class SaveOptions:
    compression: str | None = "gzip"
    """`gzip`, `deflate` or `none`."""
    compression_level: int = 1
    """From 1, the fastest, to 9, the smallest."""
    num_shards: int | None = None
    """How many shards to fill evenly. By default each holds up to about 128 MB."""
    max_records_per_shard: int | None = None
    """Write as many shards as this needs."""
    shuffle: int | None = None
    """A seed with which to shuffle all rows. By default the rows of files keep their order."""
    if_exists: IfExists = "error"
    """What to do if the folder holds a data set."""
    statistics: bool = False
    """Also write statistics of each feature, and of each raw column that was read."""
    featran_settings: bool = False
    """Also write the settings as Featran does."""
    format: Literal["tfrecord", "recordio"] = "tfrecord"

    def __post_init__(self) -> None:
        require(
            self.codec.name == "none" or self.format == "tfrecord",
            "RecordIO files cannot be compressed.",
            option="compression",
        )
        require_choice("if_exists", self.if_exists, get_args(IfExists))
        # As in Beam and Scio, 0 shards leaves the choice to us.
        for name, least in [("num_shards", 0), ("max_records_per_shard", 1), ("shuffle", 0)]:
            value = getattr(self, name)
            valid = value is None or (type(value) is int and value >= least)
            require(valid, f"{name} must be a whole number, {least} or more, not {value!r}.", option=name)
        require(
            (self.num_shards or 0) <= _MOST_SHARDS,
            f"num_shards must be at most {_MOST_SHARDS:,}. Without it, each shard holds about 128 MB.",
            option="num_shards",
        )
        require(
            not (self.num_shards and self.max_records_per_shard),
            "Give num_shards or max_records_per_shard, not both.",
            option="num_shards",
        )

    @cached_property
    def codec(self) -> CompressionCodec:
        return CompressionCodec.of(self.compression, self.compression_level)

    @property
    def spool_codec(self) -> CompressionCodec:
        """A TFRecord shard is a run of spooled blocks. RecordIO is framed anew, so its blocks can wait compressed."""
        return self.codec if self.format == "tfrecord" else CompressionCodec("gzip", 1)

    @property
    def suffix(self) -> str:
        return ".rec" if self.format == "recordio" else f".tfrecords{self.codec.suffix}"
