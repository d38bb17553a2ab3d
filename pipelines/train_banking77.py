"""Runs `banking77.yaml`, reads its id sequences back in padded batches, and trains a linear model on its TF-IDF.

python pipelines/train_banking77.py train.csv test.csv out/banking77
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import SGDClassifier

import beam_features as bf


def extract(*options):
    job = Path(__file__).with_name("banking77.yaml")
    subprocess.run([sys.executable, "-m", "beam_features.cli", "run", job, *options], check=True)


def padded_batches(folder):
    """What a sequence model trains on: ids of the shape (64, the batch's longest text), padded with 0, and labels."""
    data = bf.Dataset.open(folder)
    return data.shuffle(20_000, seed=0).parse((data.features["ids"], data.features["label"])).padded_batch(64)


def tf_idf_and_labels(folder):
    data = bf.Dataset.open(folder)
    (batch,) = data.batch(len(data)).parse()
    indices, values, shape = batch["tfidf"]
    return csr_array((values, indices.T.astype(np.int32)), shape), batch["label"]


def accuracy(train, test):
    return SGDClassifier(max_iter=5, tol=None, random_state=0).fit(*train).score(*test)


def main(train_csv, test_csv, folder):
    train, test = f"{folder}/train", f"{folder}/test"
    extract("--input", train_csv, "--output", train)
    extract("--input", test_csv, "--output", test, "--settings", train)

    ids, labels = next(iter(padded_batches(train)))
    fitted = bf.FittedSpec.load(train)
    print(f"a batch of {ids.shape}: {fitted.inverse('ids', ids[0][:12])} is {fitted.inverse('label', labels[0])}")
    print(f"test accuracy: {accuracy(tf_idf_and_labels(train), tf_idf_and_labels(test)):.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for argument in ("train_csv", "test_csv", "folder"):
        parser.add_argument(argument)
    main(**vars(parser.parse_args()))
