"""A job over CSV files, through the same parts and engine as a pipeline's, but in this process."""

import uuid
from collections import defaultdict
from dataclasses import replace

import beam_features as bf
from beam_features.batch.converting import batches_of
from beam_features.batch.part import HeldRows, Part
from beam_features.cli.sampling import read_sample
from beam_features.engine.applying import Application
from beam_features.engine.earlier import Earlier
from beam_features.engine.evaluation import Program
from beam_features.engine.fitting import Fit
from beam_features.engine.history import History
from beam_features.engine.in_memory import fit_in_memory
from beam_features.engine.needs import needs_of
from beam_features.engine.policy import RowPolicy
from beam_features.engine.selection import RowSelection
from beam_features.plan.naming import Naming
from beam_features.readers.csv import CsvReader
from beam_features.readers.file_part import FilePart


def parts_in(folder, texts, split_bytes=None, **options):
    paths = [folder / f"{number}.csv" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    reader = CsvReader(paths, **options)
    reader = reader.with_split_bytes(split_bytes) if split_bytes else reader
    return [FilePart(reader, split) for file in reader.match() for split in reader.splits(file)]


def rows_written(plan, batches, fitting):
    application = Application(Program(plan, fitting=fitting), RowPolicy())
    return [row for features in application.features(batches) for row in features.to_arrow().to_pylist()]


def train(parts, spec, keep_ids=False):
    """The rows that the job writes, and its settings as a server loads them."""
    fit = Fit(spec.plan, RowPolicy())
    done = fit_in_memory(fit, Earlier(keep_ids), parts)
    batches = (batch for part in parts for batch in part.batches(fit.needs.columns, done.files))
    return rows_written(done.plan, batches, True), bf.FittedSpec.from_json(bf.FittedSpec(done.plan).to_json(), spec)


def apply(parts, fitted):
    plan = fitted.plan
    return rows_written(plan, read_sample(parts, needs_of(plan, fitting=False), plan.learned.columns), False)


def fit_and_apply(
    data,
    spec,
    splits=None,
    split_by=None,
    summaries=None,
    period=None,
    keep_ids=None,
    where=None,
    window=None,
    **naming,
):
    """As `ExtractFeatures`, on parts, a table or records. Gives the stored settings, and the rows of each split."""
    plan = replace(spec.plan, naming=Naming(**naming))
    parts = data if isinstance(data, list) and isinstance(data[0], Part) else [HeldRows(list(batches_of(data)))]
    history = History(summaries, period, plan, window) if summaries else None
    fit = Fit(plan, RowPolicy(), RowSelection.of(splits, split_by, where), history)
    done = fit_in_memory(fit, Earlier(keep_ids, history), parts)
    settings = bf.FittedSpec(done.plan).to_json()
    if history:
        run = uuid.uuid4().hex
        history.ledger.prepare(done.saved_in(history, settings), run)
        history.ledger.count(run)
    batches = (batch for part in parts for batch in part.batches(fit.needs.columns, done.files))
    rows = defaultdict(list)
    for features in Application(Program(done.plan, fitting=True), RowPolicy(), fit.selection).features(batches):
        rows[features.split] += features.to_arrow().to_pylist()
    return bf.FittedSpec.from_json(settings, spec), rows
