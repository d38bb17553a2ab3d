"""Measure beam_features beside its peers. `make bench BENCH="w serving"` runs only those parts.

Each job is a whole process: its CPU time (user and system) and peak memory come from the operating system.
Ours run three times and give their median, or take turns with the other job. Peers that take minutes run once.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import NamedTuple

import on_engines
from growth import Growth

HERE = Path(__file__).parent
WORK = HERE.parent / "out/bench"
PYTHON, COMMAND = sys.executable, Path(sys.executable).with_name("beam-features")
TFT_PYTHON = HERE.parent / ".tools/tft/bin/python"
STREAMING_PYTHON = HERE.parent / ".tools/streaming/bin/python"
FRAMES_PYTHON = HERE.parent / ".tools/frames/bin/python"
SHUFFLE = "  shuffle: 1\n"
CORES = sorted(os.sched_getaffinity(0))


class Measured(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    output: str = ""
    size: float = 0


def measure(*command, cores=None):
    started = time.perf_counter()
    with open(WORK / "stdout", "w+") as out, open(WORK / "stderr", "w+") as errors:
        pin = cores and (lambda: os.sched_setaffinity(0, CORES[:cores]))
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=errors, preexec_fn=pin)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{(WORK / 'stderr').read_text()[-3000:]}")
    wall, output = time.perf_counter() - started, (WORK / "stdout").read_text()
    return Measured(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024, output)


def job(title, rows, *command, runs=3, cores=None, out="output", flags=()):
    """Runs a command that takes its output folder last, or before `flags`, and prints its line of the table."""
    results = []
    for _ in range(runs):
        shutil.rmtree(WORK / out, ignore_errors=True)
        results.append(measure(*command, WORK / out, *flags, cores=cores))
    cpu, wall, megabytes = (sorted(result[figure] for result in results)[runs // 2] for figure in range(3))
    size = sum(shard.stat().st_size for shard in (WORK / out).rglob("part-*")) / rows
    print(f"{title:<44}{cpu:7.1f} s CPU{wall:7.1f} s wall{megabytes:7.0f} MB{size:6.0f} bytes per row", flush=True)
    return Measured(cpu, wall, megabytes, results[-1].output, size)


def ours(title, rows, source, *, spec="clicks.yaml", extra="", **options):
    """`extra` goes at the end of the job file, whose last section is `output`."""
    (WORK / "job.yaml").write_text((HERE / spec).read_text() + extra)
    return job(title, rows, COMMAND, "run", WORK / "job.yaml", "--input", source, "--output", **options)


def ratio(title, value, target):
    print(f"  {title}: {value:.2f} (target: {target})", flush=True)


def in_turns(first, second, rounds=5):
    """The median of each figure of the second job over the first's. They alternate: the machine's speed drifts."""
    pairs = [(first(runs=1), second(runs=1)) for _ in range(rounds)]
    return Measured(*(median(other[figure] / one[figure] for one, other in pairs) for figure in range(3)))


def generated(script, rows, suffix):
    path = WORK / f"{script}-{rows}{suffix}"
    if not path.exists():
        subprocess.run([PYTHON, HERE / f"make_{script}.py", str(rows), WORK / f"draft{suffix}"], check=True)
        (WORK / f"draft{suffix}").rename(path)
    return path


def clicks(rows):
    return generated("clicks", rows, ".csv")


@cache
def baseline(rows):
    return ours("W, default settings", rows, clicks(rows), out="w")


def against_w(rows, variant):
    return in_turns(partial(ours, "W, default settings", rows, clicks(rows)), variant).cpu


def w(rows):
    ours("W, compression_level 6", rows, clicks(rows), extra="  compression_level: 6\n", runs=1)
    scio = job("W from dicts, Scio's form", rows, PYTHON, HERE / "clicks_in_python.py", clicks(rows), runs=1)
    before = baseline(rows)
    plain = job("W in plain Beam", rows, PYTHON, HERE / "peer_beam.py", clicks(rows), runs=1)
    between = ours("W, default settings, again", rows, clicks(rows))
    tft = job("W in tf.Transform", rows, TFT_PYTHON, HERE / "peer_tft.py", clicks(rows), runs=1)
    after = ours("W, default settings, a third time", rows, clicks(rows))
    # The machine's speed drifts, so each peer is set against our runs on both sides of it.
    ratio("tf.Transform over ours", 2 * tft.cpu / (between.cpu + after.cpu), "35 or more")
    ratio("plain Beam over ours", 2 * plain.cpu / (before.cpu + between.cpu), "13 or more")
    ratio("our bytes over tf.Transform's", after.size / tft.size, "1 or less")
    ratio("plain Beam over Scio's form", plain.cpu / scio.cpu, "4 or more")


def mixed(rows):
    source = generated("mixed", rows, ".parquet")
    default = ours("Mixed", rows, source, spec="mixed.yaml")
    tft = job("Mixed in tf.Transform", rows, TFT_PYTHON, HERE / "peer_tft_mixed.py", source, runs=1)
    ratio("tf.Transform over ours", tft.cpu / default.cpu, "10 or more")


def tables(rows):
    """Each table's files are written by its own library, from the Parquet file."""
    source = generated("clicks", rows, ".parquet")
    folder = WORK / f"tables-{rows}"
    if not (folder / "clicks.avro").exists():
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.run([PYTHON, HERE / "make_tables.py", source, folder], check=True)
    metadata = max((folder / "iceberg/metadata").glob("*.metadata.json"))
    for title, table, data in ("Delta Lake", folder / "delta", "delta"), ("Iceberg", metadata, "iceberg/data"):
        # The very same files, since the libraries choose codecs and row groups of their own.
        copy = WORK / "plain"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(folder / data, copy, ignore=shutil.ignore_patterns("_delta_log"))
        plain = ours(f"W from {title}'s files, as Parquet", rows, copy, runs=1)
        ratio(f"{title} over Parquet", ours(f"W from {title}", rows, table, runs=1).cpu / plain.cpu, "1.2 or less")
    ours("W from Parquet", rows, source, runs=1)
    text = ours("W from CSV", rows, clicks(rows), runs=1)
    decoder = "polars-avro" if find_spec("polars_avro") else "fastavro"
    avro = ours(f"W from Avro, by {decoder}", rows, folder / "clicks.avro", runs=1)
    ratio("Avro over CSV", avro.cpu / text.cpu, "2 or less")


def json_lines(rows):
    source = generated("clicks", rows, ".jsonl")
    # The larger file gets a second worker, and a virtual core does less in a second while its sibling is busy.
    for title, cores in ("by default", None), ("on one core", 1):
        text = partial(ours, f"W from CSV, {title}", rows, clicks(rows), cores=cores)
        lines = partial(ours, f"W from JSON Lines, {title}", rows, source, cores=cores)
        ratio(f"JSON Lines over CSV, {title}", in_turns(text, lines).cpu, "1.6 or less")


def merging(rows):
    rows //= 4
    seconds = {"ours": [], "none": [], "plain": []}
    for _ in range(3):
        for way, found in seconds.items():
            run = job(f"Groups of Examples, {way}", rows, PYTHON, HERE / "merging.py", way, clicks(rows), runs=1)
            found.append(run.cpu - float(run.output))
    merged, made, plain = map(median, seconds.values())
    ratio("ours over plain Beam, less making them", (merged - made) / (plain - made), "0.35 or less")


def extras(rows):
    with open(clicks(rows)) as good, open(WORK / "bad.csv", "w") as bad:
        bad.writelines(line.replace(",", ",oops", 1) if n % 100 == 99 else line for n, line in enumerate(good))
    statistics = partial(ours, "W with statistics", rows, clicks(rows), extra="  statistics: true\n")
    spoiled = partial(ours, "W with 1% bad rows", rows, WORK / "bad.csv", extra="input:\n  max_bad_rows: 0.02\n")
    ratio("with statistics over without", against_w(rows, statistics), "1.25 or less")
    ratio("with bad rows over without", against_w(rows, spoiled), "2 or less")


def expressions(rows):
    # In place of ten of its columns, so that the records have as many features as W's.
    more = (HERE / "clicks_sql.yaml").read_text()
    (WORK / "instead.yaml").write_text(more.replace("i1, i2, i3, i4, i5, i6, i7, ", "").replace("c1, c2, c3, ", ""))
    instead = partial(ours, "W with ten expressions and a filter", rows, clicks(rows), spec=WORK / "instead.yaml")
    added = partial(ours, "W with ten more, and a filter", rows, clicks(rows), spec="clicks_sql.yaml")
    ratio("ten of its features as expressions", against_w(rows, instead), "1.25 or less")
    ratio("ten more features as expressions", against_w(rows, added), "1.25 or less")


def scale(rows):
    one, two = (ours(f"W x4 on {n} of the cores", 4 * rows, clicks(4 * rows), cores=n, runs=1) for n in (1, 2))
    default, large = (
        ours("W, default settings", rows, clicks(rows)),
        ours("W x10", 10 * rows, clicks(10 * rows), runs=1),
    )
    ratio("wall on one core over two", one.wall / two.wall, "1.6 or more")
    ratio("the same for two threads that only compress", ceiling(), "none; it is what the machine allows")
    ratio("MB of one worker at x4", one.megabytes, "under 600")
    ratio("time at x10", large.cpu / default.cpu, "11 or less")
    ratio("memory at x10", large.megabytes / default.megabytes, "1.5 or less")


def frames(rows):
    """The peers work out W's values, but hold all rows in memory and write Parquet."""
    source = clicks(4 * rows)
    own = partial(ours, "W x4", 4 * rows, source)
    polars = partial(job, "W x4 in Polars", 4 * rows, FRAMES_PYTHON, HERE / "peer_polars.py", source)
    duckdb = partial(job, "W x4 in DuckDB", 4 * rows, FRAMES_PYTHON, HERE / "peer_duckdb.py", source)
    over_polars = in_turns(polars, own)
    ratio("ours over Polars", over_polars.cpu, "1.1 or less")
    ratio("our memory over Polars'", over_polars.megabytes, "0.25 or less")
    ratio("ours over DuckDB", in_turns(duckdb, own, rounds=1).cpu, "none")


def splits(rows):
    split = partial(ours, "W with splits", rows, clicks(rows), extra="  splits: {train: 0.8, valid: 0.1, test: 0.1}\n")
    ratio("with splits over without", against_w(rows, split), "1.2 or less")


def shuffle(rows):
    for times in 1, 10:
        shuffled = ours(f"W x{times} with shuffle", times * rows, clicks(times * rows), extra=SHUFFLE, runs=1)
        ratio("MB", shuffled.megabytes, "under 800")


def engines(rows):
    """A job server outlives its jobs, so each has run a small one first. CPU and memory are only the launcher's."""
    source = clicks(2 * rows)
    before = ours("W x2, local", 2 * rows, source)
    for name in on_engines.NAMES:
        with on_engines.started(name) as engine:
            ours(f"W at 1,000 rows on {name}", 1000, clicks(1000), flags=engine.flags, runs=1)
            there = ours(f"W x2 on {name}", 2 * rows, source, flags=engine.flags)
        after = ours("W x2, local", 2 * rows, source)
        ratio(f"wall on {name} over local", 2 * there.wall / (before.wall + after.wall), "2 or less")
        before = after
    for name in "prism", "flink":
        with on_engines.started(name) as engine, on_engines.peak_memory(engine) as peaks:
            ours(f"W x2 with shuffle on {name}", 2 * rows, source, extra=SHUFFLE, flags=engine.flags, runs=1)
        print(f"  MB of {name} itself: {peaks['engine']:.0f}; of its largest worker: {peaks['worker']:.0f}", flush=True)


def kafka(rows):
    baseline(rows)
    for shards in 1, 2:
        rate = on_engines.rows_per_second(clicks(rows), rows // 2, WORK / "w", shards)
        print(f"W from Kafka on Flink, num_shards {shards}: {rate:,.0f} rows per second", flush=True)


def ceiling():
    """What a second core gains for work that shares nothing. Virtual cores often share a real one."""
    data, seconds = clicks(1000).read_bytes() * 40, []
    for threads in (1, 2):
        started = time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(zlib.compress, [data] * 8))
        seconds.append(time.perf_counter() - started)
    return seconds[0] / seconds[1]


def startup(rows):
    beam = sorted(measure(PYTHON, "-c", "import apache_beam").cpu for _ in range(5))[2]
    penguins = job("Penguins", 344, COMMAND, "run", HERE.parent / "pipelines/penguins.yaml", "--output", runs=5)
    ratio(f"seconds more than importing Beam ({beam:.1f} s)", penguins.cpu - beam, "1.5 or less")


def serving(rows):
    baseline(rows)
    for folder in "saved_model", "tft":
        shutil.rmtree(WORK / folder, ignore_errors=True)
    first_answer = f"import beam_features as bf; bf.FittedSpec.load({str(WORK / 'w')!r}).select(0).example({{'i1': 1}})"
    starts = [[measure(PYTHON, "-c", code).cpu for code in (first_answer, "import apache_beam")] for _ in range(5)]
    start, beam = (sorted(times)[2] for times in zip(*starts, strict=True))
    ratio(f"import, load and first answer ({start:.1f} s) over importing Beam", start / beam, "under 1")
    served = show("Serving", measure(PYTHON, HERE / "serving.py", clicks(rows), WORK / "w", WORK / "saved_model"))
    one, many = served["one row"], served["500 candidates"]
    ratio("example over a bare loop", one["example"] / one["bare loop"], "6 or less")
    ratio("example over onnxruntime", one["example"] / one["onnxruntime"], "under 1")
    ratio("to_batch over onnxruntime", many["to_batch"] / many["onnxruntime"], "under 1")
    peer = measure(TFT_PYTHON, HERE / "peer_tft_serving.py", clicks(rows), WORK / "saved_model", WORK / "tft")
    for size, times in show("SavedModels", peer).items():
        ratio(f"ours over tf.Transform's, {size}", times["ours"] / times["tf.Transform"], "1 or less")


def reading(rows):
    baseline(rows)
    read = show("Reading", measure(PYTHON, HERE / "reading.py", WORK / "w"))
    ratio("a shuffled, parsed epoch in tf.data over ours", read["pipeline"]["ratio"], "7 or more")
    for data, us in show("Batching", measure(PYTHON, HERE / "batching.py", WORK / "w")).items():
        for step in "padded_batch", "dynamic_padded_batch":
            ratio(f"{data}: {step} over batch", us[step] / us["batch"], "3 or less")
            ratio(f"{data}: {step} over tf.data's", us[step] / us["tf.data's padded_batch"], "under 1")
        filtering = us["filter"] - us["the filter's function"]
        ratio(f"{data}: filter, less its function, over batch", filtering / us["batch"], "5 or less")


def steps(rows):
    baseline(rows)
    shutil.rmtree(WORK / "mds", ignore_errors=True)
    own = show("Global batches", measure(PYTHON, HERE / "global_batches.py", WORK / "w", WORK / "rows.npz"))
    epoch, first = own["epoch"], own["first batch"]
    ratio("global_batches over shuffle", epoch["global_batches_us"] / epoch["shuffle_us"], "1.3 or less")
    ratio("first batch at 90% over a fresh one", first["resumed_ms"] / first["fresh_ms"], "2 or less")
    peer = show("Streaming", measure(STREAMING_PYTHON, HERE / "peer_streaming.py", WORK / "rows.npz", WORK / "mds"))
    ratio("MosaicML Streaming over ours", peer["epoch_us"] / epoch["global_batches_us"], "none")


def stores(rows):
    show("Requests to S3", measure(PYTHON, HERE / "store_requests.py", clicks(rows)))


def families(rows):
    show("Families", measure(PYTHON, HERE / "families.py", "--rows", rows))


def vocabulary(rows):
    show("Vocabulary", measure(PYTHON, HERE / "vocabulary.py", 20 * rows))


def growth(rows):
    GROWTH.columns(5 * rows)
    GROWTH.files(rows // 100)
    GROWTH.keys(rows)


def large_vocabulary(rows):
    GROWTH.labels(3 * rows)


def days(_):
    seconds = show("A day's CPU seconds", measure(PYTHON, HERE / "days.py", WORK / "days"))
    ratio("day 300 over day 30, under a window", seconds["window, day 300"] / seconds["window, day 30"], "1")


def large_rows(_):
    show("Large rows", measure(PYTHON, HERE / "large_rows.py"))


def show(title, measured):
    print(f"{title} ({measured.cpu:.0f} s CPU, {measured.megabytes:.0f} MB):")
    printed = json.loads(measured.output.splitlines()[-1])
    for key, value in printed.items():
        nested = isinstance(value, dict) and all(isinstance(item, dict) for item in value.values())
        for name, figures in value.items() if nested else [("", value)]:
            print(f"  {key} {name}".rstrip() + f": {json.dumps(figures)}", flush=True)
    return printed


GROWTH = Growth(WORK, job, measure, ratio)
ON_ONE_MACHINE = [
    w,
    frames,
    splits,
    mixed,
    tables,
    json_lines,
    merging,
    extras,
    expressions,
    scale,
    shuffle,
    startup,
    serving,
    reading,
    steps,
    stores,
    families,
    vocabulary,
    growth,
    days,
]
PARTS = {part.__name__: part for part in [*ON_ONE_MACHINE, large_rows, engines, large_vocabulary, kafka]}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default all: {', '.join(PARTS)}")
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.rows)
