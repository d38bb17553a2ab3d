"""What every step of a save knows of its output."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from apache_beam.io.filesystems import FileSystems
from apache_beam.metrics import Metrics

from beam_features.beam.settings import Settings, SettingsLoader
from beam_features.engine.ledger import FittedPeriod, Ledger
from beam_features.files.remote.options import StoreOptions
from beam_features.spec.fitted import FittedSpec
from beam_features.storage.commit import Commit, Draft, begin
from beam_features.storage.manifest import Manifest
from beam_features.storage.options import SaveOptions
from beam_features.storage.staging import Staging

Committed = tuple[str, Manifest]
"""A data set's folder and its manifest."""


@dataclass(frozen=True)
class Destination:
    staging: Staging
    options: SaveOptions
    splits: Sequence[str]
    loader: SettingsLoader | None
    observed: bool
    """Whether the records come from a user's steps, so that the sidecars must follow what they are seen to hold."""
    checks_merges: bool = False
    ledger: Ledger | None = None
    """The ledger of the incremental fit whose period counts once this data set is committed."""
    store_options: StoreOptions = field(default_factory=StoreOptions)

    @property
    def folders(self) -> Sequence[str]:
        return self.splits or [""]

    def begin(self) -> str | None:
        """The version that the commit will replace, or None if the job is to be skipped."""
        count = self.ledger.count if self.ledger else None
        return begin(self.staging.root, self.splits, self.options.if_exists, self.staging.run, on_found=count)

    def commit(self, drafts: Mapping[str, Draft], version: str, period: FittedPeriod | None) -> None:
        run = self.staging.run
        prepare = partial(self.ledger.prepare, period, run) if self.ledger and period else None
        committed = Commit(self.staging, drafts, self.options.if_exists, version, before_claim=prepare).run()
        if self.ledger and committed:
            self.ledger.count(committed)
        if committed != run:
            self.skip(period)

    def skip(self, period: FittedPeriod | None) -> None:
        self.staging.discard()
        if self.ledger and period:
            self.ledger.discard(period)

    def fitted(self, settings: Settings | None) -> FittedSpec | None:
        return self.loader.load(settings) if self.loader and settings else None


def report_written(folder: str, rows: int) -> None:
    """Tell the runner, which shows metrics and lineage on its page."""
    Metrics.counter("beam_features", "rows_written").inc(rows)
    with suppress(ValueError):  # Beam knows no such scheme.
        FileSystems.report_sink_lineage(folder)
