"""The files that a job's paths cover, but that it does not read."""

from collections.abc import Sequence
from dataclasses import dataclass

from beam_features.quoting import printable

MOST_NAMED = 5


@dataclass(frozen=True)
class PassedOver:
    """What one part of the input passed over. The parts' findings merge in any order."""

    listed: frozenset[str] = frozenset()
    """Sentences on the files that do not count as input."""
    skipped_files: int = 0
    """How many `where` rules out by their folders."""
    skipped_folders: tuple[str, ...] = ()
    """The first of those folders: one more than are named."""

    def merge(self, other: "PassedOver") -> "PassedOver":
        folders = sorted({*self.skipped_folders, *other.skipped_folders})[: MOST_NAMED + 1]
        return PassedOver(self.listed | other.listed, self.skipped_files + other.skipped_files, tuple(folders))

    @property
    def sentences(self) -> tuple[str, ...]:
        if not self.skipped_files:
            return tuple(sorted(self.listed))
        count = "1 file" if self.skipped_files == 1 else f"{self.skipped_files:,} files"
        others = " and others" if len(self.skipped_folders) > MOST_NAMED else ""
        skipped = f"Ruled out by where, with rows not counted: {count} in {first_names(self.skipped_folders)}{others}"
        return (*sorted(self.listed), skipped)


def first_names(names: Sequence[str]) -> str:
    return ", ".join(map(printable, names[:MOST_NAMED]))
