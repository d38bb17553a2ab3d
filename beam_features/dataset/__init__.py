"""The training-side reader. `Dataset` chains steps, and each step has a file of its own."""

from beam_features.dataset.dataset import Dataset

__all__ = ["Dataset"]
