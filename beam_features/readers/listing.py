"""Which of the files that a path covers are input, and why the others are not."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from beam_features import files
from beam_features.batch.passed_over import MOST_NAMED, PassedOver, first_names
from beam_features.engine.periods import ORDER_FILE, SAVED_NAME
from beam_features.files import covering
from beam_features.files.notes import extension_of, is_note
from beam_features.storage import names

HIDDEN = "Hidden or unfinished"
NOT_DATA = "Not data"
OUTPUT = "Written by a job"
REPEATED = "Links to files that are read"
UNFOLLOWED = "Links in a circle, pipes or devices"

_SHARD = re.compile(r"part-\d+-of-\d+\.(tfrecords|rec)(\.\w+)?")


class Listing(list[files.FileInfo]):
    """The files of one path that count, with what is known of the others."""

    def __init__(self, root: str, counted: Iterable[files.FileInfo] = ()) -> None:
        super().__init__(counted)
        self.root = root
        self.passed_over: dict[str, Counter[str]] = defaultdict(Counter)
        """By reason, the bytes under each name."""

    @classmethod
    def of(cls, pattern: str, note_extensions: frozenset[str]) -> "Listing":
        coverage = covering.cover(pattern)
        listing = cls(coverage.root)
        listing.passed_over[HIDDEN].update(coverage.hidden)
        listing.passed_over[UNFOLLOWED].update(dict.fromkeys(coverage.unfollowed, 0))
        # A glob that spells an extension out asks for such files, as `*.json` does.
        unasked = note_extensions - {extension_of(pattern)}
        for name, file in coverage.visible.items():
            if reason := file.path != pattern and _reason(name, coverage, unasked):
                listing.passed_over[reason][name] = file.size
            else:
                listing.append(file)
        return listing


def summed_up(passed_over: Iterable[Mapping[str, Counter[str]]]) -> PassedOver:
    """A sentence for each reason. It names folders and the largest files, which are the likeliest to hold rows."""
    by_reason: dict[str, Counter[str]] = defaultdict(Counter)
    for found in passed_over:
        for reason, sizes in found.items():
            if sizes:
                by_reason[reason].update(sizes)
    sentences = []
    for reason, sizes in by_reason.items():
        ranked = sorted(sizes, key=lambda name: (not name.endswith("/"), -sizes[name], name))
        more = f" and {len(ranked) - MOST_NAMED:,} more" if len(ranked) > MOST_NAMED else ""
        sentences.append(f"{reason}: {first_names(ranked)}{more}")
    return PassedOver(frozenset(sentences))


def _reason(name: str, coverage: covering.Coverage, note_extensions: frozenset[str]) -> str:
    """Why a file is passed over. Empty for a file that counts."""
    last = posixpath.basename(name)
    of_summaries = (posixpath.join(posixpath.dirname(name), mark) for mark in (names.SETTINGS, ORDER_FILE))
    is_period = name.endswith(".json") and all(mark in coverage.hidden for mark in of_summaries)
    if is_period or _SHARD.fullmatch(last) or SAVED_NAME.fullmatch(last):
        return OUTPUT
    return NOT_DATA if is_note(name, note_extensions) else ""
