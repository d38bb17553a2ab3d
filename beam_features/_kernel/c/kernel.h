/* What every kernel module shares: checked views of Python buffers and Arrow string arrays. */
#ifndef KERNEL_H
#define KERNEL_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "platform.h"

/* Defines the module `name` with the given method table. */
#define KERNEL_MODULE(name, methods)                                                             \
    static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, #name, NULL, -1, methods};    \
    PyMODINIT_FUNC PyInit_##name(void) {                                                         \
        detect_cpu();                                                                            \
        return PyModule_Create(&definition);                                                     \
    }

/* Sets a ValueError and returns -1. */
static inline int refuse(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return -1;
}

static inline uint64_t load64(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, 8);
    return word;
}

static inline uint32_t load32(const uint8_t *at) {
    uint32_t word;
    memcpy(&word, at, 4);
    return word;
}

/* Opens a contiguous buffer; None gives an empty view. PyBuffer_Release is safe afterwards either way. */
static inline int view_open(PyObject *object, Py_buffer *view) {
    memset(view, 0, sizeof *view);
    return object == Py_None ? 0 : PyObject_GetBuffer(object, view, PyBUF_SIMPLE);
}

static inline Py_ssize_t size_attribute(PyObject *object, const char *name) {
    PyObject *value = PyObject_GetAttrString(object, name);
    Py_ssize_t size = value ? PyLong_AsSsize_t(value) : -1;
    Py_XDECREF(value);
    return size;
}

/* A pyarrow array of string, binary, large_string or large_binary, with its offsets checked. */
typedef struct {
    Py_buffer validity, offsets, data;
    int64_t first, count;
    int wide;
} Strings;

static inline int64_t strings_offset(const Strings *strings, int64_t i) {
    i += strings->first;
    return strings->wide ? ((const int64_t *)strings->offsets.buf)[i] : ((const int32_t *)strings->offsets.buf)[i];
}

static inline int strings_valid(const Strings *strings, int64_t i) {
    i += strings->first;
    return !strings->validity.buf || ((const uint8_t *)strings->validity.buf)[i >> 3] >> (i & 7) & 1;
}

static inline const uint8_t *strings_get(const Strings *strings, int64_t i, size_t *size) {
    int64_t start = strings_offset(strings, i);
    *size = (size_t)(strings_offset(strings, i + 1) - start);
    return *size ? (const uint8_t *)strings->data.buf + start : (const uint8_t *)"";
}

/* A null has the size 0. Nulls fall at random, so no branch asks. */
static inline size_t strings_size(const Strings *strings, int64_t i) {
    size_t size = (size_t)(strings_offset(strings, i + 1) - strings_offset(strings, i));
    if (!strings->validity.buf) return size;
    i += strings->first;
    return size & (0 - (size_t)(((const uint8_t *)strings->validity.buf)[i >> 3] >> (i & 7) & 1));
}

/* A text of up to 8 bytes as one word, with zeros after it. It takes no branch on the size, but near the data's end. */
static inline uint64_t strings_word(const Strings *strings, int64_t start, size_t size) {
    uint64_t word = 0;
    if (strings->data.len - start >= 8) word = load64((const uint8_t *)strings->data.buf + start);
    else if (size) memcpy(&word, (const uint8_t *)strings->data.buf + start, size);
    return word & ~(UINT64_MAX << 4 * size << 4 * size); /* In two halves, since C cannot shift by 64. */
}

static inline void strings_close(Strings *strings) {
    PyBuffer_Release(&strings->validity);
    PyBuffer_Release(&strings->offsets);
    PyBuffer_Release(&strings->data);
}

static inline int strings_check(const Strings *strings) {
    int64_t end = strings->first + strings->count;
    if (strings->count == 0) return 0;
    if (strings->offsets.len / (strings->wide ? 8 : 4) <= end) return refuse("too few string offsets");
    if (strings->validity.buf && strings->validity.len < (end + 7) / 8) return refuse("too few validity bits");
    int wrong = strings_offset(strings, 0) < 0 || strings_offset(strings, strings->count) > strings->data.len;
    if (strings->wide) { /* A loop for each width, so that the compiler can use vectors. */
        const int64_t *offsets = strings->offsets.buf;
        for (int64_t i = strings->first; i < end; i++) wrong |= offsets[i] > offsets[i + 1];
    } else {
        const int32_t *offsets = strings->offsets.buf;
        for (int64_t i = strings->first; i < end; i++) wrong |= offsets[i] > offsets[i + 1];
    }
    return wrong ? refuse("string offsets are out of order or out of range") : 0;
}

/* Returns -1 with an exception set on failure. strings_close is safe afterwards either way. */
static inline int strings_open(PyObject *array, Strings *strings) {
    enum { STRING = 13, BINARY = 14, LARGE_STRING = 34, LARGE_BINARY = 35 }; /* Arrow's type ids */
    memset(strings, 0, sizeof *strings);
    PyObject *type = PyObject_GetAttrString(array, "type");
    Py_ssize_t id = type ? size_attribute(type, "id") : -1;
    Py_XDECREF(type);
    if (id < 0) return -1;
    strings->wide = id == LARGE_STRING || id == LARGE_BINARY;
    if (!strings->wide && id != STRING && id != BINARY) return refuse("expected an Arrow array of strings or bytes");
    if ((strings->first = size_attribute(array, "offset")) < 0 || (strings->count = PyObject_Length(array)) < 0) return -1;
    PyObject *buffers = PyObject_CallMethod(array, "buffers", NULL);
    if (!buffers) return -1;
    int failed = PyList_Size(buffers) != 3 ? refuse("expected three Arrow buffers")
                                           : view_open(PyList_GetItem(buffers, 0), &strings->validity) ||
                                                 view_open(PyList_GetItem(buffers, 1), &strings->offsets) ||
                                                 view_open(PyList_GetItem(buffers, 2), &strings->data);
    Py_DECREF(buffers);
    return failed ? -1 : strings_check(strings);
}

#endif
