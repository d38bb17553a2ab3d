"""The earlier fit that a new one carries on from, and whose ids it keeps."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from beam_features import files
from beam_features.engine.history import History, Past
from beam_features.engine.ledger import digest_of
from beam_features.errors import SettingsError, require
from beam_features.plan.ids import extended_states, keeps_ids
from beam_features.plan.loading import earlier_fit
from beam_features.plan.plan import Learned, Plan
from beam_features.plan.settings import SettingsFile, parse_settings, text_of


@dataclass(frozen=True)
class Earlier:
    keep_ids: bool | str | SettingsFile | None = None
    """Settings whose ids must stay valid. Those of the history are kept too, unless this is False."""
    history: History | None = None


def check_fit_options(
    settings: object, summaries: object, period: object, keep_ids: object, window: object, max_drift: object
) -> None:
    require(
        settings is None or not (summaries or period or keep_ids),
        "With settings nothing is fitted, so summaries, period and keep_ids cannot apply.",
        option="settings",
    )
    option = "period" if summaries is None else "summaries"
    require((summaries is None) == (period is None), "summaries and period go together.", option=option)
    message = "keep_ids needs summaries, or the path of earlier settings."
    require(keep_ids is not True or summaries, message, option="keep_ids")
    if window is not None:
        require(summaries, "window counts the periods of an incremental fit, so it needs summaries.", option="window")
        message = f"window must be a whole number of periods, 1 or more, not {window!r}."
        require(type(window) is int and window >= 1, message, option="window")
    if max_drift is not None:
        message = (
            "max_drift compares a period with those before it, so it needs summaries, and a window above 1 or none."
        )
        require(summaries and window != 1, message, option="max_drift")
        is_share = isinstance(max_drift, int | float) and not isinstance(max_drift, bool) and 0 < max_drift <= 1
        require(is_share, f"max_drift must be above 0 and at most 1, not {max_drift!r}.", option="max_drift")


class EarlierFits:
    """The settings that `Earlier` stands for. Each is loaded when it is first needed."""

    def __init__(self, earlier: Earlier, plan: Plan, past: Past | None) -> None:
        self._keep_ids = earlier.keep_ids
        self._history = earlier.history
        self._plan = plan
        self._past = past
        self._by_text: dict[bytes, Plan] = {}

    def learned(self) -> Learned:
        """What was learned by the fit whose rules for reading columns carry on."""
        fit = self._unless_given(self._nearest or self._with_all_ids)
        return fit.learned if fit else Learned()

    def to_keep(self, states: Mapping[str, Any]) -> Plan | None:
        """The fit whose ids these states must keep.

        That is the nearest period's, so that a later one changes nothing. But a label that it lacks needs an id that
        no other period has given out.
        """
        if self._keep_ids is False:
            return None
        nearest = self._nearest
        whole = self._with_all_ids or nearest
        if nearest and whole and whole is not nearest and self._keeps(whole, nearest):
            kept = extended_states(self._plan, states, nearest)
            if self._keeps(nearest, replace(nearest, learned=Learned(states=kept))):
                whole = nearest
        return self._unless_given(whole)

    def ids_seen(self, fitted: Plan) -> str | None:
        """See `FittedPeriod.ids_seen`."""
        whole = None if self._keep_ids is False else self._with_all_ids
        has_all_ids = whole is None or self._keeps(fitted, whole) or not self._keeps(whole, fitted)
        return digest_of(self._ids) if has_all_ids else None

    def _keeps(self, later: Plan, earlier: Plan) -> bool:
        return keeps_ids(self._plan, later.learned.states, earlier)

    def _unless_given(self, fit: Plan | None) -> Plan | None:
        given = self._given
        return fit if given is None or (fit and self._keeps(fit, given)) else given

    @cached_property
    def _given(self) -> Plan | None:
        if not isinstance(self._keep_ids, str | SettingsFile):
            return None
        where = "The settings given to keep_ids"
        return earlier_fit(parse_settings(text_of(self._keep_ids), where), self._plan, where)

    @cached_property
    def _ids(self) -> files.Current | None:
        return files.read_current(self._history.ledger.ids_path) if self._history else None

    @cached_property
    def _with_all_ids(self) -> Plan | None:
        return self._saved(self._ids.content, self._history.ledger.ids_path) if self._history and self._ids else None

    @cached_property
    def _nearest(self) -> Plan | None:
        path = self._past.nearest_settings if self._past else None
        return self._saved(self._history.ledger.read_saved(path), path) if self._history and path else None

    def _saved(self, text: bytes, path: str) -> Plan | None:
        if text not in self._by_text:
            stored = parse_settings(text, path)
            if {entry.name for entry in stored.fields}.isdisjoint(entry.name for entry in self._plan.fields):
                return None
            try:
                self._by_text[text] = earlier_fit(stored, self._plan, f"{path}, whose ids are to be kept")
            except SettingsError:
                # A changed spec starts anew where no other period holds it to the old one.
                if self._keep_ids is True or not (self._past and self._past.is_alone):
                    raise
                return None
        return self._by_text[text]
