import importlib
import sys
from types import SimpleNamespace

import pytest

from beam_features.cli.start_up import OWNS_PROCESS, loading_modules


def test_a_module_is_left_out_only_while_the_command_loads_its_own_process(tmp_path, monkeypatch):
    monkeypatch.setattr("beam_features.cli.start_up.gc.freeze", lambda: None)
    monkeypatch.setattr("beam_features.cli.start_up.gc.set_threshold", lambda *_: None)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "a_connector.py").touch()
    with loading_modules(SimpleNamespace(obj=OWNS_PROCESS), ["a_connector"]), pytest.raises(ModuleNotFoundError):
        importlib.import_module("a_connector")
    with loading_modules(SimpleNamespace(obj=None), ["a_connector"]):
        importlib.import_module("a_connector")
    del sys.modules["a_connector"]
