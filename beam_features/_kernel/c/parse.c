/* Serialized Examples to columns. twin/parse.py documents the functions. */
#include "wire.h"

enum { NO_KIND, BYTES, FLOAT, INT64, KINDS };
enum { FINE, MALFORMED, WRONG_KIND, WRONG_COUNT, MISSING, NO_MEMORY };

/* ---- Growing outputs ---- */

typedef struct {
    uint8_t *data;
    size_t size, capacity;
} Buffer;

static int grow(Buffer *buffer, size_t extra) {
    size_t capacity = 2 * buffer->size + extra + 4096;
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data) return NO_MEMORY;
    buffer->data = data;
    buffer->capacity = capacity;
    return FINE;
}

INLINE int put(Buffer *buffer, const void *data, size_t size) {
    if (buffer->capacity - buffer->size <= size && grow(buffer, size)) return NO_MEMORY;
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    return FINE;
}

INLINE int put_int(Buffer *buffer, int64_t value) { return put(buffer, &value, 8); }

static PyObject *export(const Buffer *buffer) {
    return PyByteArray_FromStringAndSize((const char *)buffer->data, (Py_ssize_t)buffer->size);
}

/* Numbers lie in `data`. Strings do too, cut by `ends`. `offsets` cuts the values into lists. */
typedef struct {
    Buffer data, ends, offsets;
    int64_t count;
} Values;

static int values_open(Values *values) { return put_int(&values->ends, 0) ? NO_MEMORY : put_int(&values->offsets, 0); }

static void values_close(Values *values) {
    free(values->data.data);
    free(values->ends.data);
    free(values->offsets.data);
}

/* ---- Messages ---- */

INLINE int put_packed(Values *values, int kind, Span run) {
    size_t size = span_size(run);
    if (kind == FLOAT) {
        values->count += size / 4;
        return size % 4 ? MALFORMED : put(&values->data, run.at, size);
    }
    for (uint64_t number; run.at < run.end; values->count++) {
        if (read_varint(&run, &number)) return MALFORMED;
        if (put_int(&values->data, (int64_t)number)) return NO_MEMORY;
    }
    return FINE;
}

/* Appends the values of a BytesList, FloatList or Int64List. */
static int put_list(Values *values, int kind, Span list) {
    uint32_t unpacked = TAG(1, kind == FLOAT ? FIXED32 : VARINT);
    for (Field field; list.at < list.end;) {
        int problem = FINE;
        if (read_field(&list, &field)) return MALFORMED;
        if (kind == BYTES && field.tag == TAG(1, DELIMITED)) {
            values->count++;
            if (put(&values->data, field.body.at, span_size(field.body))) return NO_MEMORY;
            problem = put_int(&values->ends, (int64_t)values->data.size);
        } else if (kind != BYTES && (field.tag == TAG(1, DELIMITED) || field.tag == unpacked)) {
            problem = put_packed(values, kind, field.body);
        }
        if (problem) return problem;
    }
    return FINE;
}

/* One entry of the feature map. Its values are in `lists` list messages of one kind, from `first_list` on. */
typedef struct {
    Span body, first_list;
    int64_t key, lists;
    int kind;
} Entry;

INLINE int list_kind(uint32_t tag) { return (tag & 7) == DELIMITED && tag >> 3 < KINDS ? (int)(tag >> 3) : NO_KIND; }

/* The form that every writer gives a small feature: its key, then one list, with lengths of one byte. */
INLINE int read_usual_entry(Span body, Entry *entry, Span *key) {
    size_t size = span_size(body);
    if (size < 6 || size > 127 || body.at[0] != TAG(1, DELIMITED) || body.at[1] > size - 6) return 0;
    const uint8_t *value = body.at + 2 + body.at[1];
    size_t left = (size_t)(body.end - value);
    int kind = list_kind(value[2]);
    if (value[0] != TAG(2, DELIMITED) || value[1] != left - 2 || !kind || value[3] != left - 4) return 0;
    *key = (Span){body.at + 2, value};
    entry->first_list = (Span){value + 4, body.end}, entry->kind = kind, entry->lists = 1;
    return 1;
}

static int read_entry(Span body, Entry *entry, Span *key) {
    *entry = (Entry){.body = body};
    *key = (Span){body.at, body.at};
    for (Field field, list; body.at < body.end;) {
        if (read_field(&body, &field)) return MALFORMED;
        if (field.tag == TAG(1, DELIMITED)) *key = field.body;
        while (field.tag == TAG(2, DELIMITED) && field.body.at < field.body.end) {
            if (read_field(&field.body, &list)) return MALFORMED;
            int kind = list_kind(list.tag);
            if (kind && kind != entry->kind) entry->kind = kind, entry->first_list = list.body, entry->lists = 0;
            entry->lists += kind != NO_KIND;
        }
    }
    return FINE;
}

static int put_scattered(Values *values, const Entry *entry) {
    Span body = entry->body;
    for (Field field, list; body.at < body.end;) {
        if (read_field(&body, &field)) return MALFORMED;
        while (field.tag == TAG(2, DELIMITED) && field.body.at < field.body.end) {
            if (read_field(&field.body, &list)) return MALFORMED;
            int counts = list_kind(list.tag) && list.body.at >= entry->first_list.at;
            int problem = counts ? put_list(values, entry->kind, list.body) : FINE;
            if (problem) return problem;
        }
    }
    return FINE;
}

/* Reads the varint of `size` bytes, from 1 to 10, that ends at `end`. No branch depends on the size, which in a
 * column of ids cannot be predicted. The headers of four messages lie before it, so the loads stay inside the record. */
INLINE int read_sized_varint(const uint8_t *end, size_t size, uint64_t *number) {
    static const uint64_t continued[11] = {0, 0, 0x80, 0x8080, 0x808080, 0x80808080, 0x8080808080, 0x808080808080,
                                           0x80808080808080, 0x8080808080808080, 0x8080808080808080};
    static const uint8_t back[11] = {8, 8, 8, 8, 8, 8, 8, 8, 8, 9, 10};
    static const uint8_t low_shift[11] = {0, 56, 48, 40, 32, 24, 16, 8, 0, 0, 0};
    static const uint8_t high_shift[11] = {16, 16, 16, 16, 16, 16, 16, 16, 16, 8, 0};
    uint64_t low = load64(end - back[size]) >> low_shift[size]; /* The first eight bytes. */
    uint64_t high = load32(end - 4) >> 16 >> high_shift[size];  /* Any others. */
    uint64_t wrong = ((low & 0x8080808080808080) ^ continued[size]) | ((high & 0x8080) ^ (uint64_t)(size == 10) << 7);
    low = (low & 0x007f007f007f007f) | (low & 0x7f007f007f007f00) >> 1;
    low = (low & 0x00003fff00003fff) | (low & 0x3fff00003fff0000) >> 2;
    low = (low & 0x000000000fffffff) | (low & 0x0fffffff00000000) >> 4;
    *number = low | (high & 127) << 56 | high >> 8 << 63;
    return wrong != 0;
}

INLINE size_t number_size(int kind) { return kind == FLOAT ? 4 : 8; }

/* Appends the list's number if it holds just one, packed. */
INLINE int put_lone_number(Values *values, int kind, Span list) {
    size_t size = span_size(list) - 2;
    uint64_t number;
    if (size - 1 >= 10 || list.at[0] != TAG(1, DELIMITED) || list.at[1] != size) return 0;
    if (values->data.capacity - values->data.size < 8) return 0;
    if (kind == FLOAT && size == 4) number = load32(list.end - 4);
    else if (kind != INT64 || read_sized_varint(list.end, size, &number)) return 0;
    memcpy(values->data.data + values->data.size, &number, 8);
    values->data.size += number_size(kind);
    values->count++;
    return 1;
}

INLINE int put_entry(Values *values, const Entry *entry) {
    if (entry->lists != 1) return entry->lists ? put_scattered(values, entry) : FINE;
    return put_lone_number(values, entry->kind, entry->first_list) ? FINE : put_list(values, entry->kind, entry->first_list);
}

/* ---- Keys ---- */

typedef struct {
    Span name;
    int64_t follower; /* The key that came next last time: records mostly keep one order. */
    int64_t row, entry; /* Where it was last seen. */
    int64_t requests;   /* How often it was asked for. */

    /* For a scalar: a key that is asked for once, as one number. `take_scalars` writes it straight to `out`. */
    Buffer *out;
    int kind;
    int64_t taken;            /* The row that was last written in that way. */
    uint64_t head, head_mask; /* The first eight bytes of its entry, as far as they hold the key. */
    uint64_t tags; /* After the key come a tag and a length for each of the feature, its list and the packed run. */
} Key;

typedef struct {
    Buffer keys, entries; /* Of Key, and of the current record's Entry. */
    int64_t *slots;       /* Open addressing; a key's number plus one. */
    size_t slot_count, key_count;
    int64_t leader; /* The key that came first last time. */
    int has_scalars;
} Scanner;

INLINE Key *key_at(const Scanner *scanner, int64_t number) { return (Key *)scanner->keys.data + number; }

INLINE int same(Span a, Span b) {
    size_t size = span_size(a), i = 0;
    if (size != span_size(b)) return 0;
    for (; i + 8 <= size; i += 8)
        if (load64(a.at + i) != load64(b.at + i)) return 0;
    for (; i < size; i++)
        if (a.at[i] != b.at[i]) return 0;
    return 1;
}

static int64_t *slot_of(const Scanner *scanner, Span name) {
    uint64_t hash = (uintptr_t)scanner->slots; /* Differs from run to run, so no file can be made to collide. */
    for (const uint8_t *at = name.at; at < name.end; at++) hash = ((hash << 5 | hash >> 59) ^ *at) * 0x9e3779b97f4a7c15u;
    for (size_t i = hash >> 32;; i++) {
        int64_t *slot = scanner->slots + (i & (scanner->slot_count - 1));
        if (!*slot || same(key_at(scanner, *slot - 1)->name, name)) return slot;
    }
}

/* The key's number, which is new if the key is. -1 if memory ran out. */
static int64_t intern(Scanner *scanner, Span name) {
    if (2 * scanner->key_count >= scanner->slot_count) {
        free(scanner->slots);
        scanner->slot_count = scanner->slot_count ? 4 * scanner->slot_count : 256;
        if (!(scanner->slots = calloc(scanner->slot_count, 8))) return -1;
        for (size_t i = 0; i < scanner->key_count; i++) *slot_of(scanner, key_at(scanner, i)->name) = i + 1;
    }
    int64_t *slot = slot_of(scanner, name);
    if (!*slot) {
        Key key = {.name = name, .row = -1, .taken = -1};
        if (put(&scanner->keys, &key, sizeof key)) return -1;
        *slot = ++scanner->key_count;
    }
    return *slot - 1;
}

static void scanner_close(Scanner *scanner) {
    free(scanner->keys.data);
    free(scanner->entries.data);
    free(scanner->slots);
}

INLINE Span span_of(const Strings *strings, int64_t i) {
    size_t size;
    const uint8_t *at = strings_get(strings, i, &size);
    return (Span){at, at + size};
}

/* Takes entries off the front of `rest` for as long as each is the expected key's, and holds one packed number.
 * `previous` is the key before them, or -1. Returns the last key taken, or else `previous`. */
NO_INLINE int64_t take_scalars(const Scanner *scanner, Span *rest, int64_t previous, int64_t row) {
    const uint8_t *at = rest->at, *end = rest->end;
    Key *keys = key_at(scanner, 0);
    for (int64_t next = previous < 0 ? scanner->leader : keys[previous].follower; end - at >= 2;) {
        Key *key = keys + next;
        size_t size = at[1], name_size = span_size(key->name), value_size = size - 8 - name_size;
        if (!key->out || at[0] != TAG(1, DELIMITED) || value_size - 1 >= 10 || size + 2 > (size_t)(end - at)) break;
        const uint8_t *name_end = at + 4 + name_size;
        if ((load64(at + 2) & key->head_mask) != key->head) break;
        if (name_size > 6 && !same(key->name, (Span){at + 4, name_end})) break;
        if (load64(name_end - 2) >> 16 != key->tags + value_size * 0x010001000100) break;
        uint64_t number;
        if (key->kind == FLOAT) {
            if (value_size != 4) break;
            memcpy(key->out->data + 4 * row, name_end + 6, 4);
        } else {
            if (read_sized_varint(at + 2 + size, value_size, &number)) break;
            memcpy(key->out->data + 8 * row, &number, 8);
        }
        key->taken = row;
        at += 2 + size;
        previous = next;
        next = key->follower;
    }
    rest->at = at;
    return previous;
}

/* Lists a record's entries, one for each key, in order of first appearance, but for the scalars that it takes at once.
 * A repeated key keeps its last entry. */
static int scan(Scanner *scanner, const Strings *records, int64_t row) {
    Span record = span_of(records, row), name;
    int64_t previous = -1;
    size_t count = 0;
    if (!strings_valid(records, row)) return MALFORMED;
    for (Field features, field; record.at < record.end;) {
        if (read_field(&record, &features)) return MALFORMED;
        while (features.tag == TAG(1, DELIMITED) && features.body.at < features.body.end) {
            if (scanner->has_scalars) previous = take_scalars(scanner, &features.body, previous, row);
            if (features.body.at == features.body.end) break;
            if (read_field(&features.body, &field)) return MALFORMED;
            if (field.tag != TAG(1, DELIMITED)) continue;
            scanner->entries.size = count * sizeof(Entry);
            if (scanner->entries.capacity - scanner->entries.size < sizeof(Entry) && grow(&scanner->entries, sizeof(Entry)))
                return NO_MEMORY;
            Entry *entries = (Entry *)scanner->entries.data, *entry = entries + count;
            if (!read_usual_entry(field.body, entry, &name)) {
                Span other; /* Apart from `name`, so that it can stay in registers. */
                if (read_entry(field.body, entry, &other)) return MALFORMED;
                name = other;
            }
            int64_t number = previous < 0 ? -1 : key_at(scanner, previous)->follower;
            if (number < 0 || !same(key_at(scanner, number)->name, name)) {
                if ((number = intern(scanner, name)) < 0) return NO_MEMORY;
                *(previous < 0 ? &scanner->leader : &key_at(scanner, previous)->follower) = number;
            }
            Key *key = key_at(scanner, entry->key = previous = number);
            key->taken = -1;
            if (key->row == row) entries[key->entry] = *entry;
            else key->row = row, key->entry = count++;
        }
    }
    scanner->entries.size = count * sizeof(Entry);
    return FINE;
}

typedef struct {
    int problem;
    long long row, request, found;
} Fault;

static PyObject *export_fault(Fault fault) {
    if (fault.problem == NO_MEMORY) return PyErr_NoMemory();
    return Py_BuildValue("(O(iLLL))", Py_None, fault.problem, fault.row, fault.request, fault.found);
}

/* Steals `item`. On failure the list is dropped and NULL returned, so calls can be chained. */
static PyObject *append(PyObject *list, PyObject *item) {
    if (list && (!item || PyList_Append(list, item))) Py_CLEAR(list);
    Py_XDECREF(item);
    return list;
}

/* ---- decode: every feature, by kind ---- */

typedef struct {
    Values values;
    Buffer rows, keys;
} Column;

static int decode_record(const Scanner *scanner, Column *columns) {
    for (size_t i = 0; i < scanner->entries.size / sizeof(Entry); i++) {
        const Entry *entry = (const Entry *)scanner->entries.data + i;
        Column *column = columns + entry->kind;
        int problem = put_entry(&column->values, entry);
        if (problem) return problem;
        if (put_int(&column->values.offsets, column->values.count) || put_int(&column->keys, entry->key)) return NO_MEMORY;
    }
    for (int kind = 0; kind < KINDS; kind++)
        if (put_int(&columns[kind].rows, columns[kind].keys.size / 8)) return NO_MEMORY;
    return FINE;
}

static Fault decode_all(Scanner *scanner, const Strings *records, Column *columns) {
    for (int kind = 0; kind < KINDS; kind++)
        if (values_open(&columns[kind].values) || put_int(&columns[kind].rows, 0)) return (Fault){NO_MEMORY};
    for (int64_t row = 0; row < records->count; row++) {
        int problem = scan(scanner, records, row);
        if (problem || (problem = decode_record(scanner, columns))) return (Fault){problem, row};
    }
    return (Fault){FINE};
}

static PyObject *export_decoded(const Scanner *scanner, const Column *columns) {
    PyObject *names = PyList_New(0), *list = PyList_New(0);
    for (size_t i = 0; names && i < scanner->key_count; i++) {
        Span name = key_at(scanner, i)->name;
        names = append(names, PyBytes_FromStringAndSize((const char *)name.at, span_size(name)));
    }
    for (const Column *c = columns; list && c < columns + KINDS; c++)
        list = append(list, Py_BuildValue("(NNNNN)", export(&c->values.data), export(&c->values.ends),
                                          export(&c->values.offsets), export(&c->rows), export(&c->keys)));
    return Py_BuildValue("((NN)O)", names, list, Py_None);
}

static PyObject *decode(PyObject *module, PyObject *serialized) {
    Strings records;
    Scanner scanner = {0};
    Column columns[KINDS] = {0};
    PyObject *result = NULL;
    if (!strings_open(serialized, &records)) {
        Fault fault;
        Py_BEGIN_ALLOW_THREADS
        fault = decode_all(&scanner, &records, columns);
        Py_END_ALLOW_THREADS
        result = fault.problem ? export_fault(fault) : export_decoded(&scanner, columns);
    }
    for (Column *c = columns; c < columns + KINDS; c++) values_close(&c->values), free(c->rows.data), free(c->keys.data);
    scanner_close(&scanner);
    strings_close(&records);
    return result;
}

/* ---- select: the features that were asked for ---- */

typedef struct {
    Values values;
    Span fallback; /* Empty pointers where there is no default. */
    int64_t key, kind, width;
} Request;

INLINE int select_feature(const Scanner *scanner, Request *request, int64_t row, long long *found) {
    const Key *key = key_at(scanner, request->key);
    if (key->out) key->out->size = row * number_size(key->kind);
    const Entry *entry = key->row == row ? (const Entry *)scanner->entries.data + key->entry : NULL;
    int64_t before = request->values.count;
    int problem = FINE;
    if (entry && entry->kind) {
        if (entry->kind != request->kind) return *found = entry->kind, WRONG_KIND;
        problem = put_entry(&request->values, entry);
    } else if (request->fallback.at) {
        problem = put_list(&request->values, (int)request->kind, request->fallback);
    } else if (request->width >= 0) {
        problem = MISSING;
    }
    if (problem) return problem;
    if (request->width < 0) return put_int(&request->values.offsets, request->values.count);
    if (request->values.count - before == request->width) return FINE;
    return *found = request->values.count - before, WRONG_COUNT;
}

static Fault select_all(Scanner *scanner, const Strings *records, Request *requests, int64_t count) {
    long long found = 0;
    for (int64_t row = 0; row < records->count; row++) {
        int problem = scan(scanner, records, row);
        if (problem) return (Fault){problem, row};
        const Key *keys = key_at(scanner, 0);
        for (int64_t i = 0; i < count; i++) {
            if (keys[requests[i].key].taken == row) continue;
            if ((problem = select_feature(scanner, requests + i, row, &found))) return (Fault){problem, row, i, found};
        }
    }
    for (int64_t i = 0; i < count; i++) {
        const Key *key = key_at(scanner, requests[i].key);
        if (key->out) key->out->size = records->count * number_size(key->kind);
    }
    return (Fault){FINE};
}

static int open_requests(Scanner *scanner, Request *requests, const Strings *keys, const Strings *defaults,
                         const uint8_t *forms) {
    for (int64_t i = 0; i < keys->count; i++) {
        Request *request = requests + i;
        request->kind = (int64_t)load64(forms + 16 * i);
        request->width = (int64_t)load64(forms + 16 * i + 8);
        if (request->kind <= NO_KIND || request->kind >= KINDS) return refuse("unknown kind of feature");
        if (strings_valid(defaults, i)) request->fallback = span_of(defaults, i);
        request->key = intern(scanner, span_of(keys, i));
        if (request->key < 0 || values_open(&request->values)) return PyErr_NoMemory(), -1;
        key_at(scanner, request->key)->requests++;
    }
    return 0;
}

static int open_scalars(Scanner *scanner, Request *requests, int64_t count, int64_t rows) {
    enum { LONGEST_NAME = 127 - 8 - 10 }; /* So that the length of its entry is one byte. */
    for (Request *request = requests; request < requests + count; request++) {
        Key *key = key_at(scanner, request->key);
        size_t size = span_size(key->name), in_head = size < 6 ? size : 6;
        if (request->width != 1 || request->kind == BYTES || key->requests > 1 || size > LONGEST_NAME) continue;
        key->out = &request->values.data;
        key->kind = (int)request->kind;
        if (grow(key->out, rows * number_size(key->kind) + 8)) return PyErr_NoMemory(), -1;
        uint8_t head[8] = {TAG(1, DELIMITED), (uint8_t)size};
        memcpy(head + 2, key->name.at, in_head);
        key->head = load64(head);
        key->head_mask = UINT64_MAX >> 8 * (6 - in_head);
        uint8_t tags[8] = {TAG(2, DELIMITED), 4, TAG(key->kind, DELIMITED), 2, TAG(1, DELIMITED), 0}; /* Of no value. */
        key->tags = load64(tags);
        scanner->has_scalars = 1;
    }
    return 0;
}

static PyObject *export_selected(const Request *requests, int64_t count) {
    PyObject *list = PyList_New(0);
    for (int64_t i = 0; list && i < count; i++) {
        const Values *values = &requests[i].values;
        list = append(list, Py_BuildValue("(NNN)", export(&values->data), export(&values->ends), export(&values->offsets)));
    }
    return Py_BuildValue("(NO)", list, Py_None);
}

static PyObject *select_features(PyObject *module, PyObject *args) {
    PyObject *serialized, *key_array, *default_array, *result = NULL;
    Py_buffer forms;
    if (!PyArg_ParseTuple(args, "OOy*O", &serialized, &key_array, &forms, &default_array)) return NULL;
    Strings records = {0}, keys = {0}, defaults = {0};
    Scanner scanner = {0};
    Request *requests = NULL;
    if (strings_open(serialized, &records) || strings_open(key_array, &keys) || strings_open(default_array, &defaults))
        goto done;
    if (defaults.count != keys.count || forms.len != 16 * keys.count) {
        refuse("expected one form and one default for each key");
    } else if (!(requests = calloc(keys.count + 1, sizeof *requests))) {
        PyErr_NoMemory();
    } else if (!open_requests(&scanner, requests, &keys, &defaults, forms.buf) &&
               !open_scalars(&scanner, requests, keys.count, records.count)) {
        Fault fault;
        Py_BEGIN_ALLOW_THREADS
        fault = select_all(&scanner, &records, requests, keys.count);
        Py_END_ALLOW_THREADS
        result = fault.problem ? export_fault(fault) : export_selected(requests, keys.count);
    }
done:
    for (int64_t i = 0; requests && i < keys.count; i++) values_close(&requests[i].values);
    free(requests);
    scanner_close(&scanner);
    strings_close(&records), strings_close(&keys), strings_close(&defaults);
    PyBuffer_Release(&forms);
    return result;
}

static PyMethodDef methods[] = {{"decode", decode, METH_O, NULL}, {"select", select_features, METH_VARARGS, NULL}, {NULL}};
KERNEL_MODULE(parse, methods)
