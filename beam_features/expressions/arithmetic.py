"""Numbers. A BIGINT that overflows fails its row; a DOUBLE that is undefined is null."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_features.expressions.arrays import (
    CallFacts,
    Kernel,
    KernelMaker,
    Outcome,
    any_null,
    array_of,
    arrow,
    failing,
    from_arrow,
    never_failing,
    numbers,
    without,
    without_nan,
)
from beam_features.expressions.signatures import OF_A_DOUBLE, OF_AN_ANGLE
from beam_features.expressions.sql_types import BIGINT, DATE, DOUBLE
from beam_features.kinds.calendar import DAY, OUTSIDE, outside_years
from beam_features.offsets import Indices, Mask, Numbers

_LEAST = -(2**63)
_INT64 = pa.int64()
_FLOAT64 = pa.float64()
_TOO_LARGE = " does not fit in a BIGINT"
_DIVIDE = arrow("divide")
_MOST_DIGITS = 18


def _of_doubles(name: str, _: CallFacts | None = None) -> Kernel:
    function = arrow(name)
    return lambda *arrays: (without_nan(function(*arrays)), ())


def _by_numpy(function: Callable[..., Numbers]) -> Kernel:
    def kernel(*arrays: pa.Array) -> Outcome:
        with np.errstate(all="ignore"):
            values = function(*(numbers(array, np.float64) for array in arrays))
        return without_nan(array_of(values, _FLOAT64, any_null(*arrays))), ()

    return kernel


def _product_overflows(a: Indices, b: Indices, product: Indices) -> Mask:
    """A product that wrapped is at least 2**64 away from the true one, which a double gives to within far less."""
    wrapped: Mask = np.abs(a.astype(np.float64) * b - product) > 2.0**63
    return wrapped


_OVERFLOWS: dict[str, tuple[str, Callable[..., Any]]] = {
    "add": ("{} + {}", lambda a, b, total: (a ^ total) & (b ^ total) < 0),
    "subtract": ("{} - {}", lambda a, b, difference: (a ^ b) & (a ^ difference) < 0),
    "multiply": ("{} * {}", _product_overflows),
    "negate": ("-({})", lambda a, _: a == _LEAST),
    "abs": ("abs({})", lambda a, _: a == _LEAST),
}


def _operator(name: str, call: CallFacts) -> Kernel:
    if DATE in call.types:
        return partial(_with_days, name)
    if call.types[0] == DOUBLE:
        return _of_doubles(name)
    checked = arrow(f"{name}_checked")
    wrapping = arrow(name)
    written, overflows = _OVERFLOWS[name]

    def kernel(*arrays: pa.Array) -> Outcome:
        try:
            return checked(*arrays), ()
        except pa.ArrowInvalid:
            result = wrapping(*arrays)
            return failing(result, overflows(*map(numbers, arrays), numbers(result)), written + _TOO_LARGE, *arrays)

    return kernel


def _with_days(name: str, first: pa.Array, second: pa.Array) -> Outcome:
    days = _days(first) + _days(second) if name == "add" else _days(first) - _days(second)
    missing = any_null(first, second)
    if first.type == second.type:
        return array_of(days, _INT64, missing), ()
    dates = array_of(days.astype(np.int32), pa.date32(), missing)
    written, _ = _OVERFLOWS[name]
    return failing(dates, outside_years(days * DAY), f"{written} {OUTSIDE}", first, second)


def _days(array: pa.Array) -> Indices:
    days: Indices = numbers(array).clip(-(10**7), 10**7) if array.type == _INT64 else numbers(array, np.int32)
    return days.astype(np.int64)


def _nonzero(divisors: pa.Array, dtype: type[np.generic]) -> pa.Array:
    zero = numbers(divisors, dtype) == 0
    return without(divisors, zero) if zero.any() else divisors


def _divide(dividends: pa.Array, divisors: pa.Array) -> Outcome:
    return without_nan(_DIVIDE(dividends, _nonzero(divisors, np.float64))), ()


def _divide_whole(dividends: pa.Array, divisors: pa.Array) -> Outcome:
    quotients = _DIVIDE(dividends, _nonzero(divisors, np.int64))
    overflows = (numbers(dividends) == _LEAST) & (numbers(divisors) == -1)
    return failing(quotients, overflows, "{} // {}" + _TOO_LARGE, dividends, divisors)


def _remainder_whole(dividends: pa.Array, divisors: pa.Array) -> Outcome:
    divisors = _nonzero(divisors, np.int64)
    with np.errstate(all="ignore"):
        remainders = np.fmod(numbers(dividends), numbers(divisors))
    return array_of(remainders, _INT64, any_null(dividends, divisors)), ()


def half_away(values: NDArray[np.float64]) -> Numbers:
    """Rounded to whole numbers, and halves away from zero."""
    rounded: Numbers = np.trunc(values + np.copysign(np.nextafter(0.5, 0), values))
    return rounded


def _round(call: CallFacts) -> Kernel:
    [digits] = call.literals
    if call.types[0] == BIGINT:
        return never_failing(lambda values: values) if digits >= 0 else partial(_round_whole, -digits)
    scale = float(f"1e{abs(digits)}")

    def rounded(values: Numbers) -> Numbers:
        result = half_away(values * scale) / scale if digits >= 0 else half_away(values / scale) * scale
        return np.where(np.isfinite(result), result, values if digits >= 0 else np.where(np.isinf(values), values, 0.0))

    return _by_numpy(rounded)


def _round_whole(zeros: int, array: pa.Array) -> Outcome:
    values = numbers(array)
    if zeros > _MOST_DIGITS:
        rounded = np.zeros_like(values)
        wrapped = (np.abs(values.clip(_LEAST + 1)) >= 5 * 10**_MOST_DIGITS) & (zeros == _MOST_DIGITS + 1)
    else:
        unit = 10**zeros
        rest = np.fmod(values, unit)
        rounded = values - rest + np.sign(rest) * unit * (np.abs(rest) >= unit // 2)
        wrapped = (rounded != 0) & ((rounded < 0) != (values < 0))
    return failing(array_of(rounded, _INT64, any_null(array)), wrapped, "{}, once rounded," + _TOO_LARGE, array)


KERNELS: dict[str, KernelMaker] = {
    **{name: partial(_operator, name) for name in _OVERFLOWS},
    **{name: partial(_of_doubles, name) for name in (*OF_A_DOUBLE, *OF_AN_ANGLE, "atan2")},
    "pow": partial(_of_doubles, "power"),
    "cbrt": lambda _: _by_numpy(np.cbrt),
    "divide": lambda _: _divide,
    "int_divide": lambda call: _divide_whole if call.types[0] == BIGINT else _divide,
    "modulo": lambda call: _remainder_whole if call.types[0] == BIGINT else _by_numpy(np.fmod),
    "sign": lambda _: never_failing(lambda values: pc.sign(values).cast(_INT64)),
    "trunc": lambda call: (
        never_failing(lambda values: values) if call.types[0] == BIGINT else from_arrow("trunc")(call)
    ),
    "round": _round,
}
