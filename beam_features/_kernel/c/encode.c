/* Feature columns to Example records, framed as TFRecords or bare. formats/columns.py describes the columns. */
#include "crc32c.h"

enum { NONE, BYTES, FLOAT, INT64 };
enum { HEAD = 48 }; /* Room for all that comes before the number in an entry of one number. */

typedef struct {
    int kind;
    Py_buffer key_offsets, key_data, numbers, value_offsets, row_offsets, key_ids;
    Strings strings;
    int64_t entries;
    size_t head_size;        /* Not 0 if the column is plain: one number for each row, under one short key. */
    uint8_t heads[11][HEAD]; /* By the size of the number. */
} Column;

/* One feature of one row, with the sizes of its nested messages from the inside out. */
typedef struct {
    const uint8_t *key;
    int64_t first, last;
    size_t key_size, packed, list, feature, whole;
} Entry;

static inline size_t varint_size(uint64_t value) { return (640u - 9u * (unsigned)leading_zeros(value | 1)) >> 6; }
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
    if (column->key_ids.buf && e + 32 < column->entries) { /* The keys of a wide block are not in the cache. */
        prefetch((const int64_t *)column->key_offsets.buf + at(&column->key_ids, e + 32));
        prefetch((const uint8_t *)column->key_data.buf + at(&column->key_offsets, at(&column->key_ids, e + 16)));
    }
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

static void prepare_heads(Column *column) {
    if (column->kind < FLOAT || column->value_offsets.buf || column->row_offsets.buf || column->key_ids.buf || !column->entries)
        return;
    Entry entry = entry_of(column, 0);
    if (entry.key_size + 10 > HEAD) return;
    column->head_size = entry.key_size + 10;
    for (size_t size = 1; size <= 10; size++) {
        uint8_t *out = put_header(put_header(column->heads[size], 1, entry.key_size + size + 8), 1, entry.key_size);
        memcpy(out, entry.key, entry.key_size);
        put_header(put_header(put_header(out + entry.key_size, 2, size + 4), column->kind, size + 2), 1, size);
    }
}

/* Writes a plain column's entry without a branch on its value. It may scribble on up to HEAD bytes past the entry. */
static inline uint8_t *put_plain(uint8_t *out, const Column *column, int64_t row) {
    if (column->kind == FLOAT) {
        memcpy(out, column->heads[4], HEAD);
        return put_number(out + column->head_size, column, row);
    }
    uint64_t value = ((const uint64_t *)column->numbers.buf)[row], low = value;
    size_t size = varint_size(value), head_size = column->head_size;
    low = (low & 0x000000000fffffffu) | (low & 0x00fffffff0000000u) << 4; /* Spread to seven bits a byte. */
    low = (low & 0x00003fff00003fffu) | (low & 0x0fffc0000fffc000u) << 2;
    low = (low & 0x007f007f007f007fu) | (low & 0x3f803f803f803f80u) << 1 | 0x8080808080808080u;
    memcpy(out, column->heads[size], HEAD);
    out += head_size;
    memcpy(out, &low, 8);
    out[8] = (uint8_t)(value >> 56) | 128;
    out[size - 1] = (uint8_t)(value >> 7 * (size - 1));
    return out + size;
}

static void measure(const Column *column, int64_t rows, int64_t *restrict sizes) {
    const uint64_t *numbers = column->numbers.buf;
    for (int64_t row = 0; column->head_size && row < rows; row++)
        sizes[row] += column->head_size + (column->kind == FLOAT ? 4 : varint_size(numbers[row]));
    for (int64_t row = 0; !column->head_size && row < rows; row++)
        for (int64_t e = at(&column->row_offsets, row); e < at(&column->row_offsets, row + 1); e++)
            sizes[row] += field_size(entry_of(column, e).whole);
}

static void put_records(const Column *columns, Py_ssize_t count, int64_t rows, const int64_t *sizes,
                        const int64_t *offsets, int framed, uint8_t *records) {
    for (int64_t row = 0; row < rows; row++) {
        uint8_t *out = put_header(records + offsets[row] + 12 * framed, 1, (size_t)sizes[row]);
        int may_scribble = offsets[rows] - offsets[row + 1] >= HEAD;
        for (const Column *column = columns; column < columns + count; column++) {
            if (column->head_size && may_scribble) {
                prefetch((const uint64_t *)column->numbers.buf + row + 16); /* Too many streams for the CPU to follow. */
                out = put_plain(out, column, row);
                continue;
            }
            for (int64_t e = at(&column->row_offsets, row); e < at(&column->row_offsets, row + 1); e++)
                out = put_entry(out, column, e);
        }
        if (framed) seal_record(records + offsets[row], field_size((size_t)sizes[row]));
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
        for (Py_ssize_t c = 0; c < count; c++) prepare_heads(&columns[c]), measure(&columns[c], rows, sizes);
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
