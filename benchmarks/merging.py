"""Groups of two Examples, which a user's own step makes from W's rows, merged and saved.

merging.py WAY INPUT.csv OUTDIR

WAY is `ours`, `plain` for protobuf's merge and Beam's own sink, or `none`, which only makes the groups.
It prints the CPU seconds that making them took: those are most of the job, and their noise would drown the rest.
"""

import sys
import time

import apache_beam as beam
import crc32c
from apache_beam.io import tfrecordio
from clicks_in_python import CATEGORICAL, NUMERIC, as_dict

import beam_features as bf

MAKING = beam.metrics.Metrics.counter("benchmark", "nanoseconds")


def by_hand(row):
    features = bf.Example()
    feature = features.features.feature
    for name in NUMERIC:
        feature[name].float_list.value.append(int(row[name] or 0))
    for name in CATEGORICAL:
        feature[name].int64_list.value.append(int(row[name][:4], 16) if row[name] else -1)
    label = bf.Example()
    label.features.feature["label"].int64_list.value.append(int(row["label"]))
    return [features, label]


def timed_making(line):
    started = time.thread_time()
    group = by_hand(as_dict(line))
    MAKING.inc(round((time.thread_time() - started) * 1e9))
    return group


def plain_merge(group):
    merged = bf.Example()
    for example in group:
        merged.MergeFrom(example)
    return merged.SerializeToString()


def main(way, source, out):
    with beam.Pipeline(options=bf.local_options()) as p:
        groups = p | beam.io.ReadFromText(source, skip_header_lines=1) | beam.Map(timed_making)
        if way == "ours":
            _ = groups | bf.MergeExamples() | bf.SaveAsTfExampleFile(out)
        elif way == "plain":
            tfrecordio._default_crc32c_fn.fn = crc32c.crc32c  # Beam itself looks only for other packages.
            _ = groups | beam.Map(plain_merge) | beam.io.WriteToTFRecord(f"{out}/part", file_name_suffix=".gz")
        else:
            _ = groups | beam.Map(lambda _: None)
    counters = p.result.metrics().query(beam.metrics.MetricsFilter().with_name("nanoseconds"))["counters"]
    print(sum(counter.result for counter in counters) / 1e9)


if __name__ == "__main__":
    main(*sys.argv[1:])
