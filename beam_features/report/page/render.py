"""One HTML page that needs no other file and makes no request."""

import base64
import hashlib
import json
from importlib import resources
from string import Template

from beam_features.report.page.content import Page

_SCRIPTS = ("elements.js", "charts.js", "page.js")


def render(page: Page) -> str:
    """Users' text reaches the page only as JSON, and the script shows it only as text."""
    style = _resource("page.css")
    script = "\n".join(map(_resource, _SCRIPTS))
    data = json.dumps(page, default=vars, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    hashes = {"style_hash": _hash(style), "script_hash": _hash(script)}
    return Template(_resource("page.html")).substitute(hashes, style=style, script=script, data=data)


def _resource(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
