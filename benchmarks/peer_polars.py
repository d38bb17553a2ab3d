"""Workload W in Polars, in memory and written as Parquet.

peer_polars.py INPUT.csv OUTDIR
"""

import sys
from pathlib import Path

import polars as pl

NUMERIC = [f"i{k}" for k in range(1, 14)]
CATEGORICAL = [f"c{k}" for k in range(1, 27)]
SCHEMA = dict.fromkeys(["label", *NUMERIC], pl.Int64) | dict.fromkeys(CATEGORICAL, pl.String)


def transformed(path):
    rows = pl.scan_csv(path, schema=SCHEMA).collect().lazy()
    moments = rows.select(pl.col(NUMERIC).mean().name.suffix("m"), pl.col(NUMERIC).std(ddof=0).name.suffix("s"))
    counts = [rows.group_by(c).len().drop_nulls().sort("len", c, descending=[True, False]) for c in CATEGORICAL]
    moments, *counts = pl.collect_all([moments, *counts], engine="streaming")
    scaled = [((pl.col(n) - moments[n + "m"][0]) / moments[n + "s"][0]).fill_null(0).cast(pl.Float32) for n in NUMERIC]
    ids = [
        pl.col(name).cast(pl.Enum(ranked[name])).to_physical().cast(pl.Int32).fill_null(-1)
        for name, ranked in zip(CATEGORICAL, counts, strict=True)
    ]
    return rows.select(*scaled, *ids, "label")


if __name__ == "__main__":
    _, source, folder = sys.argv
    Path(folder).mkdir(parents=True)
    transformed(source).sink_parquet(Path(folder, "part-0.parquet"))
