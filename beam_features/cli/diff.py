"""`beam-features diff`."""

import json
import math
from collections.abc import Sequence

import click

from beam_features.cli import EXIT_DRIFT, record_options
from beam_features.cli.subjects import open_pair, open_subject, raw_file_options
from beam_features.cli.terminal import count_of, say, say_table, warn
from beam_features.describing.drift import Difference
from beam_features.errors import require
from beam_features.plain import to_plain
from beam_features.quoting import printable
from beam_features.report.comparison import SubjectComparison, compare_subjects
from beam_features.report.drift import THRESHOLD
from beam_features.report.subject import Subject

_MOST_LINES = 40


def _a_number(context: click.Context, parameter: click.Parameter, value: float) -> float:
    # Click takes NaN to lie in any range, and no drift would exceed it.
    require(not math.isnan(value), "--threshold must be a number from 0 to 1.")
    return value


threshold_option = click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    callback=_a_number,
    default=THRESHOLD,
    show_default=True,
    help="The most drift that a column or a feature may show.",
)


@click.command()
@click.argument("before", metavar="A")
@click.argument("after", metavar="[B]", required=False)
@threshold_option
@click.option(
    "--ignore", multiple=True, metavar="NAME", help="Leave out a column or a feature, or all that match, as in 'day_*'."
)
@click.option("--json", "as_json", is_flag=True, help="Print everything as one JSON object.")
@raw_file_options
@record_options.max_record_bytes
def command(
    before: str,
    after: str | None,
    threshold: float,
    ignore: Sequence[str],
    as_json: bool,
    format: str | None,
    option: Sequence[str],
    max_record_bytes: int,
) -> None:
    """Show how B differs from A. Each is a data set, a folder of splits, a glob of days, record files or raw files.

    Without B, the last day of the glob A is held against the days before it.

    The exit code is 5 if the schema changed, something drifted past the threshold, or something cannot be compared.
    """
    old, new = (
        _last_period(open_subject(before, format, option))
        if after is None
        else open_pair(before, after, format, option)
    )
    found = compare_subjects(old, new, ignore, max_record_bytes)
    failed = _failed([*found.columns, *found.features.differences], threshold)
    if as_json:
        click.echo(json.dumps(to_plain(_json_fields(found, failed)), indent=2))
    else:
        _print_comparison(found, threshold)
    if failed:
        click.get_current_context().exit(EXIT_DRIFT)


def _last_period(subject: Subject) -> tuple[Subject, Subject]:
    require(subject.periods, f"{subject.path} is not a glob of several days. Give B, which is to be held against it.")
    return subject, subject.only(period=subject.periods[-1])


def _failed(differences: Sequence[Difference], threshold: float) -> list[str]:
    return list(dict.fromkeys(one.column for one in differences if one.fails(threshold)))


def _json_fields(found: SubjectComparison, failed: Sequence[str]) -> dict[str, object]:
    def listed(differences: Sequence[Difference]) -> list[dict[str, object]]:
        return [{"feature": one.column, "drift": one.distance, "detail": one.sentence} for one in differences]

    return {
        "rows": found.rows,
        "failed": failed,
        "columns": listed(found.columns),
        "schema_changes": listed(found.features.schema_changes),
        "refused": listed(found.features.refused),
        "drifts": listed(found.features.drifts),
        "notes": found.notes,
    }


def _print_comparison(found: SubjectComparison, threshold: float) -> None:
    features = found.features
    say(f"Rows: {found.rows[0]:,} → {found.rows[1]:,}")
    _print_differences("Raw columns", found.columns, threshold)
    _print_differences("Schema changes", features.schema_changes, threshold)
    _print_differences("Not compared", features.refused, threshold)
    # Beside the raw columns, a feature that passes has nothing to add.
    drifts = [one for one in features.drifts if one.fails(threshold) or not found.columns]
    _print_differences("Drift of features", drifts, threshold)
    say(f"\n{_verdict(found, threshold)}, at a threshold of {threshold:g}.")
    for note in found.notes:
        warn(note)


def _verdict(found: SubjectComparison, threshold: float) -> str:
    """Beside raw columns the features have no total, since many of them are judged only through their columns."""
    features = found.features.differences
    counted = found.columns or features
    total = count_of(len(counted), "column" if found.columns else "feature")
    failed = _failed(counted, threshold)
    if found.columns and (failed_features := _failed(features, threshold)):
        return f"Failed: {len(failed):,} of {total}, and {count_of(len(failed_features), 'feature')}"
    if failed:
        return f"Failed: {len(failed):,} of {total}"
    return f"Passed: all {total if counted else 'that is not ignored'}"


def _print_differences(title: str, differences: Sequence[Difference], threshold: float) -> None:
    if not differences:
        return
    say(f"\n{title}")
    shown = differences[:_MOST_LINES]
    rows = []
    for difference in shown:
        mark = "!" if difference.fails(threshold) else " "
        drift = "" if difference.distance is None else f"{difference.distance:.3f}"
        rows.append([f"{mark} {printable(difference.column)}", drift, printable(difference.sentence)])
    say_table(rows, indent="")
    if len(differences) > len(shown):
        say(f"  and {len(differences) - len(shown):,} more, which --json lists")
