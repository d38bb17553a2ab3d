"""`max_drift`: stopping a period whose raw columns are far from those of the periods before it."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from beam_features.describing.drift import drift
from beam_features.describing.summary import InputSummary
from beam_features.engine.ledger import FittedPeriod, Ledger
from beam_features.engine.periods import periods_before
from beam_features.engine.saved_period import VERSION
from beam_features.errors import BeamFeaturesWarning, SettingsError
from beam_features.plain import dump_versioned, load_versioned
from beam_features.quoting import shown

_MOST_NAMED = 5


def described(ledger: Ledger, fitted: FittedPeriod, columns: InputSummary, max_drift: float | None) -> FittedPeriod:
    """Every period is described, so that `max_drift` works from the day on which it is set."""
    name = ledger.write("columns-{}.json.gz", dump_versioned(columns.as_period(), VERSION))
    fitted = fitted._replace(period=replace(fitted.period, columns=name))
    if max_drift is None or not fitted.earlier:
        return fitted
    found = drift(columns, _earlier_columns(ledger, fitted.earlier))
    if unjudged := [f"{shown(one.column)} ({one.sentence})" for one in found if one.distance is None]:
        message = f"max_drift could not compare {_some_of(unjudged, ', ')}."
        warnings.warn(message, BeamFeaturesWarning, stacklevel=1)
    moved = [one for one in found if (one.distance or 0) > max_drift]
    if not moved:
        return fitted
    lines = _some_of([f"{shown(one.column)} ({one.distance:.2f}): {one.sentence}" for one in moved], "\n  ")
    return fitted._replace(
        refusal=f'The period "{ledger.period}" is further from those before it than max_drift ({max_drift:g}) allows, '
        f"so nothing is committed.\n  {lines}\n"
        "Mend the input. If the change is real, run with a higher max_drift until enough periods show it."
    )


def _earlier_columns(ledger: Ledger, periods: Sequence[str]) -> InputSummary:
    """Where all periods of the window are empty, the latest before them that has rows stands in."""
    whole = InputSummary.merged(filter(None, (_columns_of(ledger, period) for period in periods)))
    if whole.rows:
        return whole
    older = (_columns_of(ledger, period) for period in reversed(periods_before(ledger.period, ledger.counted())))
    return next((columns for columns in older if columns and columns.rows), whole)


def _columns_of(ledger: Ledger, period: str) -> InputSummary | None:
    name = ledger.read(period).columns
    if name is None:
        return None
    path = ledger.path(name)
    return load_versioned(InputSummary, ledger.read_saved(path), VERSION, path, SettingsError)


def _some_of(texts: list[str], separator: str) -> str:
    more = [f"and {len(texts) - _MOST_NAMED:,} more"] if len(texts) > _MOST_NAMED else []
    return separator.join([*texts[:_MOST_NAMED], *more])
