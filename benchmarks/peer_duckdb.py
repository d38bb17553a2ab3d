"""Workload W in DuckDB, in memory and written as Parquet. A cast to an ENUM gives the ids.

peer_duckdb.py INPUT.csv OUTDIR
"""

import sys
from pathlib import Path

import duckdb

NUMERIC = [f"i{k}" for k in range(1, 14)]
CATEGORICAL = [f"c{k}" for k in range(1, 27)]
SCHEMA = dict.fromkeys(["label", *NUMERIC], "BIGINT") | dict.fromkeys(CATEGORICAL, "VARCHAR")


def transformed(path):
    duckdb.read_csv(path, header=True, columns=SCHEMA, auto_detect=False).create("clicks")
    features = []
    for name in NUMERIC:
        mean, deviation = duckdb.sql(f"SELECT avg({name}), stddev_pop({name}) FROM clicks").fetchall()[0]
        features.append(f"coalesce(({name} - {mean:.17e}) / {deviation:.17e}, 0)::FLOAT AS {name}")
    for name in CATEGORICAL:
        ranked = f"SELECT {name} FROM clicks WHERE {name} IS NOT NULL GROUP BY {name} ORDER BY count(*) DESC, {name}"
        duckdb.sql(f"CREATE TYPE {name}_ids AS ENUM ({ranked})")
        features.append(f"coalesce(enum_code({name}::{name}_ids)::INTEGER, -1) AS {name}")
    return duckdb.sql(f"SELECT {', '.join(features)}, label FROM clicks")


if __name__ == "__main__":
    _, source, folder = sys.argv
    Path(folder).mkdir(parents=True)
    transformed(source).write_parquet(str(Path(folder, "part-0.parquet")))
