"""The size of each id feature's embedding table, from the domains in `_schema.pbtxt`."""

from beam_features.errors import StorageError, UsageError
from beam_features.storage import names
from beam_features.storage.opening import Opened
from beam_features.storage.sidecars import parse_schema


def id_counts(opened: Opened | None) -> dict[str, int]:
    """Several data sets give their largest count. A feature that is no id in one of them has none."""
    schemas = opened.sidecars(names.SCHEMA) if opened else {}
    if not schemas:
        raise UsageError("No _schema.pbtxt describes these records, so their ids are not known.")
    found: dict[str, list[int | None]] = {}
    for path, text in schemas.items():
        for key, count in _counts_in(path, text).items():
            found.setdefault(key, []).append(count)
    return {key: max(filter(None, counts), default=0) for key, counts in found.items() if None not in counts}


def _counts_in(path: str, text: bytes) -> dict[str, int | None]:
    """The indices of a sparse block are left out, since `parse` gives them no key of their own."""
    try:
        schema = parse_schema(text)
    except ValueError as error:
        raise StorageError(f"{path} gives no ids: {error!s:.300}.") from None
    tensors = schema.tensor_representation_group[""].tensor_representation.values()
    indices = {key for tensor in tensors for key in tensor.sparse_tensor.index_column_names}
    indices |= {index.name for sparse in schema.sparse_feature for index in sparse.index_feature}
    domains = {feature.name: feature.int_domain for feature in schema.feature if feature.name not in indices}
    return {
        key: domain.max + 1 if domain.is_categorical and domain.HasField("max") else None
        for key, domain in domains.items()
    }
