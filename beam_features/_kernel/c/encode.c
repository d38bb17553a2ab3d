/* Feature columns to Example records, framed as TFRecords or bare. formats/columns.py describes the columns. */
#include "crc32c.h"

enum { NONE, BYTES, FLOAT, INT64 };
enum { STRIPE = 64 };  /* Rows written column by column, while their records stay in the cache. */
enum { SHORT = 100 };  /* With a key up to this long, every length in an entry of one number fits one byte. */

typedef struct {
    int kind;
    Py_buffer key_offsets, key_data, numbers, value_offsets, row_offsets, key_ids;
    Strings strings;
    int64_t entries;
} Column;

/* One feature of one row, with the sizes of its nested messages from the inside out. */
typedef struct {
    const uint8_t *key;
    int64_t first, last;
    size_t key_size, packed, list, feature, whole;
} Entry;

static inline size_t varint_size(uint64_t value) { return (size_t)(70 - __builtin_clzll(value | 1)) / 7; }
static inline size_t field_size(size_t content) { return 1 + varint_size(content) + content; }

static inline uint8_t *put_varint(uint8_t *out, uint64_t value) {
    for (; value > 127; value >>= 7) *out++ = (uint8_t)value | 128;
    *out++ = (uint8_t)value;
    return out;
}

static inline uint8_t *put_header(uint8_t *out, int field, size_t content) {
    *out++ = (uint8_t)(field << 3 | 2);
    return put_varint(out, content);
}

static inline int64_t at(const Py_buffer *indices, int64_t i) { return indices->buf ? ((const int64_t *)indices->buf)[i] : i; }

static inline Entry entry_of(const Column *column, int64_t e) {
    int64_t key = column->key_ids.buf ? at(&column->key_ids, e) : 0, start = at(&column->key_offsets, key);
    Entry entry = {(const uint8_t *)column->key_data.buf + start, at(&column->value_offsets, e),
                   at(&column->value_offsets, e + 1), (size_t)(at(&column->key_offsets, key + 1) - start)};
    if (column->kind == FLOAT) entry.packed = 4 * (size_t)(entry.last - entry.first);
    for (int64_t v = entry.first; column->kind == INT64 && v < entry.last; v++)
        entry.packed += varint_size((uint64_t)at(&column->numbers, v));
    for (int64_t v = entry.first; column->kind == BYTES && v < entry.last; v++)
        entry.list += field_size((size_t)(strings_offset(&column->strings, v + 1) - strings_offset(&column->strings, v)));
    if (entry.packed) entry.list = field_size(entry.packed);
    entry.feature = column->kind == NONE ? 0 : field_size(entry.list);
    entry.whole = field_size(entry.key_size) + field_size(entry.feature);
    return entry;
}

static inline uint8_t *put_number(uint8_t *out, const Column *column, int64_t v) {
    if (column->kind == INT64) return put_varint(out, ((const uint64_t *)column->numbers.buf)[v]);
    float narrow = (float)((const double *)column->numbers.buf)[v];
    memcpy(out, &narrow, 4);
    return out + 4;
}

static inline uint8_t *put_entry(uint8_t *out, const Column *column, int64_t e) {
    Entry entry = entry_of(column, e);
    out = put_header(put_header(out, 1, entry.whole), 1, entry.key_size);
    memcpy(out, entry.key, entry.key_size);
    out = put_header(out + entry.key_size, 2, entry.feature);
    if (column->kind == NONE) return out;
    out = put_header(out, column->kind, entry.list);
    if (entry.packed) out = put_header(out, 1, entry.packed);
    for (int64_t v = entry.first; v < entry.last; v++) {
        if (column->kind != BYTES) {
            out = put_number(out, column, v);
            continue;
        }
        size_t size;
        const uint8_t *bytes = strings_get(&column->strings, v, &size);
        out = put_header(out, 1, size);
        memcpy(out, bytes, size);
        out += size;
    }
    return out;
}

/* The usual column, one number per row under one short key, skips the general code above. */
static inline int is_plain(const Column *column) {
    return column->kind >= FLOAT && !column->value_offsets.buf && !column->row_offsets.buf && !column->key_ids.buf &&
           column->entries && at(&column->key_offsets, 1) - at(&column->key_offsets, 0) <= SHORT;
}

static inline size_t number_size(const Column *column, int64_t v) {
    return column->kind == FLOAT ? 4 : varint_size(((const uint64_t *)column->numbers.buf)[v]);
}

static void measure(const Column *column, int64_t rows, int64_t *sizes) {
    if (is_plain(column)) {
        size_t fixed = 10 + entry_of(column, 0).key_size;
        for (int64_t row = 0; row < rows; row++) sizes[row] += fixed + number_size(column, row);
        return;
    }
    for (int64_t row = 0; row < rows; row++)
        for (int64_t e = at(&column->row_offsets, row); e < at(&column->row_offsets, row + 1); e++)
            sizes[row] += field_size(entry_of(column, e).whole);
}

static void put_stripe(const Column *shared, int64_t first, int64_t last, uint8_t **cursors) {
    if (!is_plain(shared)) {
        for (int64_t row = first; row < last; row++, cursors++)
            for (int64_t e = at(&shared->row_offsets, row); e < at(&shared->row_offsets, row + 1); e++)
                *cursors = put_entry(*cursors, shared, e);
        return;
    }
    const Column column = *shared; /* A copy that the byte stores below cannot alias. */
    const Entry entry = entry_of(&column, first);
    for (int64_t row = first; row < last; row++, cursors++) {
        uint8_t *out = *cursors, size = (uint8_t)number_size(&column, row);
        *out++ = 0x0a, *out++ = (uint8_t)(entry.key_size + size + 8), *out++ = 0x0a, *out++ = (uint8_t)entry.key_size;
        for (size_t i = 0; i < entry.key_size; i++) *out++ = entry.key[i];
        *out++ = 0x12, *out++ = size + 4, *out++ = (uint8_t)(column.kind << 3 | 2), *out++ = size + 2;
        *out++ = 0x0a, *out++ = size;
        *cursors = put_number(out, &column, row);
    }
}

static void put_records(const Column *columns, Py_ssize_t count, int64_t rows, const int64_t *sizes,
                        const int64_t *offsets, int framed, uint8_t *out) {
    uint8_t *cursors[STRIPE];
    for (int64_t first = 0; first < rows; first += STRIPE) {
        int64_t last = first + STRIPE < rows ? first + STRIPE : rows;
        for (int64_t row = first; row < last; row++)
            cursors[row - first] = put_header(out + offsets[row] + 12 * framed, 1, (size_t)sizes[row]);
        for (Py_ssize_t c = 0; c < count; c++) put_stripe(&columns[c], first, last, cursors);
        for (int64_t row = first; framed && row < last; row++) seal_record(out + offsets[row], field_size((size_t)sizes[row]));
    }
}

/* Checks `count` + 1 offsets into `limit` items. Absent offsets stand for 0, 1, 2 and so on. */
static int check_offsets(const Py_buffer *offsets, int64_t count, int64_t limit) {
    if (!offsets->buf) return count == limit ? 0 : refuse("a column has the wrong length");
    if (count < 0 || offsets->len != (count + 1) * 8) return refuse("a column has the wrong number of offsets");
    int wrong = at(offsets, 0) < 0 || at(offsets, count) > limit;
    for (int64_t i = 0; i < count; i++) wrong |= at(offsets, i) > at(offsets, i + 1);
    return wrong ? refuse("a column's offsets are out of order or out of range") : 0;
}

/* Only the keys in use are checked, so that a wide block costs no more than a narrow one. */
static int check_keys(const Column *column) {
    if (column->key_ids.buf && column->key_ids.len != column->entries * 8) return refuse("one key id per entry");
    for (int64_t e = 0; e < (column->key_ids.buf ? column->entries : column->entries > 0); e++) {
        int64_t key = at(&column->key_ids, e);
        if (key < 0 || key >= column->key_offsets.len / 8 - 1) return refuse("a key id is out of range");
        int64_t start = at(&column->key_offsets, key), end = at(&column->key_offsets, key + 1);
        if (start < 0 || start > end || end > column->key_data.len) return refuse("key offsets are out of range");
    }
    return 0;
}

static int column_open(PyObject *object, int64_t rows, Column *column) {
    PyObject *names, *key_offsets, *key_data, *values, *value_offsets, *row_offsets, *key_ids;
    if (!PyTuple_Check(object)) return refuse("expected a FeatureColumn");
    if (!PyArg_ParseTuple(object, "(OOO)iOOOO", &names, &key_offsets, &key_data, &column->kind, &values, &value_offsets,
                          &row_offsets, &key_ids))
        return -1;
    if (column->kind < NONE || column->kind > INT64) return refuse("unknown kind");
    if (view_open(key_offsets, &column->key_offsets) || view_open(key_data, &column->key_data) ||
        view_open(value_offsets, &column->value_offsets) || view_open(row_offsets, &column->row_offsets) ||
        view_open(key_ids, &column->key_ids) ||
        (column->kind == BYTES ? strings_open(values, &column->strings) : view_open(values, &column->numbers)))
        return -1;
    if (column->numbers.buf && column->numbers.itemsize != 8) return refuse("numbers must be int64 or float64");
    int64_t value_count = column->kind == BYTES ? column->strings.count : column->numbers.len / 8;
    column->entries = column->value_offsets.buf ? column->value_offsets.len / 8 - 1 : value_count;
    return check_offsets(&column->value_offsets, column->entries, value_count) ||
           check_offsets(&column->row_offsets, rows, column->entries) || check_keys(column);
}

static void column_close(Column *column) {
    Py_buffer *views[] = {&column->key_offsets,   &column->key_data,    &column->numbers,
                          &column->value_offsets, &column->row_offsets, &column->key_ids};
    for (size_t i = 0; i < sizeof views / sizeof *views; i++) PyBuffer_Release(views[i]);
    strings_close(&column->strings);
}

static PyObject *examples(PyObject *self, PyObject *args) {
    PyObject *list, *result = NULL;
    Py_buffer out;
    int framed;
    if (!PyArg_ParseTuple(args, "O!pw*", &PyList_Type, &list, &framed, &out)) return NULL;
    int64_t rows = out.len / 8 - 1, *offsets = out.buf, *sizes = calloc((size_t)rows + 2, 8);
    Py_ssize_t count = PyList_Size(list);
    Column *columns = calloc((size_t)count + 1, sizeof(Column));
    int failed = !columns || !sizes ? (PyErr_NoMemory(), -1) : rows < 0 ? refuse("no room for offsets") : 0;
    for (Py_ssize_t c = 0; !failed && c < count; c++) failed = column_open(PyList_GetItem(list, c), rows, &columns[c]);
    if (!failed) {
        Py_BEGIN_ALLOW_THREADS
        for (Py_ssize_t c = 0; c < count; c++) measure(&columns[c], rows, sizes);
        offsets[0] = 0;
        for (int64_t row = 0; row < rows; row++) offsets[row + 1] = offsets[row] + field_size((size_t)sizes[row]) + 16 * framed;
        Py_END_ALLOW_THREADS
        result = PyBytes_FromStringAndSize(NULL, offsets[rows]);
    }
    if (result) {
        uint8_t *records = (uint8_t *)PyBytes_AsString(result);
        Py_BEGIN_ALLOW_THREADS
        put_records(columns, count, rows, sizes, offsets, framed, records);
        Py_END_ALLOW_THREADS
    }
    for (Py_ssize_t c = 0; columns && c < count; c++) column_close(&columns[c]);
    free(columns), free(sizes);
    PyBuffer_Release(&out);
    return result;
}

static PyMethodDef methods[] = {{"examples", examples, METH_VARARGS}, {NULL}};
KERNEL_MODULE(encode, methods)
