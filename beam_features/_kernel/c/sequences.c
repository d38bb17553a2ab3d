/* SequenceExamples to Examples. twin/sequences.py documents the function. */
#include "wire.h"

enum { NO_KIND, BYTES, FLOAT, INT64, KINDS };
enum { FINE, MALFORMED, WRONG_KIND };
enum { HAS_LISTS = 1, HAS_OTHER_FIELDS = 2 };
enum { LENGTH_BYTES = 5 }; /* A length is padded to this, so that it can be written after its message. */

/* Counts all that is put, and stores what fits. A first pass without room finds the size. */
typedef struct {
    uint8_t *data;
    size_t size, room;
} Output;

static void put(Output *out, const void *data, size_t size) {
    if (out->data && out->size + size <= out->room) memcpy(out->data + out->size, data, size);
    out->size += size;
}

static void put_varint(Output *out, uint64_t value) {
    do {
        uint8_t byte = (uint8_t)((value & 127) | (value > 127) << 7);
        put(out, &byte, 1);
    } while (value >>= 7);
}

/* Returns where its body starts, for end_field. */
static size_t begin_field(Output *out, int number) {
    uint8_t header[1 + LENGTH_BYTES] = {(uint8_t)TAG(number, DELIMITED)};
    put(out, header, sizeof header);
    return out->size;
}

static void end_field(Output *out, size_t start) {
    uint64_t size = out->size - start;
    for (int i = 0; out->data && start <= out->room && i < LENGTH_BYTES; i++)
        out->data[start - LENGTH_BYTES + i] = (uint8_t)((size >> 7 * i & 127) | (i < LENGTH_BYTES - 1) << 7);
}

static int list_kind(uint32_t tag) { return (tag & 7) == DELIMITED && tag >> 3 < KINDS ? (int)(tag >> 3) : NO_KIND; }

static int count_values(Span list, int kind, uint64_t *count) {
    for (Field field; list.at < list.end;) {
        if (read_field(&list, &field)) return MALFORMED;
        if (field.tag == TAG(1, DELIMITED) && kind == INT64) {
            for (const uint8_t *at = field.body.at; at < field.body.end; at++) *count += *at < 128;
        } else if (field.tag == TAG(1, DELIMITED)) {
            *count += kind == BYTES ? 1 : span_size(field.body) / 4;
        } else if (kind != BYTES) {
            *count += field.tag == TAG(1, kind == FLOAT ? FIXED32 : VARINT);
        }
    }
    return FINE;
}

typedef enum { FIND_KIND, PUT_VALUES, PUT_LENGTHS } Task;

static int visit_step(Span step, Task task, int *kind, Output *out) {
    int own = NO_KIND;
    Span rest = step;
    Field list;
    for (const uint8_t *at; (at = rest.at) < rest.end;) { /* The last kind of a Feature wins. */
        if (read_field(&rest, &list)) return MALFORMED;
        if (list_kind(list.tag) && list_kind(list.tag) != own) own = list_kind(list.tag), step.at = at;
    }
    if (own && *kind && own != *kind) return WRONG_KIND;
    if (own) *kind = own;
    uint64_t count = 0;
    while (task != FIND_KIND && step.at < step.end) {
        if (read_field(&step, &list)) return MALFORMED;
        if (!list_kind(list.tag)) continue;
        if (task == PUT_VALUES) put(out, list.body.at, span_size(list.body));
        else if (count_values(list.body, own, &count)) return MALFORMED;
    }
    if (task == PUT_LENGTHS) put_varint(out, count);
    return FINE;
}

static int visit_steps(Span entry, Task task, int *kind, Span *key, Output *out) {
    for (Field field, step; entry.at < entry.end;) {
        if (read_field(&entry, &field)) return MALFORMED;
        if (field.tag == TAG(1, DELIMITED)) *key = field.body;
        while (field.tag == TAG(2, DELIMITED) && field.body.at < field.body.end) {
            if (read_field(&field.body, &step)) return MALFORMED;
            int problem = step.tag == TAG(1, DELIMITED) ? visit_step(step.body, task, kind, out) : FINE;
            if (problem) return problem;
        }
    }
    return FINE;
}

static int put_feature(Span entry, Task task, int kind, Span prefix, Span key, Output *out) {
    size_t starts[5];
    int depth = 0;
    starts[depth++] = begin_field(out, 1); /* Example.features */
    starts[depth++] = begin_field(out, 1); /* The map's entry */
    size_t name = begin_field(out, 1);
    put(out, prefix.at, span_size(prefix));
    put(out, key.at, span_size(key));
    end_field(out, name);
    starts[depth++] = begin_field(out, 2); /* Its Feature */
    if (task == PUT_LENGTHS || kind) starts[depth++] = begin_field(out, task == PUT_LENGTHS ? INT64 : kind);
    if (task == PUT_LENGTHS) starts[depth++] = begin_field(out, 1); /* Packed numbers */
    int problem = visit_steps(entry, task, &kind, &key, out);
    while (depth) end_field(out, starts[--depth]);
    return problem;
}

static int flatten_record(Span record, const Span *prefixes, Output *out) {
    Field field, entry;
    for (const uint8_t *at; (at = record.at) < record.end;) {
        if (read_field(&record, &field)) return MALFORMED;
        if (field.tag == TAG(1, DELIMITED)) put(out, at, (size_t)(record.at - at));
        while (field.tag == TAG(2, DELIMITED) && field.body.at < field.body.end) {
            if (read_field(&field.body, &entry)) return MALFORMED;
            if (entry.tag != TAG(1, DELIMITED)) continue;
            int kind = NO_KIND;
            Span key = {at, at};
            int problem = visit_steps(entry.body, FIND_KIND, &kind, &key, out);
            if (!problem) problem = put_feature(entry.body, PUT_VALUES, kind, prefixes[0], key, out);
            if (!problem) problem = put_feature(entry.body, PUT_LENGTHS, kind, prefixes[1], key, out);
            if (problem) return problem;
        }
    }
    return FINE;
}

static Span span_of(const Strings *strings, int64_t i) {
    size_t size;
    const uint8_t *at = strings_get(strings, i, &size);
    return (Span){at, at + size};
}

static PyObject *marks(PyObject *module, PyObject *serialized) {
    Strings records;
    PyObject *result = NULL;
    if (!strings_open(serialized, &records) && (result = PyByteArray_FromStringAndSize(NULL, records.count))) {
        char *marked = PyByteArray_AsString(result);
        Field field;
        for (int64_t row = 0; row < records.count; row++) {
            marked[row] = 0;
            for (Span record = span_of(&records, row); record.at < record.end && !read_field(&record, &field);)
                if (field.tag != TAG(1, DELIMITED)) marked[row] |= field.tag == TAG(2, DELIMITED) ? HAS_LISTS : HAS_OTHER_FIELDS;
        }
    }
    strings_close(&records);
    return result;
}

/* `row` is left at the record with the problem. */
static int flatten_all(const Strings *records, const Span *prefixes, Output *out, char *offsets, int64_t *row) {
    int problem = FINE;
    Py_BEGIN_ALLOW_THREADS
    memset(offsets, 0, 8);
    for (*row = 0; *row < records->count && !(problem = flatten_record(span_of(records, *row), prefixes, out)); ++*row)
        memcpy(offsets + 8 * (*row + 1), &(int64_t){(int64_t)out->size}, 8);
    Py_END_ALLOW_THREADS
    return problem;
}

static PyObject *flatten(PyObject *module, PyObject *args) {
    PyObject *serialized, *offsets = NULL, *data = NULL, *result = NULL;
    const uint8_t *values, *lengths;
    Py_ssize_t values_size, lengths_size;
    if (!PyArg_ParseTuple(args, "Oy#y#", &serialized, &values, &values_size, &lengths, &lengths_size)) return NULL;
    Span prefixes[2] = {{values, values + values_size}, {lengths, lengths + lengths_size}};
    Strings records;
    Output out = {0};
    int64_t row;
    if (strings_open(serialized, &records) || !(offsets = PyByteArray_FromStringAndSize(NULL, 8 * (records.count + 1)))) goto done;
    int problem = flatten_all(&records, prefixes, &out, PyByteArray_AsString(offsets), &row);
    if (problem) {
        result = Py_BuildValue("(O(iL))", Py_None, problem, (long long)row);
    } else if ((data = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)out.size))) {
        out = (Output){(uint8_t *)PyByteArray_AsString(data), 0, out.size};
        problem = flatten_all(&records, prefixes, &out, PyByteArray_AsString(offsets), &row);
        if (problem || out.size != out.room) refuse("the records changed while they were read");
        else result = Py_BuildValue("((OO)O)", data, offsets, Py_None);
    }
done:
    Py_XDECREF(data);
    Py_XDECREF(offsets);
    strings_close(&records);
    return result;
}

static PyMethodDef methods[] = {{"marks", marks, METH_O, NULL}, {"flatten", flatten, METH_VARARGS, NULL}, {NULL}};
KERNEL_MODULE(sequences, methods)
