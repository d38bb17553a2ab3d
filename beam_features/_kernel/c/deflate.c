/* A deflate encoder for TFRecords of Examples with many small features.
 *
 * A general encoder searches at every byte for something that it has seen before. Here it is known where that
 * will be: each feature's entry either recurs whole, or has a head (its key and lengths) that recurs. So an
 * entry costs one look-up and gives one match, then the bytes of its value if that is new. One Huffman code,
 * taken from a sample, serves the whole block. Any other bytes are still encoded rightly, only not well.
 *
 * Entries go through each step a few hundred at a time. The CPU then works on many at once, where one loop
 * would have it wait for each entry's chain of loads.
 *
 * This file has no twin: where it is not built, isal compresses every block. */
#include "kernel.h"

enum { WINDOW = 32768, SAMPLE = 65536, SLOT_BITS = 12, LONGEST_CODE = 12, PIECES = 256 };
enum { END = 256, LETTERS = 286, DISTANCES = 30, SYMBOLS = LETTERS + DISTANCES };

typedef struct {
    uint32_t bits, size;
} Code;

typedef struct {
    uint16_t bits, size, extra_mask, size_with_extra;
} Distance;

/* An entry, or the start of a record: `size` bytes, of which the first `head` are likely to recur.
   8 <= head <= size <= 129. Whatever lies between its match and the next piece is written as literals. */
typedef struct {
    uint32_t at, head, size;
    uint32_t by_head, by_whole; /* First the slots of its two hashes, then the places that those held. */
    uint32_t length, distance;  /* Of its match. The length is 0 if there is none. */
} Piece;

typedef struct {
    uint64_t bits;
    unsigned size;
} Bits;

typedef struct {
    Piece pieces[PIECES + 1]; /* The one after the last has only its `at`. */
    Bits matches[PIECES], literals[PIECES];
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

INLINE uint64_t mix(uint64_t hash, uint64_t word) { return (hash ^ word) * 0x9e3779b97f4a7c15u; }

INLINE void note_piece(Piece *piece, const uint8_t *data, uint32_t at, uint32_t head, uint32_t size) {
    uint64_t hash = mix(mix(0, load64(data + at)), load64(data + at + (head < 10 ? 0 : head - 10)));
    piece->by_head = (uint32_t)(hash >> (64 - SLOT_BITS));
    piece->by_whole = (uint32_t)(mix(hash, load64(data + at + size - 8)) >> (64 - SLOT_BITS));
    piece->at = at;
    piece->head = head;
    piece->size = size;
}

INLINE void look_up(Model *model, Piece *piece) {
    uint32_t *by_head = &model->heads[piece->by_head], *by_whole = &model->whole[piece->by_whole];
    piece->by_head = *by_head;
    piece->by_whole = *by_whole;
    *by_head = *by_whole = piece->at;
}

INLINE void find_match(Piece *piece, const uint8_t *data) {
    const uint8_t *here = data + piece->at;
    uint32_t size = piece->size;
    int ends_alike = load64(data + piece->by_whole + size - 8) == load64(here + size - 8);
    uint32_t whole = 0 - (uint32_t)((piece->at - piece->by_whole <= WINDOW) & ends_alike);
    uint32_t from = (piece->by_whole & whole) | (piece->by_head & ~whole), length = (size & whole) | (piece->head & ~whole);
    const uint8_t *there = data + from;
    uint32_t last = length - 8;
    uint64_t differs = (load64(there) ^ load64(here)) | (load64(there + last / 2) ^ load64(here + last / 2)) |
                       (load64(there + last) ^ load64(here + last));
    for (uint32_t i = 8; size > 24 && i + 8 < size; i += 8) {
        uint32_t within = i < last ? i : 0;
        differs |= load64(there + within) ^ load64(here + within);
    }
    piece->distance = piece->at - from;
    piece->length = differs || piece->distance - 1 >= WINDOW ? 0 : length;
}

INLINE Bits match_bits(const Model *model, const Piece *piece) {
    if (!piece->length) return (Bits){0, 0};
    Code first = model->lengths[piece->length];
    const Distance *second = &model->distances[distance_slot(piece->distance - 1)];
    uint64_t bits = second->bits | ((piece->distance - 1) & second->extra_mask) << second->size;
    return (Bits){first.bits | bits << first.size, first.size + second->size_with_extra};
}

/* Of up to four literals, without a branch on their number. Four bytes must be readable. */
INLINE Bits literal_bits(const Model *model, const uint8_t *bytes, uint32_t count) {
    uint64_t bits = 0;
    uint8_t sizes[5] = {0};
    for (int i = 0; i < 4; i++) {
        bits |= (uint64_t)model->codes[bytes[i]].bits << sizes[i];
        sizes[i + 1] = (uint8_t)(sizes[i] + model->codes[bytes[i]].size);
    }
    return (Bits){bits & (((uint64_t)1 << sizes[count]) - 1), sizes[count]};
}

/* Without an output, symbols are only counted. */
INLINE void put_literals(Model *model, Output *out, const uint8_t *data, uint32_t at, uint32_t stop) {
    for (; at < stop; at++) {
        if (out) put(out, model->codes[data[at]].bits, model->codes[data[at]].size);
        else model->counts[data[at]]++;
    }
}

/* Writes the bytes from `start` to `stop`, in which the first `count` pieces lie. */
INLINE void put_pieces(Model *model, Output *out, const uint8_t *data, int count, uint32_t start, uint32_t stop) {
    Piece *pieces = model->pieces;
    pieces[count].at = stop;
    put_literals(model, out, data, start, pieces[0].at);
    for (int i = 0; i < count; i++) look_up(model, &pieces[i]);
    for (int i = 0; i < count; i++) find_match(&pieces[i], data);
    for (int i = 0; !out && i < count; i++) {
        if (pieces[i].length) {
            model->counts[END + 1 + symbol_of(pieces[i].length - 3, 2)]++;
            model->counts[LETTERS + symbol_of(pieces[i].distance - 1, 1)]++;
        }
        put_literals(model, NULL, data, pieces[i].at + pieces[i].length, pieces[i + 1].at);
    }
    for (int i = 0; out && i < count; i++) {
        uint32_t rest = pieces[i].at + pieces[i].length, left = pieces[i + 1].at - rest;
        model->matches[i] = match_bits(model, &pieces[i]);
        model->literals[i] = literal_bits(model, data + rest, left < 4 ? left : 4); /* A checksum follows each piece. */
    }
    for (int i = 0; out && i < count; i++) {
        Bits match = model->matches[i], literals = model->literals[i];
        uint32_t rest = pieces[i].at + pieces[i].length + 4, next = pieces[i + 1].at;
        put(out, match.bits, match.size);
        put(out, literals.bits, literals.size);
        put_literals(model, out, data, rest, next);
    }
}

INLINE void put_records(Model *model, Output *out, const uint8_t *data, uint32_t total) {
    uint32_t record = 0, written = 0;
    int count = 0;
    memset(model->whole, 0, sizeof model->whole);
    memset(model->heads, 0, sizeof model->heads);
    while (total - record >= 16 && load64(data + record) <= total - record - 16) {
        uint32_t at = record, end = at + 12 + (uint32_t)load64(data + at), size = 14;
        while (at + size < end && size < 17 && data[at + size - 1] > 127) size++; /* Past the length of `features`. */
        for (uint32_t head = size; size >= 10 && size <= 129 && size <= end - at;) {
            if (count == PIECES) {
                put_pieces(model, out, data, count, written, at);
                written = at;
                count = 0;
            }
            note_piece(&model->pieces[count++], data, at, head < size ? head : size, size);
            at += size;
            size = 2u + data[at + 1]; /* At the record's end these bytes are its checksum, and the loop stops. */
            head = 10u + data[at + 3];
        }
        record = end + 4;
    }
    put_pieces(model, out, data, count, written, total);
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
    put_records(model, NULL, data, total < SAMPLE ? total : SAMPLE);
    choose_codes(model->counts, LETTERS, model->codes);
    choose_codes(model->counts + LETTERS, DISTANCES, model->codes + LETTERS);
    prepare_matches(model);
    put(&out, 4 | (LETTERS - 257) << 3 | (DISTANCES - 1) << 8 | 15 << 13, 17 + 9);
    for (int s = 0; s < 16; s++) put(&out, 4, 3);
    for (int s = 0; s < SYMBOLS; s++) put(&out, reversed(model->codes[s].size, 4), 4);
    put_records(model, &out, data, total);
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
