"""Write the seeded input of the mixed workload as Parquet: `make_mixed.py ROWS OUT.parquet`.

n1..n4 are skewed numbers, k1..k3 have 20 categories, h1..h3 up to a million, `tags` is a list of
0 to 6 labels out of 5,000, and `text` has 3 to 19 words out of 30,000.
"""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from make_clicks import CHUNK_ROWS, zipf_population


def chunks(rows):
    rng = np.random.default_rng(0)
    populations = {size: zipf_population(rng, size) for size in (20, 5_000, 30_000, 1_000_000)}

    def labels(size, count=CHUNK_ROWS):
        tokens, cumulative = populations[size]
        return tokens.take(np.searchsorted(cumulative, rng.random(count)))

    def lists(size, shortest, longest):
        offsets = np.concatenate([[0], np.cumsum(rng.integers(shortest, longest + 1, CHUNK_ROWS))])
        return pa.ListArray.from_arrays(offsets, labels(size, offsets[-1]))

    for start in range(0, rows, CHUNK_ROWS):
        columns = {"label": rng.integers(2, size=CHUNK_ROWS)}
        columns |= {f"n{k}": rng.lognormal(k, 1, CHUNK_ROWS).astype(np.float32) for k in range(1, 5)}
        columns |= {f"k{k}": labels(20) for k in range(1, 4)} | {f"h{k}": labels(1_000_000) for k in range(1, 4)}
        columns |= {"tags": lists(5_000, 0, 6), "text": pc.binary_join(lists(30_000, 3, 19), " ")}
        yield pa.table(columns).slice(0, rows - start)


if __name__ == "__main__":
    pyarrow.parquet.write_table(pa.concat_tables(chunks(int(sys.argv[1]))), sys.argv[2], row_group_size=CHUNK_ROWS)
