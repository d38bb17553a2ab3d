"""How costs grow with labels, keys, columns and files. `run.py` calls these with its own ways to measure."""

import shutil
import subprocess
import sys
from pathlib import Path

import on_engines

HERE = Path(__file__).parent
COMMAND = Path(sys.executable).with_name("beam-features")
LABEL_BYTES = 100
ROWS_IN_SMALL_FILE = 10
LOAD = """
import sys, time
from beam_features import FittedSpec
started = time.process_time()
FittedSpec.load(sys.argv[1])
print(time.process_time() - started)
"""


class Growth:
    def __init__(self, work, job, measure, ratio):
        self.work = work
        self.job = job
        self.measure = measure
        self.ratio = ratio

    def labels(self, count):
        folder = self.made("labels", count, LABEL_BYTES)
        megabytes = count * LABEL_BYTES / 2**20
        for title, flags in ("fitted", []), ("given", ["--settings", self.work / "fitted"]):
            with on_engines.started("flink") as engine, on_engines.peak_memory(engine) as peaks:
                self.run(f"{count:,} labels on Flink, {title}", count, folder, flags=flags + engine.flags, out=title)
            self.ratio("the largest worker over the labels' size", peaks["worker"] / megabytes, "4 or less")

    def keys(self, count):
        folder = self.made("keys", count)
        figures = []
        for name in "Vocabulary", "TargetEncoder":
            fit = self.run(f"{name} of {count:,} keys", 2 * count, folder, name)
            loads = [float(self.measure(sys.executable, "-c", LOAD, self.work / "output").output) for _ in range(3)]
            figures.append({"CPU": fit.cpu, "memory": fit.megabytes, "load time": sorted(loads)[1]})
        vocabulary, encoder = figures
        for figure in vocabulary:
            self.ratio(f"TargetEncoder over Vocabulary, {figure}", encoder[figure] / vocabulary[figure], "3 or less")

    def columns(self, cells):
        narrow, wide = (
            self.run(f"{count:,} columns", cells // count, self.made("columns", count, cells), runs=3)
            for count in (50, 2500)
        )
        self.ratio("2,500 columns over 50", wide.cpu / narrow.cpu, "4 or less")

    def files(self, count):
        rows = count * ROWS_IN_SMALL_FILE
        one, many = (self.run(f"{some:,} files", rows, self.made("files", some, rows)) for some in (1, count))
        self.ratio("ms more for each file", 1000 * (many.cpu - one.cpu) / count, "5 or less")

    def made(self, *arguments):
        """The folder that `make_growth.py` fills, in a process of its own: ours would pass its peak memory on."""
        folder = self.work / "growth"
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.run([sys.executable, HERE / "make_growth.py", folder, *map(str, arguments)], check=True)
        return folder

    def run(self, title, rows, folder, name="job", runs=1, **options):
        command = COMMAND, "run", folder / f"{name}.yaml", "--input", folder / "input", "--output"
        return self.job(title, rows, *command, runs=runs, **options)
