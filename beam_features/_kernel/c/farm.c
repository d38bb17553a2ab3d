/* FarmHash's Fingerprint64, which TensorFlow hashes strings with. */
#include "kernel.h"

static const uint64_t K0 = 0xc3a5c85c97cb3127u, K1 = 0xb492b66fbe98f273u, K2 = 0x9ae16a3b2f90404fu;

typedef struct {
    uint64_t first, second;
} Pair;

static inline uint64_t rotate(uint64_t word, int by) { return word >> by | word << (64 - by); }
static inline uint64_t fold(uint64_t word) { return word ^ word >> 47; }
static inline uint64_t mix(uint64_t u, uint64_t v, uint64_t factor) { return fold((v ^ fold((u ^ v) * factor)) * factor) * factor; }

static inline Pair absorb32(const uint8_t *at, uint64_t a, uint64_t b) {
    uint64_t start = a + load64(at), last = load64(at + 24), sum = start + load64(at + 8) + load64(at + 16);
    return (Pair){sum + last, rotate(b + start + last, 21) + rotate(sum, 44) + start};
}

static inline uint64_t up_to_64_bytes(const uint8_t *at, size_t size) {
    const uint8_t *end = at + size;
    uint64_t factor = K2 + size * 2;
    if (size == 0) return K2;
    if (size < 4) return fold((at[0] + ((uint64_t)at[size / 2] << 8)) * K2 ^ (size + ((uint64_t)end[-1] << 2)) * K0) * K2;
    if (size < 8) return mix(size + ((uint64_t)load32(at) << 3), load32(end - 4), factor);
    if (size <= 16) {
        uint64_t a = load64(at) + K2, b = load64(end - 8);
        return mix(rotate(b, 37) * factor + a, (rotate(a, 25) + b) * factor, factor);
    }
    uint64_t a = load64(at) * (size <= 32 ? K1 : K2), b = load64(at + 8), c = load64(end - 8) * factor;
    uint64_t y = rotate(a + b, 43) + rotate(c, 30) + load64(end - 16) * K2;
    uint64_t z = mix(y, a + rotate(b + K2, 18) + c, factor);
    if (size <= 32) return z;
    uint64_t e = load64(at + 16) * factor, f = load64(at + 24);
    uint64_t g = (y + load64(end - 32)) * factor, h = (z + load64(end - 24)) * factor;
    return mix(rotate(e + f, 43) + rotate(g, 30) + h, e + rotate(f + a, 18) + g, factor);
}

/* Blocks of 64 bytes. The last one ends with the input, so it may overlap the one before. */
static uint64_t longer(const uint8_t *at, size_t size) {
    uint64_t x = 81 * K2 + load64(at), y = 81 * K1 + 113, z = fold(y * K2 + 113) * K2, factor = K1, weight = 1;
    Pair v = {0, 0}, w = {0, 0};
    for (size_t done = 0; done < size; done += 64) {
        const uint8_t *block = at + done;
        if (size - done <= 64) {
            block = at + size - 64, factor = K1 + ((z & 0xff) << 1), weight = 9;
            w.first += (size - 1) & 63;
            v.first += w.first;
            w.first += v.first;
        }
        uint64_t next = rotate(x + y + v.first + load64(block + 8), 37) * factor ^ w.second * weight;
        y = rotate(y + v.second + load64(block + 48), 42) * factor + v.first * weight + load64(block + 40);
        x = rotate(z + w.first, 33) * factor;
        v = absorb32(block, v.second * factor, next + w.first);
        w = absorb32(block + 32, x + w.second, y + load64(block + 16));
        z = next;
    }
    return mix(mix(v.first, w.first, factor) + fold(y) * K0 + z, mix(v.second, w.second, factor) + x, factor);
}

static inline uint64_t fingerprint(const uint8_t *at, size_t size) { return size <= 64 ? up_to_64_bytes(at, size) : longer(at, size); }

static PyObject *fingerprint_one(PyObject *self, PyObject *token) {
    char *bytes;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(token, &bytes, &size)) return NULL;
    return PyLong_FromUnsignedLongLong(fingerprint((const uint8_t *)bytes, (size_t)size));
}

static PyObject *fingerprint64(PyObject *self, PyObject *args) {
    PyObject *array;
    Py_buffer out;
    if (!PyArg_ParseTuple(args, "Ow*", &array, &out)) return NULL;
    Strings values;
    int failed = strings_open(array, &values);
    if (!failed && out.len != values.count * 8) failed = refuse("the output has the wrong size");
    if (!failed) {
        Py_BEGIN_ALLOW_THREADS
        for (int64_t i = 0; i < values.count; i++) {
            size_t size;
            const uint8_t *bytes = strings_get(&values, i, &size);
            ((uint64_t *)out.buf)[i] = strings_valid(&values, i) ? fingerprint(bytes, size) : 0;
        }
        Py_END_ALLOW_THREADS
    }
    strings_close(&values);
    PyBuffer_Release(&out);
    return failed ? NULL : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {{"fingerprint64", fingerprint64, METH_VARARGS}, {"fingerprint_one", fingerprint_one, METH_O}, {NULL}};
KERNEL_MODULE(farm, methods)
