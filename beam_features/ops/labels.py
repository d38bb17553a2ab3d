"""The labels of values, in ops, as `kinds/labels.py` and `kinds/label_styles.py` spell them."""

from beam_features.kinds.label_styles import MEANS_FALSE, MEANS_TRUE, WHOLE, ZERO_FRACTION, Respelling, respell_one
from beam_features.kinds.notation import LabelStyle
from beam_features.ops.calendar import DAY, clock_text, date_text
from beam_features.ops.composites import composite
from beam_features.ops.decimals import shortest_text
from beam_features.ops.graph import Value
from beam_features.ops.numbers import floor, is_inf, where
from beam_features.ops.texts import before, digits, join, matches, printed

_WHOLE = WHOLE.decode()
_ZERO_FRACTION = ZERO_FRACTION.decode()


def respelled(label: Value, style: Respelling) -> Value:
    def in_ops(text: Value) -> Value:
        if style in ("1", "1.0"):
            whole = before(before(text, "."), ",")
            is_whole = matches(text, f"{_WHOLE}(?:{_ZERO_FRACTION})?")
            return where(is_whole, whole if style == "1" else join(whole, ".0"), text)
        true = "(?i)true" if style == "truth words" else MEANS_TRUE.decode()
        false = "(?i)false" if style == "truth words" else MEANS_FALSE.decode()
        is_true = matches(text, true)
        return where(is_true | matches(text, false), label_of_truth(is_true, style), text)

    if style == "text":
        return label
    return composite(lambda text: respell_one(text.encode(), style).decode(), in_ops, "text", label)


def label_of_truth(truth: Value, style: Respelling) -> Value:
    return where(truth, respell_one(b"true", style).decode(), respell_one(b"false", style).decode())


def label_of_whole(whole: Value, style: LabelStyle) -> Value:
    label = join(digits(whole), ".0") if style == "1.0" else digits(whole)
    return _with_truths(whole, label, style)


def _with_truths(number: Value, label: Value, style: LabelStyle) -> Value:
    if style.lower() != "true":
        return label
    return where((number == 0) | (number == 1), label_of_truth(number == 1, style), label)


def label_of_float(number: Value, style: LabelStyle) -> Value:
    """What the op `spelled` does."""
    whole = printed(where(number == 0, 0.0, number), 0, scientific=False)
    is_whole = (floor(number) == number) & ~is_inf(number)
    label = where(is_whole, join(whole, ".0") if style == "1.0" else whole, shortest_text(number))
    return _with_truths(number, label, style)


def label_of_time(micros: Value) -> Value:
    return join(date_text(micros // DAY), where(micros % DAY == 0, "", join("T", clock_text(micros))))
