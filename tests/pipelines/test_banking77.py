"""BANKING77, end to end, against scikit-learn."""

import re
import runpy
from collections import Counter

import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.feature_extraction.text import TfidfVectorizer

import beam_features as bf
from beam_features.cli import main
from tests.conftest import ROOT


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(ROOT / "pipelines/train_banking77.py"))


@pytest.fixture(scope="module")
def frames(shared):
    return [pd.read_csv(shared / f"data/banking77/{part}.csv.gz") for part in ("train", "test")]


@pytest.fixture(scope="module")
def folders(shared, tmp_path_factory):
    train, test = (tmp_path_factory.mktemp("banking77") / part for part in ("train", "test"))
    for folder, more in ((train, []), (test, ["--settings", train])):
        source = shared / f"data/banking77/{folder.name}.csv.gz"
        arguments = ["run", ROOT / "pipelines/banking77.yaml", "--input", source, "--output", folder, *more]
        result = CliRunner().invoke(main, list(map(str, arguments)))
        assert result.exit_code == 0, result.output
    return train, test


def test_padded_batches_hold_every_text_once_and_are_shuffled(script, frames, folders):
    fitted, batches = bf.FittedSpec.load(folders[0]), list(script["padded_batches"](folders[0]))
    words = fitted.inverse("ids", range(max(ids.max() for ids, _ in batches) + 1))
    classes = fitted.inverse("label", range(77))
    read = Counter(
        (classes[label], *(words[number] for number in row if number))
        for ids, labels in batches
        for row, label in zip(ids.tolist(), labels, strict=True)
    )
    assert read == Counter((row.category, *re.findall(r"\w+", row.text.lower())) for row in frames[0].itertuples())
    assert all(ids[:, -1].any() for ids, _ in batches)
    assert len(set(batches[0][1])) > 30


def test_a_linear_model_scores_as_on_scikit_learns_features(script, frames, folders):
    vectorizer = TfidfVectorizer().fit(frames[0].text)
    theirs = script["accuracy"](*((vectorizer.transform(frame.text), frame.category) for frame in frames))
    ours = script["accuracy"](*map(script["tf_idf_and_labels"], folders))
    assert theirs > 0.8
    assert ours == pytest.approx(theirs, abs=0.01)
