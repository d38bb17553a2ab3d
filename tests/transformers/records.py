"""Running a transformer on Python values, as the column `x` of some records."""

import beam_features as bf


def rows(values):
    return [{"x": value} for value in values]


def fit(transformer, values, **options):
    return bf.FeatureSpec().optional("x", transformer).fit(rows(values), **options)


def matrix(fitted, values):
    return fitted.to_numpy(rows(values)).tolist()


def hot_columns(fitted, values):
    """The column that each value fires, or None."""
    return [row.index(1) if any(row) else None for row in matrix(fitted, values)]


def rejected(fitted, values):
    return [rejection.row["x"] for rejection in fitted.rejections(rows(values))]
