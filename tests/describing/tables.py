"""Summaries of small tables, made without a job."""

import pyarrow as pa

from beam_features.batch.converting import batches_of
from beam_features.describing.description import describe
from beam_features.describing.summary import InputSummary
from beam_features.engine.raw_columns import RawColumns, kind_of_type
from beam_features.engine.reading import Reading


def summary_of(**columns):
    table = pa.table(columns)
    kinds = RawColumns({field.name: kind_of_type(field.type) for field in table.schema})
    return InputSummary.merged(kinds.summarize(Reading(batch, {})) for batch in batches_of(table))


def described(values):
    return describe(summary_of(x=values)).columns["x"]
