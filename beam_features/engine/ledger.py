"""Which periods of an incremental fit count, and how one comes to.

The fit writes its files, which nothing lists yet. Just before the data set is committed, `prepare` reserves the new ids
and notes the files under the name of the run. `count` lists them once that run's data set is there. Any later run of
the period can do that too, so a kill in between loses nothing.
"""

import gzip
import hashlib
import uuid
import zlib
from dataclasses import dataclass, replace
from typing import NamedTuple

from isal import isal_zlib

from beam_features import files
from beam_features.engine.periods import ORDER_FILE, periods_before
from beam_features.engine.saved_period import SAVED_FILE, Period
from beam_features.errors import DriftError, SettingsError, StorageError
from beam_features.plain import dump_versioned, load_versioned
from beam_features.plan.retired import with_retired
from beam_features.plan.settings import FILE_NAME
from beam_features.records.decompression import WINDOW_BITS

_ORDER_VERSION = 1


@dataclass(frozen=True)
class _Order:
    periods: tuple[str, ...]
    """By their first commit."""


class FittedPeriod(NamedTuple):
    """A fit that does not count yet."""

    period: Period
    earlier: tuple[str, ...]
    """The periods that it saw."""
    ids_seen: str | None
    """The digest of the ids that it kept. None if others have given out more than it has, so that it reserves none."""
    refusal: str | None = None
    """Why `max_drift` stops it. That is raised only if its data set is to be written."""


@dataclass(frozen=True)
class Ledger:
    folder: str
    period: str
    window: int | None = None

    @property
    def ids_path(self) -> str:
        """The path of the settings that have every id that was ever given out."""
        return self.path(FILE_NAME)

    def path(self, name: str) -> str:
        return files.join(self.folder, name)

    def counted(self) -> list[str]:
        """The periods that count, by their first commit. Those that version 1 saved go by the time of their file."""
        listing = files.files_in(self.folder).items()
        times = {name.removesuffix(".json"): file.modified for name, file in listing if name.endswith(".json")}
        known = [name for name in self._order()[0] if name in times]
        others = (name for name in times.keys() - known if not name.startswith(("_", ".")))
        return [*known, *sorted(others, key=lambda name: (times[name], name))]

    def earlier(self, counted: list[str]) -> tuple[str, ...]:
        """The periods that this one's fit sees, the latest last."""
        before = periods_before(self.period, counted)
        return tuple(before if self.window is None else before[max(len(before) - self.window + 1, 0) :])

    def read(self, period: str) -> Period:
        path = self.path(f"{period}.json")
        return Period.parse(files.read_bytes(path), path)

    def write(self, pattern: str, text: str) -> str:
        """Gives the name of a new file of this period: the pattern, with a fresh mark for its braces."""
        name = f"{self.period}/{pattern.format(uuid.uuid4().hex)}"
        content = isal_zlib.compress(text.encode(), 1, WINDOW_BITS["gzip"]) if name.endswith(".gz") else text.encode()
        files.write_bytes(self.path(name), content)
        return name

    def read_saved(self, path: str) -> bytes:
        try:
            content = files.read_bytes(path)
            return gzip.decompress(content) if path.endswith(".gz") else content
        except (OSError, EOFError, zlib.error) as error:
            raise SettingsError(f"{path} is damaged: {error}", file=path) from error
        except StorageError as error:
            if not isinstance(error.__cause__, FileNotFoundError):
                raise
            raise StorageError(
                f"{path} is gone. If its period has just run again, run this one again too. If not, delete that "
                "period's .json file in the summaries folder, and run it again with --overwrite.",
                file=path,
            ) from None

    def prepare(self, fitted: FittedPeriod, run: str) -> None:
        """Raises if the period has drifted, or another has got in the way since the fit."""
        if fitted.refusal:
            self.discard(fitted)
            raise DriftError(fitted.refusal, option="max_drift")
        if unseen := set(self.earlier(self.counted())) - set(fitted.earlier):
            raise self._overtaken(f'The earlier period "{min(unseen)}" was committed')
        present = {f"{self.period}/{name}" for name in files.walk(self.path(self.period))}
        if not present.issuperset(fitted.period.files):
            raise self._overtaken("Another run of this period was committed")
        if _is_same_try(self._own()[0], fitted.period):
            return  # A duplicate of this step was faster.
        ready = self._ready_name(run)
        noted, current = self._find(ready)
        if not _is_same_try(noted, fitted.period):
            leftovers = sorted(filter(SAVED_FILE.fullmatch, present - {*fitted.period.files, ready}))
            files.swap(self.path(ready), current, replace(fitted.period, leftovers=tuple(leftovers)).encode())
        if fitted.ids_seen is not None:
            self._reserve_ids(fitted)

    def count(self, run: str) -> None:
        """Call it once this run's data set is committed. It does nothing for a run that has been counted."""
        period, _ = self._find(self._ready_name(run))
        if period is None:
            return
        listed, current = self._own()
        while listed is None or listed.settings in (None, *period.leftovers):
            self._note_order()
            files.swap(self.path(f"{self.period}.json"), current, period.encode())
            listed, current = self._own()
        if _is_same_try(listed, period):
            files.delete([self.path(name) for name in listed.leftovers])
        files.delete([self.path(self._ready_name(run))])

    def discard(self, fitted: FittedPeriod) -> None:
        """Delete the files of a fit whose data set is not to be written, unless an earlier attempt wrote it."""
        if not _is_same_try(self._own()[0], fitted.period):
            files.delete([self.path(name) for name in fitted.period.files])
            files.prune(self.path(self.period), below=False)

    def _own(self) -> tuple[Period | None, files.Current | None]:
        return self._find(f"{self.period}.json")

    def _find(self, name: str) -> tuple[Period | None, files.Current | None]:
        path = self.path(name)
        current = files.read_current(path)
        return Period.parse(current.content, path) if current else None, current

    def _ready_name(self, run: str) -> str:
        return f"{self.period}/ready-{run}.json"

    def _reserve_ids(self, fitted: FittedPeriod) -> None:
        assert fitted.period.settings
        current = files.read_current(self.ids_path)
        settings = self.read_saved(self.path(fitted.period.settings))
        if current:
            settings = with_retired(settings, fitted.period.plan, current.content, self.ids_path)
            if settings == current.content:
                return
        if digest_of(current) != fitted.ids_seen or not files.swap(self.ids_path, current, settings):
            raise self._overtaken("Another period gave out ids")

    def _order(self) -> tuple[tuple[str, ...], files.Current | None]:
        path = self.path(ORDER_FILE)
        current = files.read_current(path)
        if current is None:
            return (), None
        return load_versioned(_Order, current.content, _ORDER_VERSION, path, SettingsError).periods, current

    def _note_order(self) -> None:
        """If a rival is faster, this period goes by the time of its file until the next one notes it."""
        known, current = self._order()
        periods = tuple(dict.fromkeys([*self.counted(), self.period]))
        if periods != known:
            files.swap(self.path(ORDER_FILE), current, dump_versioned(_Order(periods), _ORDER_VERSION).encode())

    def _overtaken(self, event: str) -> StorageError:
        return StorageError(
            f'{event} in {self.folder} while "{self.period}" ran, so this run commits nothing. '
            "Run it again, and run one period at a time.",
            option="period",
        )


def _is_same_try(one: Period | None, other: Period) -> bool:
    return one is not None and one.settings == other.settings


def digest_of(ids: files.Current | None) -> str:
    return hashlib.sha256(ids.content if ids else b"").hexdigest()
