"""`PERIOD.json`, which lists all that was saved of one period. The period counts from the moment that it is there."""

import re
from dataclasses import dataclass
from typing import Any

from beam_features.engine.periods import SAVED_NAME
from beam_features.errors import SettingsError
from beam_features.plain import dump_versioned, from_plain, load_versioned, to_plain
from beam_features.plan.stored import StoredPlan
from beam_features.plan.version_1 import upgrade_fields

VERSION = 2
"""Version 1 lists the transformers as its settings did, and knows each summary by its transformer's position."""

PERIOD_NAME = r"[^\W_][\w.+-]*"
SAVED_FILE = re.compile(f"{PERIOD_NAME}/{SAVED_NAME.pattern}")


@dataclass(frozen=True)
class Period:
    plan: StoredPlan
    """Without any state."""
    rows: int
    missing: tuple[int, ...]
    """For each transformer."""
    partitions: int
    parts: dict[str, str]
    """The file of each partition that holds anything."""
    settings: str | None = None
    """The file of the period's fit, whose name also tells its tries apart. Version 1 has none."""
    columns: str | None = None
    """The file that describes its raw columns. Version 1 has none."""
    leftovers: tuple[str, ...] = ()
    """The files of the earlier tries. This one replaces those tries, and no later one."""

    def __post_init__(self) -> None:
        for name in (*self.files, *self.leftovers):
            if not SAVED_FILE.fullmatch(name):
                raise ValueError(f"{name!r} is not a name inside the folder.")

    @property
    def files(self) -> list[str]:
        return [*self.parts.values(), *filter(None, [self.settings, self.columns])]

    def encode(self) -> bytes:
        return dump_versioned(self, VERSION).encode()

    @classmethod
    def parse(cls, content: bytes, path: str) -> "Period":
        return load_versioned(cls, content, VERSION, path, SettingsError, _upgrade)


def _upgrade(plain: dict[str, Any]) -> Period:
    plan = upgrade_fields(plain.pop("transformers", None))
    period: Period = from_plain(Period, plain | {"plan": to_plain(plan)})
    return period
