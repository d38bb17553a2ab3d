"""`beam-features run`."""

import dataclasses
import difflib
import gc
import json
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import click

from beam_features.cli import exit_code
from beam_features.cli.job import Job, Overrides, load_job
from beam_features.cli.job.options import job_options
from beam_features.cli.job.preparing import Prepared
from beam_features.cli.progress import Progress
from beam_features.cli.summary import Status, Summary, collecting_warnings
from beam_features.errors import DataSetExistsError, require
from beam_features.inputs.kinds.raw import shown
from beam_features.storage.commit import should_write

_BYTES_PER_WORKER = 128 << 20
"""A further worker costs a second or two of CPU, for its own steps and counts. Less input does not repay that."""
_MOST_WORKERS = 8
"""They are threads, which share one interpreter between calls to the kernel and Arrow."""


@click.command(name="run", context_settings={"ignore_unknown_options": True})
@job_options
@click.option("--json", "as_json", is_flag=True, help="Print the summary, or the error, as one JSON object.")
@click.argument("beam_arguments", metavar="[BEAM OPTIONS]...", nargs=-1, type=click.UNPROCESSED)
def command(file: str, overrides: Overrides, as_json: bool, beam_arguments: tuple[str, ...]) -> None:
    """Run a job file: fit its specs on the input, and write the data set.

    Beam's own options, such as --runner, follow the job file. Without them it runs on this machine.
    """
    started = time.monotonic()
    try:
        with collecting_warnings() as warned:
            _check_arguments(file, beam_arguments)
            job = load_job(file, overrides)
            status = _run(job, beam_arguments)
            summary = Summary.of(job, status, warned, time.monotonic() - started)
    except Exception as error:
        if as_json:
            click.echo(json.dumps({"status": "failed", "exit_code": exit_code(error), "error": str(error)}))
        raise
    if as_json:
        click.echo(json.dumps(summary.to_plain()))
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


def _run(job: Job, beam_arguments: Sequence[str]) -> Status:
    only_building = only_builds(beam_arguments)
    try:
        # Local files are checked before Beam is imported. A store can be reached only once Beam has its options.
        checked = _check_files(job) if job.is_local else None
        run_pipeline = _import_runner()
        with Progress() as progress:

            def build(pipeline: Any) -> Any:
                prepared, size = checked or ((Prepared.of(job), 0) if only_building else _check_files(job))
                progress.begin(prepared.passes, size)
                return _attach(pipeline, prepared)

            workers = choose_workers(checked[1] if checked else None)
            run_pipeline(build, beam_arguments, workers=workers, on_progress=progress.advance)
    except DataSetExistsError:
        if job.save.get("if_exists") != "skip":
            raise
        return "skipped"
    return "built" if only_building else "written"


def only_builds(beam_arguments: Sequence[str]) -> bool:
    """Whether the pipeline will not run. Only Dataflow heeds the options that say so."""
    options = " ".join(beam_arguments)
    on_dataflow = re.search(r"--runner[= ]\S*dataflow", options, re.IGNORECASE)
    return bool(on_dataflow and re.search(r"--dry_run\b|--template_location\b", options))


def _import_runner() -> Callable[..., None]:
    """Beam's modules live as long as the process. Searching them for garbage would add a sixth to a small job."""
    first = "apache_beam" not in sys.modules
    gc.disable()
    logging.disable(logging.CRITICAL)  # Beam logs which of its optional libraries are absent.
    try:
        from beam_features.beam.running import run_pipeline

        if first:
            gc.freeze()
    finally:
        logging.disable(logging.NOTSET)
        gc.enable()
    return run_pipeline


def _check_files(job: Job) -> tuple[Prepared, int]:
    """Also gives the input's size. The output comes first: the input of a day that is skipped may be gone."""
    overwriting = job.save.get("if_exists") == "overwrite"
    should_write(job.folder, list(job.output.splits or ()), "overwrite" if overwriting else "error")
    prepared = Prepared.of(job)
    return prepared, sum(file.size for file in prepared.match_input())


def choose_workers(input_bytes: int | None) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    worthwhile = _MOST_WORKERS if input_bytes is None else input_bytes // _BYTES_PER_WORKER
    return max(1, min(cores, worthwhile, _MOST_WORKERS))


def _attach(pipeline: Any, prepared: Prepared) -> Any:
    from beam_features.beam.extract import ExtractFeatures
    from beam_features.beam.read import ReadRows
    from beam_features.beam.save import SaveAsTfExampleFile

    job = prepared.job
    extract = ExtractFeatures(
        job.spec,
        on_rejection=job.output.on_rejection,
        max_bad_rows=job.max_bad_rows,
        splits=job.output.splits,
        split_by=job.output.split_by,
        **dataclasses.asdict(job.fit),
        **job.naming,
    )
    return (
        pipeline | "Read" >> ReadRows(prepared.reader) | extract | "Save" >> SaveAsTfExampleFile(job.folder, **job.save)
    )
