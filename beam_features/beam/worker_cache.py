"""Settings are decoded once per worker process, however many threads, bundles and steps use them."""

import threading
import uuid
from collections import OrderedDict
from dataclasses import dataclass, field

from beam_features.errors import SettingsError
from beam_features.spec.fitted import FittedSpec
from beam_features.spec.spec import MultiFeatureSpec

_KEPT = 8
_decoded: OrderedDict[tuple[str, str], FittedSpec] = OrderedDict()
_lock = threading.Lock()


@dataclass(frozen=True)
class SettingsDecoder:
    """Turns one extractor's settings text into a FittedSpec."""

    spec: MultiFeatureSpec | None
    naming: dict[str, object]
    """The naming options that the user gave, which the settings must share."""
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def decode(self, text: str, known: FittedSpec | None = None) -> FittedSpec:
        """`known` is the fitted spec that the text was just made from."""
        with _lock:
            key = self.token, text
            if key not in _decoded:
                _decoded[key] = self._checked(known or FittedSpec.from_json(text, self.spec))
                while len(_decoded) > _KEPT:
                    _decoded.popitem(last=False)
            _decoded.move_to_end(key)
            return _decoded[key]

    def _checked(self, fitted: FittedSpec) -> FittedSpec:
        for option, given in self.naming.items():
            if given != (stored := getattr(fitted._naming, option)):
                raise SettingsError(f"{option} is {stored!r} in the settings, but {given!r} was asked for.")
        return fitted
