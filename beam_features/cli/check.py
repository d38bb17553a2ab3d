"""`beam-features check`."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import filterfalse

import click

from beam_features import files
from beam_features.batch.part import Part
from beam_features.cli.job_arguments import job_options
from beam_features.cli.preparing import Prepared
from beam_features.cli.sampling import read_sample, sample
from beam_features.cli.summary import collecting_warnings
from beam_features.cli.terminal import count_of, near, say, say_fields, size_of, warn
from beam_features.engine.applying import Application
from beam_features.engine.concerns import drift_warnings, fit_warnings
from beam_features.engine.earlier import Earlier
from beam_features.engine.evaluation import Program
from beam_features.engine.fitting import Fit
from beam_features.engine.history import History
from beam_features.engine.in_memory import fit_in_memory
from beam_features.engine.needs import needs_of
from beam_features.engine.policy import RowPolicy
from beam_features.engine.selection import RowSelection
from beam_features.engine.skipping import Skipping
from beam_features.engine.tally import Tally
from beam_features.errors import BeamFeaturesWarning, InputError
from beam_features.expressions.tree import Expression
from beam_features.job import Job, Overrides, load_job
from beam_features.job.bigquery import BigQueryInput
from beam_features.plan.plan import Plan
from beam_features.plan.settings import read_settings
from beam_features.readers.ruling_out import RulingOut
from beam_features.storage import names

_SAMPLE_ROWS = 10_000


@click.command(name="check")
@job_options
def command(file: str, overrides: Overrides) -> None:
    """Check a job file, and try it on the first rows of its input. Nothing is written."""
    job = load_job(file, overrides)
    prepared = Prepared.of(job)
    if isinstance(job.reader, BigQueryInput):
        say(f"{file} is valid. BigQuery was not asked, so no row was tried. Give --input an export to try some.")
        for message in _output_warnings(job):
            warn(message)
        return
    matched = prepared.match_input()
    ruling = RulingOut(job.reader, Skipping(prepared.plan, job.selection))
    parts = sample(job.reader, list(filterfalse(ruling.by_name, matched)) or matched, _SAMPLE_ROWS)
    # A sample can exceed a count of bad rows. Whether all rows exceed a share it cannot tell.
    policy = RowPolicy(job.output.on_rejection, job.max_bad_rows)
    policy = replace(policy, max_bad_rows=math.inf) if policy.is_share else policy
    with collecting_warnings() as warned:
        plan = prepared.plan if prepared.is_fitted else _fit(prepared, parts, policy)
        tally = _apply(prepared, plan, parts, policy)
    warned += drift_warnings(plan, tally) if prepared.is_fitted else fit_warnings(plan)
    if tally.first_bad_row:
        excess = ", more than max_bad_rows allows" if tally.share_of_bad_rows > job.max_bad_rows else ""
        warned.append(f"{tally.bad:,} of {tally.read:,} rows are bad{excess}. One:\n{tally.first_bad_row.message}")
    filtered = "" if tally.filtered is None else f", {tally.filtered:,} filtered"
    say(f"{file} is valid.")
    say_fields(
        {
            "Input": [f"{count_of(len(matched), 'file')}, {size_of(sum(found.size for found in matched))}"],
            "Guessed": sorted(tally.guesses),
            "Passed over": tally.passed_over.sentences,
            "Sample": [f"{count_of(tally.read, 'row')}, {tally.set_aside:,} set aside{filtered}"],
            "Features": [f"{len(plan.layout.names):,} from {count_of(len(plan.fields), 'transformer')}"],
            "Output": list(map(near, job.folders)),
        }
    )
    for message in [*(f"In the sample: {message}" for message in dict.fromkeys(warned)), *_output_warnings(job)]:
        warn(message)


def _fit(prepared: Prepared, parts: Sequence[Part], policy: RowPolicy) -> Plan:
    """On all of the sample, which may hold no row of the training split. No summaries are saved."""
    section = prepared.job.fit
    history = None
    if section.summaries and section.period:
        history = History(section.summaries, section.period, prepared.plan, section.window)
    keep_ids = read_settings(section.keep_ids) if isinstance(section.keep_ids, str) else section.keep_ids
    whole = prepared.job.selection
    # Without its splits, a row's own condition is not known. That of the training split guards the fit.
    training = whole.splits.names[whole.splits.fitted] if whole.splits else None
    condition = whole.conditions.get(None) or whole.conditions.get(training)
    conditions: dict[str | None, Expression] = {None: condition} if condition else {}
    try:
        return fit_in_memory(
            Fit(prepared.plan, policy, RowSelection(None, conditions)), Earlier(keep_ids, history), parts
        ).plan
    except InputError as error:
        if error.option != "where":
            raise
        warnings.warn("where keeps no row, so the fit was tried on all.", BeamFeaturesWarning, stacklevel=1)
        lenient = replace(policy, max_bad_rows=math.inf)
        return fit_in_memory(Fit(prepared.plan, lenient), Earlier(keep_ids, history), parts).plan


def _apply(prepared: Prepared, plan: Plan, parts: Sequence[Part], policy: RowPolicy) -> Tally:
    selection = prepared.job.selection
    fitting = not prepared.is_fitted
    batches = read_sample(parts, needs_of(plan, selection, fitting=fitting), plan.learned.columns)
    application = Application(Program(plan, fitting=fitting), policy, selection)
    for features in application.features(batches):
        features.merged_columns()  # Refuses names that must not collide.
    return application.tally


def _output_warnings(job: Job) -> list[str]:
    taken = any(files.stat(files.join(folder, names.MANIFEST)) for folder in job.folders)
    if not taken or job.save.get("if_exists", "error") != "error":
        return []
    return [f"{near(job.folder)} already holds a data set, so a run needs --overwrite."]
