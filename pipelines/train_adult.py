"""Trains a small PyTorch model on the Adult data set, read without TensorFlow.

python pipelines/adult.py adult.data.gz adult.test.gz out/adult
python pipelines/train_adult.py out/adult/train out/adult/test
"""

import argparse

import numpy as np
import torch

import beam_features as bf


def inputs_and_labels(batch):
    """Every feature but the label, side by side. This suits both the flat and the vector layout."""
    labels = batch.pop("label")
    columns = [value.to_dense() if isinstance(value, bf.SparseArray) else value for value in batch.values()]
    return np.column_stack(columns).astype(np.float32), labels


def main(train_folder, test_folder, epochs):
    torch.manual_seed(0)
    torch.set_num_threads(1)  # The model is too small to gain from more.
    train = bf.Dataset.open(train_folder)
    features = train.features
    batches = train.shuffle_blocks(seed=0).shuffle(10_000, seed=0).batch(256).parse().map(inputs_and_labels).to_torch()

    model = torch.nn.Sequential(torch.nn.LazyLinear(32), torch.nn.ReLU(), torch.nn.Linear(32, 2))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    for epoch in range(1, epochs + 1):
        for inputs, labels in batches:
            loss = torch.nn.functional.cross_entropy(model(inputs), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss of the last batch {loss.item():.3f}")

    test = bf.Dataset.open(test_folder)
    with torch.no_grad():
        test_batches = test.batch(4096).parse(features).map(inputs_and_labels).to_torch()
        right = sum(int((model(inputs).argmax(1) == labels).sum()) for inputs, labels in test_batches)
    print(f"test accuracy: {right / len(test):.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train_folder")
    parser.add_argument("test_folder")
    parser.add_argument("--epochs", type=int, default=4)
    main(**vars(parser.parse_args()))
