"""Running a transformer on a single column, `x`."""

import pyarrow as pa

import beam_features as bf


def fit(transformer, values, *, batch=None, **options):
    table = pa.table({"x": pa.array(values, from_pandas=True)})
    table = pa.Table.from_batches(table.to_batches(batch), table.schema)
    return bf.FeatureSpec().optional("x", transformer).fit(table, **options)


def applied(fitted, values):
    return fitted.transform(pa.table({"x": pa.array(values, from_pandas=True)}))["x"].to_pylist()


def fit_and_apply(transformer, values, **options):
    return applied(fit(transformer, values, **options), values)
