"""The last step before a commit: the sidecars and the manifest of some staged shards."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import crc32c

from beam_features.engine.concerns import drift_warnings, fit_warnings
from beam_features.engine.tally import Tally
from beam_features.plain import LongDocument, pieces_of
from beam_features.plan.gaps import gap_keys
from beam_features.records.columns import FeatureKind
from beam_features.records.feature_lists import list_name
from beam_features.records.feature_types import FeatureType
from beam_features.records.recordio_framing import idx_path_of
from beam_features.spec.fitted import FittedSpec, settings_file_of
from beam_features.storage import names, sidecars
from beam_features.storage.commit import Draft
from beam_features.storage.manifest import Index, Manifest, RowCounts, Shard, StoredFile
from beam_features.storage.observed import Observed
from beam_features.storage.options import SaveOptions
from beam_features.storage.shards import StagedShard
from beam_features.storage.staging import StagedFile


@dataclass
class DataSetContents:
    """What is known about one data set's records, beyond their bytes."""

    fitted: FittedSpec | None = None
    tally: Tally = field(default_factory=Tally)
    set_aside: list[StagedFile] = field(default_factory=list)
    observed: Observed | None = None
    """Set where the records came from a user's own steps."""
    sidecars: dict[str, bytes] = field(default_factory=dict)
    split: str | None = None
    window: str | None = None
    run: str | None = None
    gaps: set[str] = field(default_factory=set)
    """The gaps of the data sets that the records are copied from."""
    records_sum: int = 0

    def types(self, records: int) -> list[FeatureType]:
        declared = self.fitted.plan.layout.types if self.fitted else []
        return declared if self.observed is None else self.observed.types(declared, records)


def count_records(shards: Iterable[StagedShard]) -> int:
    return sum(sum(shard.blocks.records) for shard in shards)


def draft(shards: Iterable[StagedShard], contents: DataSetContents, options: SaveOptions) -> Draft:
    shards = sorted(shards, key=lambda shard: (len(shard.name), shard.name))
    records = count_records(shards)
    fitted = contents.fitted
    tally = contents.tally
    fields = fitted.plan.fields if fitted else []
    shares = {entry.name: tally.shares(entry) for entry in fields}
    gaps = _gaps(contents, shares, records)
    index = Index({shard.name: shard.blocks for shard in shards})
    described = {names.INDEX: index.to_json().encode(), **_sidecars(contents, records, gaps, options)}
    beside = {idx_path_of(shard.name): shard.keys for shard in shards if shard.keys}
    beside |= {f"{names.BAD_ROWS}/rows-{number:05d}.jsonl": file for number, file in enumerate(contents.set_aside)}
    stored = [StoredFile(name, file.size, file.crc32c) for name, file in beside.items()]
    stored += [_as_stored(name, content) for name, content in described.items()]
    warnings = [*fit_warnings(fitted.plan), *drift_warnings(fitted.plan, tally)] if fitted else []
    if contents.split and not records:
        warnings.append(f'The split "{contents.split}" has 0 rows.')
    rows_read = tally.read if fitted and contents.observed is None else None
    manifest = Manifest(
        format=options.format,
        compression=options.codec.name,
        shards=tuple(Shard(one.name, one.file.size, one.file.crc32c, sum(one.blocks.records)) for one in shards),
        files=tuple(stored),
        rows=RowCounts(rows_read, records, tally.set_aside, tally.filtered),
        rejections=tally.rejections_by_transformer(),
        shares=shares,
        warnings=tuple(warnings),
        guesses=tuple(sorted(tally.guesses)),
        split=contents.split,
        window=contents.window,
        run=contents.run,
        gaps=tuple(sorted(gaps)),
        records_sum=contents.records_sum % 2**32 if contents.run else None,
        passed_over=tally.passed_over.sentences,
        largest_record=max((shard.largest_record for shard in shards), default=0),
    )
    return Draft(manifest, {shard.name: shard.file for shard in shards} | beside, described)


def _sidecars(
    contents: DataSetContents, records: int, gaps: set[str], options: SaveOptions
) -> dict[str, bytes | LongDocument]:
    fitted = contents.fitted
    made: dict[str, bytes | LongDocument] = {}
    if fitted or contents.observed:
        types = contents.types(records)
        made[names.SCHEMA] = sidecars.schema(types, gaps)
        if options.format == "tfrecord":
            made[names.SCIO_SPEC] = sidecars.scio_spec(_by_spec(contents, types), options.codec.name)
    if fitted:
        made[names.SETTINGS] = settings_file_of(fitted)
        if options.featran_settings:
            from beam_features.plan import featran

            featran.check_same_keys(fitted.plan)
            made[names.FEATRAN_SETTINGS] = fitted.to_featran().encode()
    return made | contents.sidecars


def _as_stored(name: str, content: bytes | LongDocument) -> StoredFile:
    size = 0
    checksum = 0
    for piece in pieces_of(content):
        size += len(piece)
        checksum = crc32c.crc32c(piece, checksum)
    return StoredFile(name, size, checksum)


def _gaps(contents: DataSetContents, shares: Mapping[str, Mapping[str, float]], records: int) -> set[str]:
    plan = contents.fitted.plan if contents.fitted else None
    if contents.observed is None:
        return contents.gaps.union(gap_keys(plan, shares) if plan else ())
    # Floats whose maker is unknown may be Featran's, so they keep their zeros.
    types = contents.types(records)
    zeros = {feature.name for feature in types if feature.kind is FeatureKind.FLOAT}
    if plan:
        zeros &= set(plan.layout.names) - set(gap_keys(plan, {}))
    return contents.observed.gaps([feature for feature in types if feature.name not in zeros], records)


def _by_spec(contents: DataSetContents, types: Sequence[FeatureType]) -> list[tuple[str, FeatureKind, int | None]]:
    """Each spec's features, as Scio lists them.

    One that a user's steps added counts to the spec of its Example, or to the last if the groups were changed.
    """
    kinds = {feature.name: feature.kind for feature in types if list_name(feature.name) is None}
    plan = contents.fitted.plan if contents.fitted else None
    listed = [(name, slot.spec) for slot in plan.layout.slots for name in slot.keys.names] if plan else []
    specs = len(plan.specs) if plan else 1
    declared = {name for name, _ in listed}
    seen_in = defaultdict(set)
    for name, position, group_size in contents.observed.places if contents.observed else ():
        if group_size == specs:
            seen_in[name].add(position)
    for name in kinds:
        if name not in declared:
            listed += [(name, spec) for spec in sorted(seen_in[name] or [specs - 1])]
    listed.sort(key=lambda pair: pair[1])
    return [(name, kinds[name], spec if plan and plan.multi_spec else None) for name, spec in listed]
