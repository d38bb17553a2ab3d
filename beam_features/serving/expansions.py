"""Ops that a target may lack, written in others. The results agree to the last digits of a float64."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from beam_features import ops
from beam_features.kinds import LABEL, Notation
from beam_features.ops import Items, Value
from beam_features.ops.graph import make
from beam_features.ops.numbers import checked, of_floats
from beam_features.ops.texts import code_points, lookup, matches, rewrite
from beam_features.serving.notations import tidied

_atan = of_floats("atan")
_atan2 = of_floats("atan2")


def _log1p(x: Value) -> Value:
    """The error of the rounded sum cancels in the quotient."""
    rounded = x + 1
    corrected = ops.log(rounded) * (x / ops.where(rounded == 1, 1.0, rounded - 1))
    return ops.where((rounded == 1) | (x == math.inf), x, corrected)


def _expm1(x: Value) -> Value:
    grown = ops.exp(x)
    is_small = (abs(x) < 1) & (grown != 1)
    correction = ops.where(is_small, x / ops.where(is_small, ops.log(grown), 1.0), 1.0)
    return ops.where(grown == 1, x, (grown - 1) * correction)


def _logarithm(powers: list[float], least: int, base: int) -> Callable[[Value], Value]:
    """Exact for the powers of its base, which `floor` would show."""

    def logarithm(x: Value) -> Value:
        at = ops.clip(ops.bucketize(x, powers) - 1, 0, len(powers) - 1)
        at = ops.where((x < 1) & (ops.take(powers, at) < x), at + 1, at)  # So that nothing cancels just below 1.
        return ops.log(x / ops.take(powers, at)) / math.log(base) + (at + least)

    return logarithm


def _cbrt(x: Value) -> Value:
    near = ops.power(abs(x), 1 / 3)
    is_plain = (near > 0) & (near < math.inf)
    root = ops.where(is_plain, near + (abs(x) / ops.where(is_plain, near * near, 1.0) - near) / 3, near)
    whole = ops.rint(root)
    return ops.where(whole * whole * whole == abs(x), whole, root) * ops.where(x < 0, -1.0, 1.0)


def _atan_in_64_bits(x: Value) -> Value:
    """From the angle in 32 bits, the rest is so small that it equals its tangent."""
    tangent = ops.clip(x, -1e30, 1e30)
    near = make("atan_in_32_bits", "float", tangent)
    return near + (tangent * ops.cos(near) - ops.sin(near)) / (ops.cos(near) + tangent * ops.sin(near))


def _is_negative(x: Value) -> Value:
    return (x < 0) | (make("divide", "float", ops.constant(1.0), x) < 0)


def _angle(y: Value, x: Value) -> Value:
    slope = ops.where(y == 0, 0.0, ops.where(abs(y) == abs(x), 1.0, abs(y) / abs(x)))
    angle = ops.where(_is_negative(x), math.pi - _atan(slope), _atan(slope))
    return ops.where(ops.is_nan(x), x, ops.where(_is_negative(y), -angle, angle))


def _sinh(x: Value) -> Value:
    root = ops.exp(abs(x) / 2)
    size = ops.where(abs(x) > 20, root / 2 * root, (ops.expm1(abs(x)) - ops.expm1(-abs(x))) / 2)
    return ops.where(x < 0, -size, size)


def _cosh(x: Value) -> Value:
    root = ops.exp(abs(x) / 2)
    return ops.where(abs(x) > 20, root / 2 * root, (ops.exp(x) + ops.exp(-x)) / 2)


def _bucketize(x: Value, edges: np.ndarray) -> Value:
    """A binary search, unrolled."""
    steps = len(edges).bit_length()
    padded = np.pad(edges, (0, 2**steps - len(edges)), "edge")
    passed = ops.constant(0)
    for step in (2**bit for bit in reversed(range(steps))):
        passed = ops.where(ops.take(padded, passed + (step - 1)) <= x, passed + step, passed)
    return ops.where(passed > len(edges), len(edges), passed)


def _unpadded(text: Value) -> Value:
    stripped = make("without_spaces", "text", text)
    return checked(stripped, matches(stripped, r"(?s)\t.*|.*\t"), "a text is padded with a tab")


def text_precedes(first: Value, second: Value, *, or_equal: bool) -> Value:
    points = code_points(first)
    others = code_points(second)
    beside = ops.item_at(others, others, ops.position(points), -1)
    differing = ops.kept(Items(points, points < beside), points != beside)
    is_start = ops.count(points) < ops.count(others) + int(or_equal)
    return ops.where(ops.count(differing.along) == 0, is_start, ops.item_at(differing.along, differing.values, 0))


def lookup_of_numbers(value: Value) -> Value | None:
    """Looks a number up in place of its label, for a target that cannot spell it. None if the text is no such label."""
    [text] = value.inputs
    table, first, unseen, _ = value.facts
    if text.op == "where":
        condition, then, otherwise = text.inputs
        if then.op == "constant" and otherwise.op == "spelled":
            return ops.where(condition, *(lookup(side, table, first, unseen) for side in (then, otherwise)))
    if text.op != "spelled":
        return None
    notation = Notation(labels=text.facts[0])
    ids = {}
    for at, label in enumerate(table.labels.to_pylist()):
        with suppress(ValueError):
            number = float({b"true": 1, b"false": 0}.get(label.lower(), label))
            if LABEL.one(number, notation) == label:
                ids[number] = first + at
    numbers = sorted(ids) or [math.nan]
    place = ops.bucketize(text.inputs[0], numbers) - 1
    found = ops.take([ids.get(number, unseen) for number in numbers], place)
    return ops.where(ops.take(numbers, place) == text.inputs[0], found, unseen)


EXPANSIONS: dict[str, Callable[..., Value]] = {
    "log1p": _log1p,
    "expm1": _expm1,
    "log2": _logarithm([math.ldexp(1, power) for power in range(-1022, 1024)], -1022, 2),
    "log10": _logarithm([float(f"1e{power}") for power in range(-307, 309)], -307, 10),
    "cbrt": _cbrt,
    "tan": lambda x: ops.sin(x) / ops.cos(x),
    "atan": _atan_in_64_bits,
    "atan2": _angle,
    "asin": lambda x: _atan2(x, ops.sqrt((1 - x) * (1 + x))),
    "acos": lambda x: _atan2(ops.sqrt((1 - x) * (1 + x)), x),
    "sinh": _sinh,
    "cosh": _cosh,
    "bucketize": _bucketize,
    "unpadded": _unpadded,
    "tidied_numeral": tidied,
    "replaced": lambda text, mark, by: rewrite(text, f"[{mark}]", by),
}
"""Each takes the op's inputs, then its facts."""
