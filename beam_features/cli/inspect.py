"""`beam-features inspect`."""

import json
from collections import Counter
from typing import Any

import click
import numpy as np

from beam_features.cli import record_options
from beam_features.cli.terminal import say_table
from beam_features.dataset import Dataset
from beam_features.dataset.stored_features import stored_features
from beam_features.errors import FormatError
from beam_features.parsing.arrays import dtype_name
from beam_features.parsing.features import (
    DTYPES,
    FixedLengthFeature,
    ListOfListsFeature,
    SparseFeature,
    WantedFeature,
    kind_of,
)
from beam_features.quoting import printable
from beam_features.records.binary import to_binary
from beam_features.records.columns import FeatureKind
from beam_features.records.damage import DamagePolicy
from beam_features.records.example_decoding import decode_examples
from beam_features.records.feature_lists import as_examples, is_lengths_key, lengths_key, list_name
from beam_features.records.record_file import FileType, detect, read_file
from beam_features.records.tables import entries_by_key
from beam_features.storage.opening import Opened, open_path

_SAMPLE_RECORDS = 1000
_SAMPLE_BYTES = 32 << 20
_MOST_LINES = 100


@click.command()
@click.argument("path")
@click.option("--json", "as_json", is_flag=True, help="Print everything as one JSON object.")
@record_options.max_record_bytes
def command(path: str, as_json: bool, max_record_bytes: int) -> None:
    """Show the counts, sizes and features of a data set folder, a file or a glob.

    Without a manifest, the files are read to count them. Without sidecars, the first 1,000 records give the features.
    """
    opened = open_path(path)
    files = _files(opened, DamagePolicy(False, max_record_bytes))
    stored = stored_features(opened, max_record_bytes)
    summary: dict[str, Any] = {name: sum(file[name] for file in files) for name in ("records", "bytes")}
    if opened.data_sets:
        summary["set_aside"] = sum(data_set.manifest.rows.set_aside for data_set in opened.data_sets)
    summary["files"] = files
    summary["features"] = (
        [_feature_row(*item) for item in stored.items()] if stored else _sampled(path, max_record_bytes)
    )
    if as_json:
        click.echo(json.dumps(summary, indent=2))
    else:
        _print_overview(summary)


def _files(opened: Opened, policy: DamagePolicy) -> list[dict[str, Any]]:
    manifests = [data_set.manifest for data_set in opened.data_sets]
    known = [(FileType(m.format, m.compression), shard.records) for m in manifests for shard in m.shards]
    known = known or [(detect(f.path), sum(map(len, read_file(f.path, policy)))) for f in opened.record_files]
    return [
        {"name": file.path.removeprefix(f"{opened.path}/"), **file_type._asdict(), "records": count, "bytes": file.size}
        for file, (file_type, count) in zip(opened.record_files, known, strict=True)
    ]


def _feature_row(name: str, feature: WantedFeature) -> dict[str, str]:
    if isinstance(feature, FixedLengthFeature):
        shape = str(list(feature.shape)) if feature.shape else "scalar"
        shape += "" if feature.default is None else ", may be absent"
    elif isinstance(feature, SparseFeature):
        shape = f"sparse {np.ravel(feature.size).tolist()}"
    elif (listed := list_name(feature.key)) is not None:
        name = listed
        shape = _feature_list_shape(has_single_values=not isinstance(feature, ListOfListsFeature))
    else:
        shape = "list of lists" if isinstance(feature, ListOfListsFeature) else "list"
    return {"name": name, "dtype": dtype_name(DTYPES[kind_of(feature.dtype)]), "shape": shape}


def _feature_list_shape(*, has_single_values: bool) -> str:
    return f"feature list of {'scalars' if has_single_values else 'lists'}"


def _sampled(path: str, max_record_bytes: int) -> list[dict[str, str]]:
    records = []
    size = 0
    for record in Dataset.open(path, max_record_bytes=max_record_bytes).take(_SAMPLE_RECORDS):
        records.append(record)
        size += len(record)
        if size > _SAMPLE_BYTES:
            break
    try:
        columns = decode_examples(as_examples(to_binary(records)))
    except FormatError:
        return []  # The records are not Examples.
    counts = (one for column in columns if column.kind is FeatureKind.INT64 for one in entries_by_key(column))
    of_single_values = {one.key for one in counts if is_lengths_key(one.key) and (one.values.to_numpy() == 1).all()}
    described = []
    for column in (column for column in columns if column.kind is not FeatureKind.NONE):
        lengths: list[Counter[int]] = [Counter() for _ in column.keys.names]
        for key, length in zip(column.entry_keys().tolist(), np.diff(column.entry_offsets()).tolist(), strict=True):
            lengths[key][length] += 1
        for name, seen in zip(column.keys.names, lengths, strict=True):
            fixed_shape = "scalar" if 1 in seen else str(list(seen))
            shape = "list" if len(seen) > 1 else fixed_shape
            shape += "" if seen.total() == len(records) else ", may be absent"
            listed = list_name(name)
            if listed is not None:
                shape = _feature_list_shape(has_single_values=lengths_key(listed) in of_single_values)
            if not is_lengths_key(name):
                described.append({"name": listed or name, "dtype": dtype_name(DTYPES[column.kind]), "shape": shape})
    return sorted(described, key=lambda feature: feature["name"])


def _print_overview(summary: dict[str, Any]) -> None:
    for name, value in summary.items():
        title = name.replace("_", " ").capitalize()
        if isinstance(value, int):
            click.echo(f"{title}: {value:,}")
            continue
        click.echo(f"\n{title}: {len(value):,}")
        header = [list(row) for row in value[:1]]
        say_table(header + [list(map(_cell, row.values())) for row in value[:_MOST_LINES]])
        if len(value) > _MOST_LINES:
            click.echo(f"  and {len(value) - _MOST_LINES:,} more, which --json lists")


def _cell(value: int | str) -> str:
    return f"{value:,}" if isinstance(value, int) else printable(value)
