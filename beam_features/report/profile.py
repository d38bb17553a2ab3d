"""All that is known of a data set without its rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from google.protobuf import message, text_format
from tensorflow_metadata.proto.v0 import schema_pb2, statistics_pb2

from beam_features import files
from beam_features.errors import StorageError
from beam_features.records.columns import FeatureKind
from beam_features.records.damage import MAX_RECORD_BYTES, DamagePolicy
from beam_features.records.example_decoding import decode_examples
from beam_features.records.feature_lists import as_examples, list_name
from beam_features.records.feature_types import FeatureType
from beam_features.report.feature import FeatureProfile
from beam_features.report.recipes import Recipes
from beam_features.statistics import proto
from beam_features.statistics.collector import Statistics
from beam_features.storage import names
from beam_features.storage.manifest import Manifest
from beam_features.storage.opening import Opened

_KINDS = {schema_pb2.BYTES: FeatureKind.BYTES, schema_pb2.INT: FeatureKind.INT64, schema_pb2.FLOAT: FeatureKind.FLOAT}


@dataclass(frozen=True)
class Profile:
    path: str
    """The path as the user gave it."""
    rows: int
    features: dict[str, FeatureProfile]
    manifests: Sequence[Manifest]
    """One for each window, and none for loose files."""
    recipes: Recipes

    @classmethod
    def of(cls, opened: Opened, path: str, max_record_bytes: int = MAX_RECORD_BYTES) -> "Profile":
        """The records are read only if no stored statistics cover just them."""
        schema = _read_schema(opened)
        recipes = Recipes(opened.sidecars(names.SETTINGS))
        gathered = _stored_statistics(opened) or _computed_statistics(
            opened, schema, DamagePolicy(False, max_record_bytes)
        )
        features: dict[str, FeatureProfile] = {}
        for stats in gathered.features:
            key = ".".join(stats.path.step)
            name = key if list_name(key) is None else f"{list_name(key)} (feature list)"
            name = name if name not in features else f"{name} (also as {proto.KINDS[stats.type].name.lower()})"
            features[name] = FeatureProfile(name, stats, gathered.num_examples, schema.get(key), recipes.of(key))
        return cls(path, gathered.num_examples, features, [stored.manifest for stored in opened.data_sets], recipes)


def _read_schema(opened: Opened) -> dict[str, FeatureType]:
    features: dict[str, FeatureType] = {}
    for path, text in opened.sidecars(names.SCHEMA).items():
        try:
            schema = text_format.Parse(text, schema_pb2.Schema(), allow_unknown_field=True)
        except (text_format.ParseError, UnicodeDecodeError, RecursionError) as error:
            raise StorageError(f"{path} is not a schema: {error!s:.200}") from None
        tensors = schema.tensor_representation_group[""].tensor_representation.values()
        axes = {one.dense_tensor.column_name: tuple(dim.size for dim in one.dense_tensor.shape.dim) for one in tensors}
        for entry in (entry for entry in schema.feature if entry.type in _KINDS):
            features[entry.name] = _declared_type(entry, axes.get(entry.name, ()))
    return features


def _declared_type(entry: schema_pb2.Feature, axes: tuple[int, ...]) -> FeatureType:
    length = None
    if entry.HasField("shape"):
        length = math.prod(dim.size for dim in entry.shape.dim)
    elif entry.value_count.min == entry.value_count.max > 0:
        length = entry.value_count.max
    domain = entry.int_domain
    ids = range(domain.min, domain.max + 1) if domain.is_categorical else None
    if length == 1:
        return FeatureType(entry.name, _KINDS[entry.type], ids=ids)
    return FeatureType(entry.name, _KINDS[entry.type], length, is_list=True, ids=ids, axes=axes)


def _stored_statistics(opened: Opened) -> statistics_pb2.DatasetFeatureStatistics | None:
    if len(opened.data_sets) != 1 or not opened.data_sets[0].has(names.STATISTICS):
        return None
    stored = opened.data_sets[0]
    try:
        (found,) = statistics_pb2.DatasetFeatureStatisticsList.FromString(
            stored.read_sidecar(names.STATISTICS)
        ).datasets
    except (message.DecodeError, ValueError):
        raise StorageError(f"{files.join(stored.folder, names.STATISTICS)} holds no statistics.") from None
    # `convert` copies the sidecars, and may have passed over damaged records.
    return found if found.num_examples == sum(shard.records for shard in stored.manifest.shards) else None


def _computed_statistics(
    opened: Opened, schema: dict[str, FeatureType], policy: DamagePolicy
) -> statistics_pb2.DatasetFeatureStatistics:
    statistics = Statistics()

    def describe(row: int) -> str:
        return f"{opened.path}, record {statistics.rows + row}"

    for records in opened.read(policy):
        statistics.add(decode_examples(as_examples(records, describe), describe), len(records))
    return statistics.to_proto(list(schema.values())).datasets[0]
