import numpy as np
import pyarrow as pa
import pytest

import beam_features as bf
from beam_features.beam import runner, settings, slicing, spilling
from beam_features.beam.coding import packed_chunks
from tests.running import save


@pytest.mark.parametrize("size", [0, 10, 3000, 100_000])
def test_a_value_comes_back_from_slices_of_bounded_size(size, monkeypatch):
    monkeypatch.setattr(slicing, "SLICE_BYTES", 1000)
    matrix = np.arange(2.0 * size).reshape(size, 2).T
    labels = pa.array(map(str, range(size)), pa.string())
    slices = {key: [piece] for key, piece in slicing.sliced("a", packed_chunks((matrix, labels)), None)}
    assert max(len(piece) for (piece,) in slices.values()) < 2100
    back = slicing.fetched("a", slices)
    assert np.array_equal(back[0], matrix) and back[1].equals(labels)


def test_a_fit_whose_states_all_travel_in_slices_gives_what_one_in_memory_does(monkeypatch, tmp_path):
    monkeypatch.setattr(slicing, "SLICE_BYTES", 500)
    monkeypatch.setattr(spilling, "_SMALL_BYTES", 400)
    monkeypatch.setattr(runner, "_MOST_UNSLICED", 0)
    monkeypatch.setattr(settings.Shared, "acquire", lambda _, load, tag: load())  # As if each step ran elsewhere.
    table = pa.table({"c": [f"t{number % 700}" for number in range(1000)]})
    spec = bf.FeatureSpec().optional("c", bf.Vocabulary())
    save([table], spec, tmp_path)
    assert (tmp_path / "_feature_settings.json").read_text() == spec.fit(table).to_json()
