"""The gaps of stored data sets: the features whose absence is a missing value, and must not be read as 0."""

from collections.abc import Iterable

from beam_features.storage import names
from beam_features.storage.sidecars import optional_features
from beam_features.storage.verification import StoredDataSet


def gaps_of(data_sets: Iterable[StoredDataSet]) -> set[str]:
    """The gaps of any of the data sets. Manifests of version 1 list none, so there the settings tell."""
    gaps: set[str] = set()
    unlisted: dict[tuple[bytes, bytes], list[StoredDataSet]] = {}
    for stored in data_sets:
        if stored.manifest.gaps is None:
            described = stored.find_sidecar(names.SETTINGS), stored.find_sidecar(names.SCHEMA)
            unlisted.setdefault(described, []).append(stored)
        gaps.update(stored.manifest.gaps or ())
    for (settings, schema), alike in unlisted.items():
        gaps |= _gaps_by_settings(settings, schema, alike)
    return gaps


def _gaps_by_settings(settings: bytes, schema: bytes, alike: list[StoredDataSet]) -> set[str]:
    # These are slow to load, and other data sets need none of them.
    from beam_features.plan.gaps import gap_keys, users_keys
    from beam_features.plan.loading import outline
    from beam_features.plan.settings import parse_settings

    optional = optional_features(schema)
    if not settings:
        return {name for name, is_float in optional.items() if not is_float}
    where = f"{alike[0].folder}/{names.SETTINGS}"
    stored_plan = parse_settings(settings, where)
    plan = outline(stored_plan, where)
    gaps = optional.keys() - set(stored_plan.feature_names)  # A user's own steps added these.
    gaps |= optional.keys() & users_keys(stored_plan)
    for stored in alike:
        if stored.manifest.rows.written:
            gaps.update(gap_keys(plan, stored.manifest.shares))
    return gaps
