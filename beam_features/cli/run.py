"""`beam-features run`."""

import dataclasses
import difflib
import json
import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from beam_features import files
from beam_features.cli import exit_code
from beam_features.cli.interruption import interruptible
from beam_features.cli.job_arguments import job_options
from beam_features.cli.preparing import Prepared
from beam_features.cli.progress import Progress
from beam_features.cli.quiet import mute_other_writers, without_logs
from beam_features.cli.start_up import (
    NOT_FOR_LOCAL_JOBS,
    OWNS_PROCESS,
    keep_freed_memory,
    loading_modules,
    without_modules,
)
from beam_features.cli.summary import RunSummary, Status, collecting_warnings
from beam_features.cli.terminal import say
from beam_features.engine.ledger import Ledger
from beam_features.errors import DataSetExistsError, require
from beam_features.job import Job, Overrides, load_job
from beam_features.job.bigquery import BigQueryInput
from beam_features.quoting import shown
from beam_features.storage.commit import begin

if TYPE_CHECKING:
    from beam_features.beam.remote_job import RemoteJob

_BYTES_PER_WORKER = 128 << 20
"""A further worker costs a second or two of CPU, for its own steps and counts. Less input does not repay that."""
_MOST_WORKERS = 8
"""They are threads, which share one interpreter between calls to the kernel and Arrow."""


@click.command(name="run", context_settings={"ignore_unknown_options": True})
@job_options
@click.option("--json", "as_json", is_flag=True, help="Print the summary, or the error, as one JSON object.")
@click.option("--verbose", is_flag=True, help="Show Beam's own warnings and errors, and a failure's traceback.")
@click.argument("beam_arguments", metavar="[BEAM OPTIONS]...", nargs=-1, type=click.UNPROCESSED)
def command(file: str, overrides: Overrides, as_json: bool, verbose: bool, beam_arguments: tuple[str, ...]) -> None:
    """Run a job file: fit its specs on the input, and write the data set.

    Beam's own options, such as --runner, follow the job file. Without them it runs on this machine.
    """
    started = time.monotonic()
    keep_freed_memory(click.get_current_context())
    redirected = sys.stdout is not sys.__stdout__ or sys.stderr is not sys.__stderr__
    muting = click.get_current_context().obj == OWNS_PROCESS and not (verbose or redirected)
    terminal = mute_other_writers() if muting else sys.stderr
    submitted: dict[str, dict[str, str]] = {}

    def announce(remote: "RemoteJob") -> None:
        submitted["job"] = {"id": remote.id, "address": remote.address}
        say(f"Job {remote.id} is running at {remote.address}", err=True)

    try:
        with interruptible(), collecting_warnings() as warned, nullcontext() if verbose else without_logs():
            _check_arguments(file, beam_arguments)
            with loading_modules(click.get_current_context()):
                job = load_job(file, overrides)
            with Progress(terminal) as progress:
                status = _run(job, beam_arguments, progress, announce)
            summary = RunSummary.of(job, status, warned, time.monotonic() - started)
    except Exception as error:
        if verbose and error.__cause__:
            say("".join(traceback.format_exception(error.__cause__)), err=True)
        if as_json:
            failure = {"status": "failed", "exit_code": exit_code(error), "error": str(error)}
            click.echo(json.dumps(failure | submitted))
        raise
    if as_json:
        click.echo(json.dumps(summary.to_plain() | submitted))
    else:
        summary.show()


def _check_arguments(file: str, arguments: Sequence[str]) -> None:
    """Beam passes over what it does not know, so a glob that the shell expanded would lose files in silence."""
    ours = [flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")]
    for before, argument in zip(["", file, *arguments], [file, *arguments], strict=False):
        if argument.startswith("--"):
            flag = argument.partition("=")[0]
            near = difflib.get_close_matches(flag, ours, n=1, cutoff=0.8)
            require(not near, f"There is no option {flag}. Did you mean {''.join(near)}?")
            require(before, f"Put the job file before Beam's options, such as {flag}.")
        elif before:
            advice = "Put a glob in quotes, so that the shell leaves it whole."
            require(before.startswith("--") and "=" not in before, f"Unexpected argument {shown(argument)}. {advice}")


def _run(
    job: Job, beam_arguments: Sequence[str], progress: Progress, announce: Callable[["RemoteJob"], None]
) -> Status:
    launch = None
    try:
        # Local files are checked before Beam is imported. A store can be reached only once Beam has its options.
        for_dataflow = re.search(r"--runner[= ]\S*dataflow", " ".join(beam_arguments), re.IGNORECASE)
        checked = _check_files(job) if job.is_local and not for_dataflow else None
        context = click.get_current_context()
        if checked and job.input_paths and not beam_arguments:
            context.with_resource(without_modules(context, NOT_FOR_LOCAL_JOBS))
        with loading_modules(context):
            from beam_features.beam.launch import Launch
            from beam_features.beam.progress import listening
            from beam_features.beam.runner_check import check_runner

        launch = Launch(beam_arguments, choose_workers(checked[1] if checked else None))
        check_runner(launch.pipeline, *job.input_paths, job.folder, job.fit.summaries)
        if launch.only_builds:
            if not launch.is_dry_run:
                _check_output(job)
            _attach(launch.pipeline, Prepared.of(job))
            launch.build_only()
            return "built"
        prepared, size = checked or _check_files(job)
        if launch.is_local and job.input_paths:
            progress.begin(prepared.passes, size)
        with listening(progress.advance):
            launch.run(_attach(launch.pipeline, prepared), size, announce)
    except DataSetExistsError:
        if job.save.get("if_exists") != "skip":
            raise
        if launch and launch.writes_template:
            launch.write_empty_template()
        return "skipped"
    return "written"


def _check_output(job: Job) -> None:
    fit = job.fit
    count = Ledger(files.absolute(fit.summaries), fit.period).count if fit.summaries and fit.period else None
    if not begin(job.folder, list(job.output.splits or ()), job.save.get("if_exists", "error"), on_found=count):
        raise DataSetExistsError(f"{job.folder} already holds a data set.")


def _check_files(job: Job) -> tuple[Prepared, int]:
    """Also gives the input's size. The output comes first: the input of a day that is skipped may be gone."""
    _check_output(job)
    prepared = Prepared.of(job)
    return prepared, sum(file.size for file in prepared.match_input())


def choose_workers(input_bytes: int | None) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    worthwhile = _MOST_WORKERS if input_bytes is None else input_bytes // _BYTES_PER_WORKER
    return max(1, min(cores, worthwhile, _MOST_WORKERS))


def _attach(pipeline: Any, prepared: Prepared) -> Any:
    from beam_features.beam.bigquery import read_bigquery
    from beam_features.beam.extract import ExtractFeatures
    from beam_features.beam.read import ReadFiles
    from beam_features.beam.save import SaveAsTfExampleFile

    job = prepared.job
    extract = ExtractFeatures(
        job.spec,
        on_rejection=job.output.on_rejection,
        max_bad_rows=job.max_bad_rows,
        where=job.where,
        splits=job.output.splits,
        split_by=job.output.split_by,
        **dataclasses.asdict(job.fit),
        **job.naming,
    )
    source = job.reader
    read = read_bigquery(source, pipeline.options) if isinstance(source, BigQueryInput) else ReadFiles(source)
    return pipeline | "Read" >> read | extract | "Save" >> SaveAsTfExampleFile(job.folder, **job.save)
