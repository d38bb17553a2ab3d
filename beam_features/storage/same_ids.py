"""Refusing to read data sets as one where an id means one label here and another there."""

from collections.abc import Iterator, Sequence

from beam_features import files
from beam_features.errors import SettingsError
from beam_features.files import shared_sidecars
from beam_features.quoting import shown_briefly
from beam_features.storage import names
from beam_features.storage.verification import StoredDataSet


def check_same_ids(path: str, data_sets: Sequence[StoredDataSet]) -> None:
    distinct = dict(_by_settings(data_sets))
    if len(distinct) < 2:
        return
    # Loading the transformers takes time, which the reader of one data set should not pay.
    from beam_features.plan.loading import outline
    from beam_features.plan.meanings import Meanings
    from beam_features.plan.settings import parse_settings

    meanings = Meanings()
    for stored in distinct.values():
        text = stored.find_sidecar(names.SETTINGS)
        where = files.join(stored.folder, names.SETTINGS)
        if unlike := meanings.add(outline(parse_settings(text, where), where, with_imported=True)):
            raise SettingsError(
                f"{path} cannot be read as one: in {stored.folder}, the ids or keys of {shown_briefly(unlike)} stand "
                "for other labels than in the data sets before it. Open them apart, or write them again with one fit's "
                "settings, or as periods of one incremental fit.",
                file=where,
            )


def _by_settings(data_sets: Sequence[StoredDataSet]) -> Iterator[tuple[object, StoredDataSet]]:
    """The manifest's size and checksum tell settings apart without reading them."""
    for stored in data_sets:
        for file in stored.manifest.files:
            if file.name.removesuffix(shared_sidecars.SUFFIX) == names.SETTINGS:
                yield file, stored
