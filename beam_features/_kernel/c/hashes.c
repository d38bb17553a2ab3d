/* The MurmurHash3 variants that we and Featran hash strings with. */
#include "kernel.h"

static inline uint32_t rotate32(uint32_t word, int by) { return word << by | word >> (32 - by); }
static inline uint64_t rotate64(uint64_t word, int by) { return word << by | word >> (64 - by); }

static inline uint64_t avalanche(uint64_t h) {
    h = (h ^ h >> 33) * 0xff51afd7ed558ccdu;
    h = (h ^ h >> 33) * 0xc4ceb9fe1a85ec53u;
    return h ^ h >> 33;
}

static const uint64_t C1 = 0x87c37b91114253d5u, C2 = 0x4cf5ad432745937fu;

/* `low` and `high` are the bytes after the last whole block. */
static inline void finish128(uint64_t a, uint64_t b, uint64_t low, uint64_t high, size_t size, uint64_t halves[2]) {
    a ^= rotate64(low * C1, 31) * C2 ^ size;
    b ^= rotate64(high * C2, 33) * C1 ^ size;
    a += b, b += a;
    a = avalanche(a), b = avalanche(b);
    halves[0] = a + b, halves[1] = a + 2 * b;
}

/* The x64 128-bit hash. Algebird reads the bytes after the last whole block as signed. */
static inline void murmur128(const uint8_t *bytes, size_t size, uint64_t seed, int signed_tail, uint64_t halves[2]) {
    uint64_t a = seed, b = seed, tail[2] = {0, 0};
    size_t left = size;
    for (; left >= 16; bytes += 16, left -= 16) {
        a = (rotate64(a ^ rotate64(load64(bytes) * C1, 31) * C2, 27) + b) * 5 + 0x52dce729;
        b = (rotate64(b ^ rotate64(load64(bytes + 8) * C2, 33) * C1, 31) + a) * 5 + 0x38495ab5;
    }
    for (size_t i = 0; i < left; i++)
        tail[i / 8] ^= (signed_tail ? (uint64_t)(int8_t)bytes[i] : bytes[i]) << (i % 8 * 8);
    finish128(a, b, tail[0], tail[1], size, halves);
}

/* The first half of the hash with seed 1. Most cells are shorter than a block, and need no loop. */
INLINE uint64_t hash64_of(const Strings *values, int64_t start, size_t size) {
    uint64_t halves[2];
    if (size <= 8) finish128(1, 1, strings_word(values, start, size), 0, size, halves);
    else if (size < 16) finish128(1, 1, strings_word(values, start, 8), strings_word(values, start + 8, size - 8), size, halves);
    else murmur128((const uint8_t *)values->data.buf + start, size, 1, 0, halves);
    return halves[0];
}

static void add_salted(const Strings values, uint64_t salt, uint64_t *restrict sums) {
    for (int64_t i = 0; i < values.count; i++) {
        size_t size = strings_size(&values, i);
        sums[i] += avalanche(hash64_of(&values, strings_offset(&values, i), size) ^ salt) & (0 - (uint64_t)(size != 0));
    }
}

/* Reads one code point and steps past it. A byte that is not UTF-8 stands for 0xDC00 plus itself. */
static inline uint32_t next_code_point(const uint8_t **at, const uint8_t *end) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    uint32_t lead = *(*at)++;
    if (lead < 0x80) return lead;
    int more = lead >= 0xf8 ? 0 : lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : lead >= 0xc0;
    uint32_t point = lead & 0x3f >> more;
    int valid = more && end - *at >= more;
    for (int i = 0; valid && i < more; i++) valid = (*at)[i] >> 6 == 2, point = point << 6 | ((*at)[i] & 0x3f);
    if (!valid || point < least[more] || point > 0x10ffff || point >> 11 == 0x1b) return 0xdc00 + lead;
    *at += more;
    return point;
}

static inline uint32_t scramble(uint32_t word) { return rotate32(word * 0xcc9e2d51u, 15) * 0x1b873593u; }

static int32_t scala_string_hash(const uint8_t *at, const uint8_t *end) {
    uint32_t h = 0xf7ca7fd2u, units = 0, pair = 0;
    while (at < end) {
        uint32_t point = next_code_point(&at, end);
        uint32_t halves[2] = {point > 0xffff ? 0xd7c0 + (point >> 10) : point, 0xdc00 + (point & 0x3ff)};
        for (int i = 0; i <= (point > 0xffff); i++) {
            pair = pair << 16 | halves[i];
            if (++units % 2 == 0) h = rotate32(h ^ scramble(pair), 13) * 5 + 0xe6546b64u;
        }
    }
    if (units % 2) h ^= scramble(pair & 0xffff);
    h ^= units;
    h = (h ^ h >> 16) * 0x85ebca6bu;
    h = (h ^ h >> 13) * 0xc2b2ae35u;
    return (int32_t)(h ^ h >> 16);
}

static void raise_register(uint8_t *registers, const uint8_t *bytes, size_t size) {
    uint64_t halves[2];
    murmur128(bytes, size, 12345678, 1, halves);
    unsigned index = 0;
    for (int bit = 0; bit < 12; bit++) index |= (unsigned)(halves[0] >> (63 - bit) & 1) << bit;
    uint64_t rest = halves[0] << 12;
    int rank = 1 + (rest ? leading_zeros(rest) : 52 + (halves[1] ? leading_zeros(halves[1]) : 64));
    if (registers[index] < rank) registers[index] = (uint8_t)rank;
}

typedef enum { HASH64, SCALA_HASH, HYPERLOGLOG } Job;

static PyObject *run(PyObject *args, Job job) {
    PyObject *array;
    Py_buffer out;
    if (!PyArg_ParseTuple(args, "Ow*", &array, &out)) return NULL;
    Strings values;
    int failed = strings_open(array, &values);
    if (!failed && out.len != (job == HYPERLOGLOG ? 4096 : values.count * 8)) failed = refuse("the output has the wrong size");
    if (!failed) {
        Py_BEGIN_ALLOW_THREADS
        for (int64_t i = 0; i < values.count; i++) {
            size_t size;
            const uint8_t *bytes = strings_get(&values, i, &size);
            uint64_t halves[2] = {0, 0};
            if (strings_valid(&values, i)) {
                if (job == HASH64) halves[0] = hash64_of(&values, strings_offset(&values, i), size);
                else if (job == SCALA_HASH) halves[0] = (uint64_t)(int64_t)scala_string_hash(bytes, bytes + size);
                else raise_register(out.buf, bytes, size);
            }
            if (job != HYPERLOGLOG) ((uint64_t *)out.buf)[i] = halves[0];
        }
        Py_END_ALLOW_THREADS
    }
    strings_close(&values);
    PyBuffer_Release(&out);
    return failed ? NULL : Py_NewRef(Py_None);
}

static PyObject *hash64(PyObject *self, PyObject *args) { return run(args, HASH64); }
static PyObject *scala_hash(PyObject *self, PyObject *args) { return run(args, SCALA_HASH); }
static PyObject *hyperloglog(PyObject *self, PyObject *args) { return run(args, HYPERLOGLOG); }

static PyObject *add_fingerprints(PyObject *self, PyObject *args) {
    PyObject *array;
    unsigned long long salt;
    Py_buffer sums;
    if (!PyArg_ParseTuple(args, "OKw*", &array, &salt, &sums)) return NULL;
    Strings values;
    int failed = strings_open(array, &values);
    if (!failed && sums.len != values.count * 8) failed = refuse("one uint64 per value");
    if (!failed) {
        Py_BEGIN_ALLOW_THREADS
        add_salted(values, salt, sums.buf);
        Py_END_ALLOW_THREADS
    }
    strings_close(&values);
    PyBuffer_Release(&sums);
    return failed ? NULL : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"hash64", hash64, METH_VARARGS}, {"scala_hash", scala_hash, METH_VARARGS},
    {"hyperloglog", hyperloglog, METH_VARARGS}, {"add_fingerprints", add_fingerprints, METH_VARARGS}, {NULL},
};
KERNEL_MODULE(hashes, methods)
