"""The hashes that TensorFlow has no single op for, from its ops on unsigned numbers."""

from collections.abc import Callable

import tensorflow as tf
from tensorflow import bitwise

from beam_features.transformers.hash_ids import CROSS_FACTOR, CROSS_SEED


def cross_buckets(texts: tf.RaggedTensor, count: int) -> tf.Tensor:
    factor = tf.constant(CROSS_FACTOR, tf.uint64)

    def fold(words: tf.Tensor) -> tf.Tensor:
        scaled = words * factor
        return scaled ^ bitwise.right_shift(scaled, 47)

    def step(crossed: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        return fold(fold(crossed ^ factor ^ fold(words) * factor))

    # `tf.fingerprint` needs at least one text.
    hashes = tf.bitcast(tf.fingerprint(tf.concat([texts.flat_values, [""]], 0)), tf.uint64)[:-1]
    seeds = tf.fill([texts.nrows()], tf.constant(CROSS_SEED, tf.uint64))
    crossed = _folded(step, seeds, hashes, texts.row_starts(), texts.row_lengths())
    return tf.bitcast(tf.math.floormod(crossed, tf.constant(count, tf.uint64)), tf.int64)


def scala_hashes(texts: tf.Tensor) -> tf.Tensor:
    """MurmurHash3 over pairs of UTF-16 units."""
    encoded = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-16-BE", "strict")
    units = tf.cast(tf.strings.length(encoded), tf.int64) // 2
    pairs = units // 2
    # Each text's last word holds its odd unit, or nothing.
    tails = tf.strings.substr(encoded + "\0\0", pairs * 4, tf.fill(tf.shape(pairs), tf.constant(2, tf.int64)))
    whole = tf.strings.substr(encoded + "\0", tf.zeros_like(pairs), pairs * 4)
    data = tf.strings.reduce_join(tf.strings.join([whole, "\0\0", tails]))
    words = tf.bitcast(tf.io.decode_raw(data, tf.int32, little_endian=False), tf.uint32)
    starts = tf.cumsum(pairs + 1, exclusive=True)

    def step(hashes: tf.Tensor, word: tf.Tensor) -> tf.Tensor:
        return _rotated(hashes ^ _scrambled(word), 13) * 5 + 0xE6546B64

    hashes = _folded(step, tf.fill(tf.shape(texts), tf.constant(0xF7CA7FD2, tf.uint32)), words, starts, pairs)
    hashes ^= _scrambled(tf.gather(words, starts + pairs)) ^ tf.cast(units, tf.uint32)
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1):
        hashes = (hashes ^ bitwise.right_shift(hashes, shift)) * factor
    return tf.cast(tf.bitcast(hashes, tf.int32), tf.int64)


def _rotated(words: tf.Tensor, by: int) -> tf.Tensor:
    return bitwise.left_shift(words, by) | bitwise.right_shift(words, 32 - by)


def _scrambled(words: tf.Tensor) -> tf.Tensor:
    return _rotated(words * 0xCC9E2D51, 15) * 0x1B873593


def _folded(
    step: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    seeds: tf.Tensor,
    words: tf.Tensor,
    starts: tf.Tensor,
    counts: tf.Tensor,
) -> tf.Tensor:
    """Each row's words, one after the other, for all rows at once."""

    def advance(at: tf.Tensor, hashes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        has_word = at < counts
        stepped = step(hashes, tf.gather(words, tf.where(has_word, starts + at, 0)))
        return at + 1, tf.ensure_shape(tf.where(has_word, stepped, hashes), seeds.shape)

    longest = tf.reduce_max(counts)
    return tf.while_loop(lambda at, _: at < longest, advance, (tf.constant(0, tf.int64), seeds))[1]
