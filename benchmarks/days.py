"""The CPU time of one day of an incremental job, early and late in its history. Usage: days.py FOLDER"""

import json
import resource
import shutil
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np

COMMAND = Path(sys.executable).with_name("beam-features")
JOB = """
input: {path: day.csv}
specs:
  features:
    - {column: seconds, transformer: StandardScaler}
    - {column: seconds, transformer: QuantileBucket, name: bucket}
    - {columns: [page, item], transformer: Vocabulary}
fit: {summaries: summaries, period: "{day}", WINDOW}
output: {path: output, if_exists: overwrite}
"""


def day(number):
    return str(date(2026, 1, 1) + timedelta(number - 1))


def seconds_of(job, number):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([COMMAND, "run", job, "--set", f"day={day(number)}"], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def history_of(folder, days):
    """Every earlier day is a copy of the first."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(1)
    columns = random.exponential(60, 50_000).round(1), random.integers(50, size=50_000), random.zipf(1.3, 50_000) % 9999
    (folder / "day.csv").write_text("seconds,page,item\n" + "".join(map("{},p{},i{}\n".format, *columns)))
    (folder / "all.yaml").write_text(JOB.replace(", WINDOW", ""))
    (folder / "window.yaml").write_text(JOB.replace("WINDOW", "window: 28"))
    seconds_of(folder / "all.yaml", 1)
    saved = folder / "summaries"
    for name in map(day, range(2, days)):
        shutil.copytree(saved / day(1), saved / name)
        (saved / f"{name}.json").write_text((saved / f"{day(1)}.json").read_text().replace(day(1), name))


if __name__ == "__main__":
    root = Path(sys.argv[1])
    shutil.rmtree(root, ignore_errors=True)
    for number in 30, 300:
        history_of(root / str(number), number)
    times = {(job, number): [] for job in ("window", "all") for number in (30, 300)}
    for _ in range(3):
        for (job, number), found in times.items():
            found.append(seconds_of(root / str(number) / f"{job}.yaml", number))
    print(json.dumps({f"{job}, day {number}": round(sorted(found)[1], 2) for (job, number), found in times.items()}))
