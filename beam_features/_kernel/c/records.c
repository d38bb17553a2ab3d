/* The frames of TFRecord and RecordIO. twin/records.py documents the functions. */
#include "crc32c.h"

enum { INCOMPLETE, BAD_HEADER, BAD_DATA, TOO_LONG, BAD_ORDER, FOREIGN_SPLIT, WHOLE };
enum { TFRECORD, MXNET, AMAZON };
enum { ONLY_PART, FIRST_PART, MIDDLE_PART, LAST_PART };
static const uint32_t MAGIC = 0xced7230a, MAX_PART = (1u << 29) - 1;

static size_t padded(size_t size) { return (size + 3) & ~(size_t)3; }

/* ---- Writing. With `out` NULL these only measure. ---- */

static size_t write_part(uint8_t *out, uint32_t flag, const uint8_t *data, size_t size) {
    if (out) {
        uint32_t header[2] = {MAGIC, flag << 29 | (uint32_t)size};
        memcpy(out, header, 8);
        memcpy(out + 8, data, size);
        memset(out + 8 + size, 0, padded(size) - size);
    }
    return 8 + padded(size);
}

static size_t write_record(uint8_t *out, int framing, const uint8_t *data, size_t size) {
    if (framing == TFRECORD) {
        if (out) memcpy(out + 12, data, size), seal_record(out, size);
        return size + 16;
    }
    size_t written = 0, start = 0;
    for (size_t at = 0; at + 4 <= size; at += 4) {
        if (load32(data + at) != MAGIC) continue;
        written += write_part(out ? out + written : NULL, start ? MIDDLE_PART : FIRST_PART, data + start, at - start);
        start = at + 4;
    }
    return written + write_part(out ? out + written : NULL, start ? LAST_PART : ONLY_PART, data + start, size - start);
}

/* Returns the total size, or -1 for a payload that cannot be framed. */
static int64_t write_all(const Strings *payloads, int framing, uint8_t *out, int64_t *offsets) {
    offsets[0] = 0;
    for (int64_t i = 0; i < payloads->count; i++) {
        size_t size;
        const uint8_t *data = strings_get(payloads, i, &size);
        if (!strings_valid(payloads, i) || (framing != TFRECORD && size > MAX_PART)) return -1;
        offsets[i + 1] = offsets[i] + write_record(out ? out + offsets[i] : NULL, framing, data, size);
    }
    return offsets[payloads->count];
}

static PyObject *frame(PyObject *module, PyObject *args) {
    PyObject *array, *offsets = NULL, *framed = NULL;
    int framing;
    if (!PyArg_ParseTuple(args, "Oi", &array, &framing)) return NULL;
    Strings payloads;
    if (!strings_open(array, &payloads) && (offsets = PyByteArray_FromStringAndSize(NULL, 8 * (payloads.count + 1)))) {
        int64_t *starts = (int64_t *)PyByteArray_AsString(offsets), total;
        Py_BEGIN_ALLOW_THREADS
        total = write_all(&payloads, framing, NULL, starts);
        Py_END_ALLOW_THREADS
        if (total < 0) {
            refuse("a payload is null or too long");
        } else if ((framed = PyBytes_FromStringAndSize(NULL, total))) {
            uint8_t *out = (uint8_t *)PyBytes_AsString(framed);
            Py_BEGIN_ALLOW_THREADS
            write_all(&payloads, framing, out, starts);
            Py_END_ALLOW_THREADS
        }
    }
    strings_close(&payloads);
    return Py_BuildValue("(NN)", framed, offsets);
}

/* ---- Reading. With `out` NULL these check and measure; the second pass copies. ---- */

typedef struct {
    size_t stored, size; /* Of the record in the file, and of its payload. */
} Extent;

static int valid_header(const uint8_t *at) { return masked_crc32c(at, 8) == load32(at + 8); }

static int read_tfrecord(const uint8_t *at, size_t left, size_t limit, uint8_t *out, Extent *extent) {
    if (left < 12) return INCOMPLETE;
    if (!out && !valid_header(at)) return BAD_HEADER;
    uint64_t size = load64(at);
    if (size > limit) return TOO_LONG;
    if (size + 16 > left) return INCOMPLETE;
    *extent = (Extent){size + 16, size};
    if (out) return memcpy(out, at + 12, size), WHOLE;
    return masked_crc32c(at + 12, size) == load32(at + 12 + size) ? WHOLE : BAD_DATA;
}

static int read_recordio(const uint8_t *at, size_t left, size_t limit, int framing, uint8_t *out, Extent *extent) {
    for (*extent = (Extent){0, 0};;) {
        const uint8_t *part = at + extent->stored;
        if (left - extent->stored < 8) return INCOMPLETE;
        if (load32(part) != MAGIC) return BAD_HEADER;
        uint32_t flag = load32(part + 4) >> 29, size = load32(part + 4) & MAX_PART;
        if (flag > LAST_PART || (flag >= MIDDLE_PART) != (extent->stored > 0)) return BAD_ORDER;
        if (extent->stored + size > limit) return TOO_LONG;
        if (8 + padded(size) > left - extent->stored) return INCOMPLETE;
        if (out) memcpy(out + extent->size, part + 8, size);
        extent->stored += 8 + padded(size);
        extent->size += size;
        if (flag == ONLY_PART || flag == LAST_PART) return WHOLE;
        if (framing == AMAZON) continue;
        if (size % 4) return FOREIGN_SPLIT;
        if (out) memcpy(out + extent->size, &MAGIC, 4);
        extent->size += 4;
    }
}

static int read_record(const uint8_t *at, size_t left, size_t limit, int framing, uint8_t *out, Extent *extent) {
    if (framing == TFRECORD) return read_tfrecord(at, left, limit, out, extent);
    return read_recordio(at, left, limit, framing, out, extent);
}

/* Arrow's pool keeps freed pages. malloc hands them back, and faulting them in again costs more than the copy. */
static PyObject *allocate(size_t size, Py_buffer *view) {
    PyObject *arrow = PyImport_ImportModule("pyarrow");
    PyObject *buffer = arrow ? PyObject_CallMethod(arrow, "allocate_buffer", "n", (Py_ssize_t)size) : NULL;
    Py_XDECREF(arrow);
    if (buffer && PyObject_GetBuffer(buffer, view, PyBUF_WRITABLE)) Py_CLEAR(buffer);
    return buffer;
}

static PyObject *unframe_bytes(const uint8_t *data, size_t length, size_t start, int framing, size_t limit) {
    size_t end = start, total = 0, count = 0;
    Extent extent = {0, 0};
    int stop;
    Py_BEGIN_ALLOW_THREADS
    while ((stop = read_record(data + end, length - end, limit, framing, NULL, &extent)) == WHOLE)
        end += extent.stored, total += extent.size, count++;
    Py_END_ALLOW_THREADS
    Py_buffer out = {0};
    PyObject *payloads = allocate(total, &out);
    PyObject *offsets = payloads ? PyByteArray_FromStringAndSize(NULL, 8 * (count + 1)) : NULL;
    if (offsets) {
        int64_t *starts = memset(PyByteArray_AsString(offsets), 0, 8 * (count + 1));
        Py_BEGIN_ALLOW_THREADS
        for (size_t i = 0, at = start; total && i < count; i++, at += extent.stored) {
            read_record(data + at, length - at, limit, framing, (uint8_t *)out.buf + starts[i], &extent);
            starts[i + 1] = starts[i] + extent.size;
        }
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&out);
    return Py_BuildValue("(NNni)", payloads, offsets, (Py_ssize_t)end, stop);
}

static PyObject *unframe(PyObject *module, PyObject *args) {
    Py_buffer data;
    Py_ssize_t start, limit;
    int framing;
    if (!PyArg_ParseTuple(args, "y*nin", &data, &start, &framing, &limit)) return NULL;
    PyObject *result = NULL;
    if (start < 0 || start > data.len || limit < 0) refuse("start or limit is out of range");
    else result = unframe_bytes(data.buf, data.len, start, framing, limit);
    PyBuffer_Release(&data);
    return result;
}

static PyObject *find_record(PyObject *module, PyObject *args) {
    const uint8_t *data;
    Py_ssize_t length, at, found = -1;
    int framing;
    if (!PyArg_ParseTuple(args, "y#ni", &data, &length, &at, &framing)) return NULL;
    if (at < 0) return refuse("start is out of range"), NULL;
    Py_BEGIN_ALLOW_THREADS
    if (framing == TFRECORD) {
        for (; found < 0 && at <= length - 12; at++)
            if (valid_header(data + at)) found = at;
    } else {
        for (; found < 0 && at <= length - 8; at += 4)
            if (load32(data + at) == MAGIC && load32(data + at + 4) >> 29 <= FIRST_PART) found = at;
    }
    Py_END_ALLOW_THREADS
    return PyLong_FromSsize_t(found);
}

/* ---- Shuffling ---- */

static PyObject *swap_each(PyObject *module, PyObject *args) {
    Py_buffer items, picks;
    if (!PyArg_ParseTuple(args, "w*y*", &items, &picks)) return NULL;
    uint8_t *item = items.buf;
    size_t count = items.len / 8, steps = picks.len / 8, i = 0;
    Py_BEGIN_ALLOW_THREADS
    for (; i < steps && i < count; i++) {
        uint64_t pick = load64((const uint8_t *)picks.buf + 8 * i), held = load64(item + 8 * i);
        if (pick >= count) break;
        memmove(item + 8 * i, item + 8 * pick, 8);
        memcpy(item + 8 * pick, &held, 8);
    }
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&items);
    PyBuffer_Release(&picks);
    if (i < steps) return refuse("a pick is out of range"), NULL;
    Py_RETURN_NONE;
}

typedef struct {
    const uint8_t *at;
    size_t size;
} Pick;

/* `firsts` has the number of each array's first string, and then the total. Returns -1 for a number beyond that. */
static int64_t locate(const Strings *arrays, const int64_t *firsts, size_t count, const Py_buffer *numbers, Pick *picks) {
    int64_t total = 0;
    for (Py_ssize_t i = 0; i < numbers->len / 8; i++) {
        int64_t number = (int64_t)load64((const uint8_t *)numbers->buf + 8 * i);
        if (number < 0 || number >= firsts[count]) return -1;
        size_t found = 0;
        for (size_t left = count; left > 1; left -= left / 2) found += firsts[found + left / 2] <= number ? left / 2 : 0;
        picks[i].at = strings_get(arrays + found, number - firsts[found], &picks[i].size);
        total += picks[i].size;
    }
    return total;
}

/* The strings lie far apart, so each is asked of the memory a few steps before it is copied. */
static void copy_picks(const Pick *picks, size_t count, uint8_t *out, int64_t *offsets) {
    offsets[0] = 0;
    for (size_t i = 0; i < count; i++) {
        const Pick *ahead = picks + (i + 6 < count ? i + 6 : i);
        for (size_t at = 0; at < ahead->size && at < 1024; at += 64) prefetch(ahead->at + at);
        if (picks[i].size) memcpy(out + offsets[i], picks[i].at, picks[i].size);
        offsets[i + 1] = offsets[i] + picks[i].size;
    }
}

static PyObject *take_from(const Strings *arrays, const int64_t *firsts, size_t count, const Py_buffer *numbers) {
    size_t taken = numbers->len / 8;
    Pick *picks = calloc(taken + 1, sizeof *picks);
    if (!picks) return PyErr_NoMemory();
    int64_t total = locate(arrays, firsts, count, numbers, picks);
    if (total < 0) refuse("a number is out of range");
    Py_buffer out = {0};
    PyObject *data = total < 0 ? NULL : allocate(total, &out);
    PyObject *offsets = data ? PyByteArray_FromStringAndSize(NULL, 8 * (taken + 1)) : NULL;
    if (offsets) {
        int64_t *starts = (int64_t *)PyByteArray_AsString(offsets);
        Py_BEGIN_ALLOW_THREADS
        copy_picks(picks, taken, out.buf, starts);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&out);
    free(picks);
    return Py_BuildValue("(NN)", data, offsets);
}

static PyObject *take(PyObject *module, PyObject *args) {
    PyObject *tuple, *result = NULL;
    Py_buffer numbers;
    if (!PyArg_ParseTuple(args, "O!y*", &PyTuple_Type, &tuple, &numbers)) return NULL;
    size_t count = PyTuple_Size(tuple), opened = 0;
    Strings *arrays = calloc(count + 1, sizeof *arrays);
    int64_t *firsts = calloc(count + 1, sizeof *firsts);
    if (arrays && firsts) {
        for (; opened < count && !strings_open(PyTuple_GetItem(tuple, opened), arrays + opened); opened++)
            firsts[opened + 1] = firsts[opened] + arrays[opened].count;
        if (opened == count) result = take_from(arrays, firsts, count, &numbers);
    } else {
        PyErr_NoMemory();
    }
    for (size_t i = 0; arrays && i < count; i++) strings_close(arrays + i);
    free(arrays), free(firsts);
    PyBuffer_Release(&numbers);
    return result;
}

static PyMethodDef methods[] = {{"frame", frame, METH_VARARGS, NULL},
                                {"unframe", unframe, METH_VARARGS, NULL},
                                {"find_record", find_record, METH_VARARGS, NULL},
                                {"swap_each", swap_each, METH_VARARGS, NULL},
                                {"take", take, METH_VARARGS, NULL},
                                {NULL}};
KERNEL_MODULE(records, methods)
