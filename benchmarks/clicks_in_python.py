"""Workload W's other forms.

clicks_in_python.py scio INPUT.csv OUTDIR    from a PCollection of dicts, through `.examples` and Scio's save
clicks_in_python.py serve INPUT.csv DATASET  prints the median microseconds that `fitted.example` takes for a row
"""

import csv
import itertools
import statistics
import sys
import time

import beam_features as bf

NUMERIC, CATEGORICAL = [f"i{k}" for k in range(1, 14)], [f"c{k}" for k in range(1, 27)]
NAMES = ["label", *NUMERIC, *CATEGORICAL]


def as_dict(line):
    """As a user's own first step would parse it."""
    return {name: cell or None for name, cell in zip(NAMES, line.split(","), strict=True)}


def scio(source, out):
    import apache_beam as beam

    features = bf.FeatureSpec()
    for name in NUMERIC + CATEGORICAL:
        features = features.optional(name, bf.StandardScaler() if name in NUMERIC else bf.Vocabulary())
    spec = bf.MultiFeatureSpec(features, bf.FeatureSpec().required("label", bf.Passthrough(dtype="int64")))
    with beam.Pipeline(options=bf.local_options()) as p:
        extracted = p | beam.io.ReadFromText(source, skip_header_lines=1) | beam.Map(as_dict) | bf.ExtractFeatures(spec)
        _ = extracted.examples | bf.SaveAsTfExampleFile(out, extracted)


def serve(source, data_set):
    with open(source) as file:
        rows = [
            {name: (cell if name in CATEGORICAL else int(cell)) if cell else None for name, cell in row.items()}
            for row in itertools.islice(csv.DictReader(file), 5001)
        ]
    fitted = bf.FittedSpec.load(data_set)
    fitted.example(rows.pop())  # Builds the lookup tables.
    seconds = []
    for row in rows:
        started = time.thread_time()
        fitted.example(row)
        seconds.append(time.thread_time() - started)
    print(round(statistics.median(seconds) * 1e6))
    assert "apache_beam" not in sys.modules


if __name__ == "__main__":
    {"scio": scio, "serve": serve}[sys.argv[1]](*sys.argv[2:])
