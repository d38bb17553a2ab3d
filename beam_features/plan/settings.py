"""The settings file: finding it, and its text. Reading it imports and evaluates nothing."""

import hashlib
import re
import uuid
from dataclasses import dataclass

from beam_features import files
from beam_features.errors import SettingsError
from beam_features.files import shared_sidecars
from beam_features.plain import LongDocument, load_versioned
from beam_features.plan.long_labels import with_long_labels, without_long_labels
from beam_features.plan.plan import Plan
from beam_features.plan.stored import VERSION, StoredPlan, stored_form, with_shared_labels
from beam_features.plan.version_1 import upgrade_settings

FILE_NAME = "_feature_settings.json"
"""Also spelled in storage/names.py, so that reading a data set need not load the transformers."""

_OURS = re.compile(r'[\ufeff\s]*\{\s*"')
_FEATRANS = re.compile(r"[\ufeff\s]*\[\s*(?:\{\s*\"|\]\s*$)")


def dump_settings(plan: Plan) -> LongDocument:
    return LongDocument(stored_form(plan, is_fitted=True), VERSION)


def parse_settings(text: str | bytes, where: str) -> StoredPlan:
    return with_shared_labels(load_versioned(StoredPlan, text, VERSION, where, SettingsError, upgrade_settings))


def parse_for_loading(text: str, where: str) -> StoredPlan:
    """As `parse_settings`, but long lists of labels are Arrow arrays already."""
    rest, lists = without_long_labels(text, mark=uuid.uuid4().hex)
    stored = load_versioned(StoredPlan, rest, VERSION, where, SettingsError, upgrade_settings)
    whole = with_long_labels(stored, lists)
    return parse_settings(text, where) if whole is None else with_shared_labels(whole)


def is_featrans(text: str) -> bool:
    return bool(_FEATRANS.match(text))


def is_settings_text(text: str) -> bool:
    """As against the path of a settings file."""
    return bool(_OURS.match(text)) or is_featrans(text)


def read_settings(path: files.PathLike) -> str:
    """The text of a settings file, given its path or its data set folder's."""
    path = files.absolute(path)
    if found := shared_sidecars.locate(path.removesuffix(f"/{FILE_NAME}"), FILE_NAME):
        paths = {found}
    elif files.stat(path):
        paths = {path}
    else:  # The splits of one run hold the same settings, and so do the windows of one stream.
        places = (name.removesuffix(shared_sidecars.SUFFIX).split("/") for name in files.walk(path))
        folders = [files.join(path, place[0]) for place in places if place[1:] == [FILE_NAME]]
        paths = set(filter(None, (shared_sidecars.locate(folder, FILE_NAME) for folder in folders)))
    contents = set(map(shared_sidecars.read, paths))
    if len(contents) > 1:
        raise SettingsError(f"The folders in {path} hold different settings. Give the path of one of them.", file=path)
    if not contents:
        raise SettingsError(f"{path} is neither a settings file nor a folder that holds {FILE_NAME}.", file=path)
    return as_text(contents.pop(), path)


def as_text(settings: str | bytes, where: str) -> str:
    """Without a byte order mark. A label that was decoded leniently would lose its id in silence."""
    try:
        return settings.decode("utf-8-sig") if isinstance(settings, bytes) else settings.removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise SettingsError(f"{where} is not UTF-8. If it holds settings, save it as UTF-8.") from None


@dataclass(frozen=True)
class SettingsFile:
    """Stands for settings that are too large to travel with a job."""

    path: str
    sha256: str

    @classmethod
    def of(cls, path: str, text: str) -> "SettingsFile":
        return cls(path, hashlib.sha256(text.encode()).hexdigest())


def text_of(settings: str | SettingsFile) -> str:
    if isinstance(settings, str):
        return settings
    text = read_settings(settings.path)
    if SettingsFile.of(settings.path, text) != settings:
        message = f"{settings.path} has changed since the job was started. Give it settings that stay as they are."
        raise SettingsError(message, file=settings.path)
    return text
