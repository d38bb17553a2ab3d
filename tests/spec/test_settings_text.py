"""Settings as an editor may save them again, and what cannot be stored in them."""

import json

import pytest

import beam_features as bf

ROWS = [{"city": "Malmö"}]
SPEC = bf.FeatureSpec().required("city", bf.Vocabulary())


def test_a_byte_order_mark_is_passed_over_by_every_way_in(tmp_path):
    text = "\ufeff" + SPEC.fit(ROWS).to_json()
    (tmp_path / "settings.json").write_text(text, encoding="utf-8")
    loaded = [bf.FittedSpec.from_json(text), bf.FittedSpec.from_json(text.encode())]
    for fitted in [*loaded, bf.FittedSpec.load(tmp_path / "settings.json")]:
        assert fitted.transform(ROWS).to_pydict() == {"city": [0]}


def test_settings_in_another_encoding_are_refused_by_every_way_in(tmp_path):
    content = json.dumps(json.loads(SPEC.fit(ROWS).to_json()), ensure_ascii=False).encode("latin-1")
    (tmp_path / "settings.json").write_bytes(content)
    with pytest.raises(bf.SettingsError, match="is not UTF-8"):
        bf.FittedSpec.load(tmp_path / "settings.json")
    with pytest.raises(bf.SettingsError, match="is not UTF-8"):
        bf.FittedSpec.from_json(content)
    with pytest.raises(bf.SettingsError, match="is not UTF-8"):
        bf.ExtractFeatures(settings=content)


def test_a_folder_of_different_fits_says_so(tmp_path):
    for city in "Lund", "Ystad":
        SPEC.fit([{"city": city}]).save(tmp_path / city / "_feature_settings.json")
    with pytest.raises(bf.SettingsError, match="hold different settings"):
        bf.FittedSpec.load(tmp_path)


@pytest.mark.parametrize("key", [b"\xff", None])
def test_a_default_whose_key_would_be_lost_is_refused(key):
    with pytest.raises(bf.UsageError, match="cannot be stored as text"):
        bf.FeatureSpec().optional("x", bf.NHotWeightedEncoder(), default={key: 1.0}).fit([{"x": {"a": 1}}])


def test_true_is_no_count_of_bad_rows():
    with pytest.raises(bf.UsageError, match="max_bad_rows"):
        bf.ExtractFeatures(SPEC, max_bad_rows=True)
