"""Numbers to and from their decimal digits, in ops."""

import math

import numpy as np

from beam_features.ops.calendar import zero_padded
from beam_features.ops.forms import Nullable
from beam_features.ops.graph import Value, constant
from beam_features.ops.numbers import bucketize, clip, is_inf, is_nan, take, where
from beam_features.ops.texts import join, length, matches, parsed_float, parsed_int, printed, rewrite, substring

_ZEROS = np.array(["0" * count for count in range(17)], object)


def whole_in(numeral: Value) -> Nullable:
    """The number in digits with or without a sign. It is missing for any other text, and beyond int64."""
    is_plain = matches(numeral, r"[+-]?0*\d{1,19}")
    figures = where(is_plain, rewrite(numeral, "^[+-]?0*", ""), "")
    is_negative = matches(numeral, "-.*")
    tens = parsed_int(join("0", rewrite(figures, ".$", "")))
    last = parsed_int(join("0", rewrite(figures, ".*(.)", r"\1")))
    most_tens, most_last = divmod(2**63 - 1, 10)
    fits = is_plain & ((tens < most_tens) | ((tens == most_tens) & (last - is_negative <= most_last)))
    return Nullable(where(is_negative, -tens * 10 - last, tens * 10 + last), ~fits)


def shortest_text(number: Value) -> Value:
    """As `repr`."""
    size = where(is_nan(number) | is_inf(number), 1.0, abs(number))
    scientific = _fewest_digits(size)
    figures = rewrite(scientific, r"\.|e.*", "")
    exponent = parsed_int(rewrite(scientific, ".*e", ""))
    count = length(figures)
    whole = clip(exponent + 1, 0, count)
    fraction = substring(figures, whole, count)
    plain = join(
        where(whole == 0, "0", substring(figures, constant(0), whole)),
        take(_ZEROS, clip(exponent + 1 - count, 0, 16)),
        ".",
        take(_ZEROS, clip(-exponent - 1, 0, 16)),
        where(fraction == "", "0", fraction),
    )
    with_exponent = join(rewrite(scientific, "e.*", ""), where(exponent < 0, "e-", "e+"), zero_padded(abs(exponent), 2))
    text = where(is_inf(number), "inf", where((exponent < -4) | (exponent >= 16), with_exponent, plain))
    return join(rewrite(printed(number, 0, scientific=True), "[^-].*", ""), text)


def _fewest_digits(size: Value) -> Value:
    """The scientific form with the fewest digits that is read back as the same float."""
    best = printed(size, 16, scientific=True)
    for decimals in range(15, -1, -1):
        text = printed(size, decimals, scientific=True)
        best = where(parsed_float(text) == size, text, best)
    # Floats lie twice as close below a power of two, so there the nearest digits may not be the ones that work.
    powers = [math.ldexp(1, exponent) for exponent in range(-1022, 1024)]
    texts = np.array([np.format_float_scientific(power, trim="-") for power in powers], object)
    at = bucketize(size, powers) - 1
    return where(take(powers, at) == size, take(texts, at), best)
