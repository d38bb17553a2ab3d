/* A deflate encoder for TFRecords of Examples with many small features.
 *
 * A general encoder searches at every byte for something that it has seen before. Here it is known where that
 * will be: each feature's entry either recurs whole, or has a head (its key and lengths) that recurs. So an
 * entry costs one look-up and gives one match, then the bytes of its value if that is new. One Huffman code,
 * taken from a sample, serves the whole block. Any other bytes are still encoded rightly, only not well.
 *
 * This file has no twin: where it is not built, isal compresses every block. */
#include "kernel.h"

enum { WINDOW = 32768, SAMPLE = 65536, SLOT_BITS = 12, LONGEST_CODE = 12 };
enum { END = 256, LETTERS = 286, DISTANCES = 30, SYMBOLS = LETTERS + DISTANCES };

typedef struct {
    uint32_t bits, size;
} Code;

typedef struct {
    uint16_t bits, size, extra_mask, size_with_extra;
} Distance;

typedef struct {
    uint32_t whole[1 << SLOT_BITS], heads[1 << SLOT_BITS]; /* By hash, where an entry, or its head, was last seen. */
    uint32_t counts[SYMBOLS];
    Code codes[SYMBOLS], lengths[130]; /* The latter with their extra bits. */
    Distance distances[512];           /* By `distance_slot`. */
} Model;

typedef struct {
    uint8_t *at;
    uint64_t bits;
    unsigned size;
} Output;

/* Takes up to 56 bits. It may scribble on 8 bytes past the output's end. */
INLINE void put(Output *out, uint64_t bits, unsigned size) {
    out->bits |= bits << out->size;
    out->size += size;
    memcpy(out->at, &out->bits, 8);
    out->at += out->size >> 3;
    out->bits >>= out->size & 56;
    out->size &= 7;
}

/* Deflate's symbols stand for ranges that double every `1 << steps` symbols. Gives the number of extra bits. */
INLINE unsigned extra_bits(uint32_t value, unsigned steps) { return 63 - leading_zeros(value | 1u << steps) - steps; }
INLINE unsigned symbol_of(uint32_t value, unsigned steps) {
    return (extra_bits(value, steps) << steps) + (value >> extra_bits(value, steps));
}

/* From 256 on, all 128 values of a slot share their symbol. */
INLINE uint32_t distance_slot(uint32_t value) { return value < 256 ? value : 256 + (value >> 7); }

static void prepare_matches(Model *model) {
    for (uint32_t value = 0; value < 127; value++) {
        Code code = model->codes[END + 1 + symbol_of(value, 2)];
        unsigned extra = extra_bits(value, 2);
        model->lengths[value + 3] = (Code){code.bits | (value & ((1u << extra) - 1)) << code.size, code.size + extra};
    }
    for (uint32_t value = 0; value < WINDOW; value += value < 256 ? 1 : 128) {
        Code code = model->codes[LETTERS + symbol_of(value, 1)];
        unsigned extra = extra_bits(value, 1);
        model->distances[distance_slot(value)] = (Distance){code.bits, code.size, (1u << extra) - 1, code.size + extra};
    }
}

INLINE void put_match(Model *model, Output *out, int counting, uint32_t length, uint32_t distance) {
    if (counting) {
        model->counts[END + 1 + symbol_of(length - 3, 2)]++, model->counts[LETTERS + symbol_of(distance - 1, 1)]++;
        return;
    }
    Code first = model->lengths[length];
    const Distance *second = &model->distances[distance_slot(distance - 1)];
    uint64_t bits = second->bits | ((distance - 1) & second->extra_mask) << second->size;
    put(out, first.bits | bits << first.size, first.size + second->size_with_extra);
}

/* `readable` bytes may be read. Up to four literals are written without a branch on their number. */
INLINE void put_literals(Model *model, Output *out, int counting, const uint8_t *bytes, size_t count, size_t readable) {
    if (!counting && count <= 4 && readable >= 4) {
        uint64_t bits = 0, sizes = 0, size = 0;
        for (int i = 0; i < 4; i++) {
            bits |= (uint64_t)model->codes[bytes[i]].bits << size;
            size += model->codes[bytes[i]].size;
            sizes |= size << (8 * i + 8);
        }
        size = sizes >> 8 * count & 63;
        put(out, bits & (((uint64_t)1 << size) - 1), (unsigned)size);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (counting) model->counts[bytes[i]]++;
        else put(out, model->codes[bytes[i]].bits, model->codes[bytes[i]].size);
    }
}

INLINE uint64_t mix(uint64_t hash, uint64_t word) { return (hash ^ word) * 0x9e3779b97f4a7c15u; }

/* Writes the `size` bytes at `at`, of which the first `head` are likely to recur. 8 <= head <= size <= 129. */
INLINE void put_piece(Model *model, Output *out, int counting, const uint8_t *data, uint32_t at, uint32_t head,
                      uint32_t size, uint32_t total) {
    const uint8_t *piece = data + at;
    uint64_t first = load64(piece), last = load64(piece + size - 8);
    uint64_t hash = mix(mix(0, first), load64(piece + (head < 10 ? 0 : head - 10)));
    uint32_t *by_head = &model->heads[hash >> (64 - SLOT_BITS)], *by_whole = &model->whole[mix(hash, last) >> (64 - SLOT_BITS)];
    uint32_t whole = -(uint32_t)((at - *by_whole <= WINDOW) & (load64(data + *by_whole + size - 8) == last));
    uint32_t from = (*by_whole & whole) | (*by_head & ~whole), length = (size & whole) | (head & ~whole);
    *by_head = *by_whole = at;
    uint64_t differs = (load64(data + from) ^ first) | (load64(data + from + length - 8) ^ load64(piece + length - 8));
    for (uint32_t i = 8; i + 8 < size; i += 8) {
        uint32_t within = i + 8 < length ? i : 0;
        differs |= load64(data + from + within) ^ load64(piece + within);
    }
    if (differs || at - from - 1 >= WINDOW) length = 0;
    else put_match(model, out, counting, length, at - from);
    put_literals(model, out, counting, piece + length, size - length, total - at - length);
}

INLINE void put_records(Model *model, Output *out, int counting, const uint8_t *data, uint32_t total) {
    uint32_t at = 0;
    memset(model->whole, 0, sizeof model->whole), memset(model->heads, 0, sizeof model->heads);
    while (total - at >= 16 && load64(data + at) <= total - at - 16) {
        uint32_t end = at + 12 + (uint32_t)load64(data + at), start = at + 14;
        while (start < end && start < at + 17 && data[start - 1] > 127) start++; /* Past the length of `features`. */
        if (start <= end) put_piece(model, out, counting, data, at, start - at, start - at, total), at = start;
        while (end - at >= 10) {
            uint32_t size = 2u + data[at + 1], head = 10u + data[at + 3];
            if (size < 10 || size > 129 || size > end - at) break;
            put_piece(model, out, counting, data, at, head < size ? head : size, size, total);
            at += size;
        }
        put_literals(model, out, counting, data + at, end + 4 - at, total - at);
        at = end + 4;
    }
    put_literals(model, out, counting, data + at, total - at, total - at);
}

static uint32_t reversed(uint32_t bits, unsigned size) {
    uint32_t result = 0;
    for (; size--; bits >>= 1) result = result << 1 | (bits & 1);
    return result;
}

static void choose_codes(const uint32_t *counts, int symbols, Code *codes) {
    uint64_t total = 0, floor = 1;
    for (int s = 0; s < symbols; s++) total += counts[s];
    floor += total / ((1 << LONGEST_CODE) - symbols), total += floor * symbols;
    int room = 1 << LONGEST_CODE;
    for (int s = 0; s < symbols; s++) {
        for (codes[s].size = 1; (counts[s] + floor) << codes[s].size < total;) codes[s].size++;
        room -= 1 << (LONGEST_CODE - codes[s].size);
    }
    while (room) {
        int best = 0;
        int64_t most = -1;
        for (int s = 0; s < symbols; s++) {
            int64_t gain = (int64_t)counts[s] << codes[s].size;
            if (gain > most && codes[s].size > 1 && 1 << (LONGEST_CODE - codes[s].size) <= room) best = s, most = gain;
        }
        room -= 1 << (LONGEST_CODE - codes[best].size--);
    }
    for (uint32_t size = 1, next = 0; size <= LONGEST_CODE; size++, next <<= 1)
        for (int s = 0; s < symbols; s++)
            if (codes[s].size == size) codes[s].bits = reversed(next++, size);
}

INLINE size_t put_stream(Model *model, const uint8_t *data, uint32_t total, uint8_t *start) {
    Output out = {start, 0, 0};
    put_records(model, &out, 1, data, total < SAMPLE ? total : SAMPLE);
    choose_codes(model->counts, LETTERS, model->codes);
    choose_codes(model->counts + LETTERS, DISTANCES, model->codes + LETTERS);
    prepare_matches(model);
    put(&out, 4 | (LETTERS - 257) << 3 | (DISTANCES - 1) << 8 | 15 << 13, 17 + 9);
    for (int s = 0; s < 16; s++) put(&out, 4, 3);
    for (int s = 0; s < SYMBOLS; s++) put(&out, reversed(model->codes[s].size, 4), 4);
    put_records(model, &out, 0, data, total);
    put(&out, model->codes[END].bits, model->codes[END].size + 3); /* A full flush is an empty stored block: */
    put(&out, 0, -out.size & 7);                                   /* its header, the rest of the byte, */
    put(&out, 0xffff0000u, 32);                                    /* and its length, plain and inverted. */
    return (size_t)(out.at - start);
}

/* The same code again, for CPUs with cheap shifts. */
#ifdef X86_64
TARGET("bmi2") static size_t put_stream_bmi2(Model *model, const uint8_t *data, uint32_t total, uint8_t *start) {
    return put_stream(model, data, total, start);
}
#define put_stream(...) (cpu.bmi2 ? put_stream_bmi2(__VA_ARGS__) : put_stream(__VA_ARGS__))
#endif

static PyObject *examples(PyObject *self, PyObject *object) {
    Py_buffer data;
    if (PyObject_GetBuffer(object, &data, PyBUF_SIMPLE)) return NULL;
    Model *model = calloc(1, sizeof(Model));
    uint8_t *out = data.len < INT32_MAX ? malloc((size_t)data.len * LONGEST_CODE / 8 + 256) : NULL;
    PyObject *result = NULL;
    if (model && out) {
        size_t size;
        Py_BEGIN_ALLOW_THREADS
        size = put_stream(model, data.buf, (uint32_t)data.len, out);
        Py_END_ALLOW_THREADS
        result = PyBytes_FromStringAndSize((const char *)out, (Py_ssize_t)size);
    } else PyErr_NoMemory();
    free(model), free(out);
    PyBuffer_Release(&data);
    return result;
}

static PyMethodDef methods[] = {{"examples", examples, METH_O}, {NULL}};
KERNEL_MODULE(deflate, methods)
