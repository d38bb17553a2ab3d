"""Checks that the lengths of the inner lists suit the values of a list of lists."""

from collections.abc import Callable

import numpy as np

from beam_features.errors import FormatError
from beam_features.offsets import Indices, offsets_of, owners
from beam_features.parsing.features import ListOfListsFeature


def check_lengths(
    feature: ListOfListsFeature, offsets: Indices, lengths: Indices, lists: Indices, describe: Callable[[int], str]
) -> None:
    """`offsets` cut the values into rows, and `lists` cut the lengths into rows."""
    wrong = np.diff(offsets_of(lengths)[lists]) != np.diff(offsets)
    wrong[owners(lists)[(lengths < 0) | (lengths > offsets[-1])]] = True
    if wrong.any():
        problem = f'the lengths in "{feature.lengths_key}" do not add up to the number of values in "{feature.key}".'
        raise FormatError(f"{describe(int(wrong.argmax()))}: {problem}")
