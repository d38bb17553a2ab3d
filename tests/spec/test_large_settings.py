import json
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from crc32c import crc32c

import beam_features as bf
from beam_features import plain
from beam_features.plan import long_labels
from beam_features.storage import drafting
from beam_features.storage.manifest import StoredFile
from beam_features.storage.options import SaveOptions
from beam_features.storage.reruns import _is_close
from beam_features.storage.staging import Staging
from beam_features.transformers import target

BITS = [b'"', b", ", b'", "', b"]", b"\\", b"\xff", "é".encode(), b"a", b'"state": {"labels": [']


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(plain, "_LABELS_AT_ONCE", 7)
    monkeypatch.setattr(long_labels, "PIECE_CHARACTERS", 50)
    monkeypatch.setattr(target, "_MOST_IN_DIGITS", 7)


def odd_labels(seed):
    generator = random.Random(seed)
    return sorted({b"<" * (n % 2) + b"".join(generator.choices(BITS, k=n % 4 + 1)) for n in range(80)})


def labels_of(fitted):
    return [state.labels.to_pylist() for state in fitted.plan.learned.states.values()]


@pytest.mark.parametrize("seed", range(8))
def test_labels_that_are_written_and_read_in_pieces_are_plain_json(seed):
    labels = odd_labels(seed)
    spec = (
        bf.FeatureSpec().optional("a", bf.Vocabulary(values=labels)).optional("b", bf.Vocabulary(values=labels[::-1]))
    )
    text = spec.fit([{"a": "x", "b": "x"}]).to_json()
    assert text == json.dumps(json.loads(text)) + "\n"
    _, lists = long_labels.without_long_labels(text, "mark")
    assert [one.to_pylist() for one in lists.values()] == [labels, labels[::-1]]
    for spelled in text, json.dumps(json.loads(text), indent=1), json.dumps(json.loads(text), ensure_ascii=False):
        assert labels_of(bf.FittedSpec.from_json(spelled)) == [labels, labels[::-1]]


def test_settings_that_are_staged_in_pieces_have_their_size_and_checksum(tmp_path):
    fitted = bf.FeatureSpec().optional("a", bf.Vocabulary(values=odd_labels(0))).fit([{"a": "x"}])
    made = drafting.draft([], drafting.DataSetContents(fitted), SaveOptions())
    staged = Staging(str(tmp_path)).write(made.sidecars["_feature_settings.json"])
    content = Path(staged.path).read_bytes()
    assert content.decode() == fitted.to_json()
    assert StoredFile("_feature_settings.json", len(content), crc32c(content)) in made.manifest.files


def test_a_shared_vocabulary_gets_its_long_list_in_every_step():
    words = [f"word{number:03}" for number in range(100)]
    spec = bf.FeatureSpec().optional("a", bf.Vocabulary(shared="s")).optional("b", bf.Vocabulary(shared="s"))
    loaded = bf.FittedSpec.from_json(spec.fit(pa.table({"a": words[:50], "b": words[50:]})).to_json())
    assert loaded.transform([{"a": "word099", "b": "word001"}]).to_pylist() == [{"a": 99, "b": 1}]


@pytest.mark.parametrize("damage", ['"word050" "', '"word050", 7, "', '"word050", , "'])
def test_damage_within_a_long_list_is_refused(damage):
    table = pa.table({"a": [f"word{number:03}" for number in range(100)]})
    text = bf.FeatureSpec().optional("a", bf.Vocabulary()).fit(table).to_json()
    for damaged in text.replace('"word050", "', damage), text[: text.index("word050")]:
        with pytest.raises(bf.SettingsError, match="damaged"):
            bf.FittedSpec.from_json(damaged)


@dataclass(frozen=True)
class Listed:
    labels: list[str]


@dataclass(frozen=True)
class CountsItsLabels(bf.Transformer[Listed]):
    def summarize(self, column) -> bf.transformers.Range:
        return bf.transformers.Range.of(column)

    def finish(self, seen) -> Listed:
        return Listed(["a user's own"] * 100)

    def apply(self, column, state):
        return bf.transformers.Block(column + len(state.labels))


def test_a_users_state_keeps_its_list_of_strings():
    text = bf.FeatureSpec().optional("x", CountsItsLabels()).fit([{"x": 1}]).to_json()
    assert list(bf.FittedSpec.from_json(text).plan.learned.states.values()) == [Listed(["a user's own"] * 100)]


def test_the_packed_means_of_many_keys_come_back_exactly():
    values = np.random.default_rng(0).random((2, 30))
    table = pa.table({"key": [f"k{number}" for number in range(30)], "y": values[0], "z": values[1]})
    text = bf.FeatureSpec().optional("key", bf.TargetEncoder(target=["y", "z"], smooth=0)).fit(table).to_json()
    assert text.count("float64_base64") == 2
    assert list(bf.FittedSpec.from_json(text).transform(table).to_pydict().values()) == values.tolist()
    for damage in "!", "AAAA", "A" * 32:
        with pytest.raises(bf.SettingsError):
            bf.FittedSpec.from_json(text.replace('64": "', f'64": "{damage}'))


def test_packed_means_that_differ_by_rounding_are_of_the_same_rows():
    one, rounded, other = (plain.to_plain(plain.PackedFloats.of(np.array([x]))) for x in (0.3, 0.1 + 0.2, 0.4))
    assert (_is_close(one, rounded), _is_close(one, other)) == (True, False)
