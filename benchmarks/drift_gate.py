#!/usr/bin/env python3
"""Cut a real table into periods, and count how often `max_drift` stops a sound one and passes a spoiled one.

    drift_gate.py FOLDER [--tables bike taxi] [--histories ...] [--verbose]

The folder holds chicago_taxi.csv and SeoulBikeData.csv. Each period is held against those before it that passed.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from beam_features.batch.converting import batches_of
from beam_features.describing.drift import drift
from beam_features.describing.summary import InputSummary
from beam_features.engine.raw_columns import RawColumns
from beam_features.engine.reading import Reading
from beam_features.kinds import LABEL, NUMBER, TIME

MAX_DRIFT = 0.2
FAULTS_TRIED = 50
HISTORIES = ["all earlier", "a window of 28", "a fresh start after 5"]
TAXI_CODES = ["pickup_community_area", "dropoff_community_area", "dropoff_census_tract", "trip_start_day"]


def taxi(folder):
    table = pd.read_csv(folder / "chicago_taxi.csv", dtype=dict.fromkeys(TAXI_CODES, str))
    faults = {
        "fare in cents": lambda rows: rows.assign(fare=rows.fare * 100),
        "seconds as minutes": lambda rows: rows.assign(trip_seconds=rows.trip_seconds / 60),
        "fare emptied": lambda rows: rows.assign(fare=np.nan),
        "company emptied": lambda rows: rows.assign(company=None),
        "payment types renamed": lambda rows: rows.assign(payment_type=rows.payment_type.str.upper()),
    }
    return table, pd.to_datetime(table.trip_start_timestamp, unit="s"), faults


def bike(folder):
    table = pd.read_csv(folder / "SeoulBikeData.csv", encoding="latin-1")
    table["Date"] = pd.to_datetime(table.Date, dayfirst=True)
    faults = {
        "visibility in km": lambda rows: rows.assign(**{"Visibility (10m)": rows["Visibility (10m)"] / 100}),
        "temperature in kelvin": lambda rows: rows.assign(**{"Temperature(°C)": rows["Temperature(°C)"] + 273.15}),
        "temperature in °F": lambda rows: rows.assign(**{"Temperature(°C)": rows["Temperature(°C)"] * 1.8 + 32}),
        "humidity emptied": lambda rows: rows.assign(**{"Humidity(%)": np.nan}),
        "seasons replaced by ids": lambda rows: rows.assign(Seasons=rows.index.astype(str)),
    }
    return table, table.Date, faults


def summary_of(rows, columns):
    batches = batches_of(pa.Table.from_pandas(rows, preserve_index=False))
    return InputSummary.merged(columns.summarize(Reading(batch, {})) for batch in batches)


def alarms(now, earlier):
    return [one for one in drift(now, earlier) if (one.distance or 0) > MAX_DRIFT]


def replay(table, times, faults, length, history, verbose):
    kinds = {"M": TIME, "f": NUMBER, "i": NUMBER}
    columns = RawColumns({name: kinds.get(dtype.kind, LABEL) for name, dtype in table.dtypes.items()})
    periods = [rows for _, rows in table.groupby(times.dt.to_period(length))]
    passed = []
    earlier = InputSummary()
    stopped = []
    counted = 0
    caught = Counter()
    tried = 0
    for number, rows in enumerate(periods):
        now = summary_of(rows, columns)
        if history == "a window of 28":
            earlier = InputSummary.merged(passed[-27:])
        elif history == "a fresh start after 5" and number % 5 == 0:
            earlier = InputSummary()
        if not earlier.rows:
            passed.append(now.as_period())
            earlier = InputSummary.merged(passed[-1:])
            continue
        counted += 1
        if counted % max(len(periods) // FAULTS_TRIED, 1) == 0:
            tried += 1
            caught.update({name: bool(alarms(summary_of(f(rows), columns), earlier)) for name, f in faults.items()})
        if found := alarms(now, earlier):
            stopped.append(f"    period {number}, {len(rows)} rows, {found[0].column}: {found[0].sentence}")
            continue
        passed.append(now.as_period())
        earlier.merge(passed[-1])
    print(f"  by {length}, {history}: {len(stopped)} of {counted} sound periods stopped")
    print("    of", tried, "spoiled:", ", ".join(f"{name} {count:d}" for name, count in caught.items()))
    if verbose:
        print(*stopped[:25], sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--verbose", action="store_true", help="name the sound periods that are stopped")
    parser.add_argument("--tables", nargs="+", choices=["bike", "taxi"], default=["bike", "taxi"])
    parser.add_argument("--histories", nargs="+", choices=HISTORIES, default=HISTORIES)
    args = parser.parse_args()
    for load in [{"bike": bike, "taxi": taxi}[name] for name in args.tables]:
        print(load.__name__, flush=True)
        for length in ("W", "D"):
            for history in args.histories:
                replay(*load(args.folder), length, history, args.verbose)


if __name__ == "__main__":
    main()
