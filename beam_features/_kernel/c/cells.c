/* Python values of one plain type as the buffers of an Arrow array. See twin/cells.py. */
#include "kernel.h"

typedef struct {
    PyTypeObject *type; /* Of the values so far, or NULL while all are None. */
    Py_ssize_t count, nulls, used, room;
    uint8_t *validity, *data;
    int32_t *offsets;
} Column;

static int is_text(const PyTypeObject *type) { return type == &PyUnicode_Type || type == &PyBytes_Type; }

/* These give 0 when the value is stored, 1 when Arrow would change it, and -1 with an exception. */

static int store_text(Column *column, PyObject *value) {
    Py_ssize_t size = PyBytes_CheckExact(value) ? PyBytes_Size(value) : 0;
    const char *text = PyBytes_CheckExact(value) ? PyBytes_AsString(value) : PyUnicode_AsUTF8AndSize(value, &size);
    if (!text) {
        if (!PyErr_ExceptionMatches(PyExc_UnicodeEncodeError)) return -1;
        PyErr_Clear();
        return 1;
    }
    if (size > INT32_MAX - column->used) return 1;
    if (column->used + size > column->room) {
        uint8_t *grown = realloc(column->data, 2 * (size_t)(column->used + size));
        if (!grown) return PyErr_NoMemory(), -1;
        column->data = grown;
        column->room = 2 * (column->used + size);
    }
    memcpy(column->data + column->used, text, size);
    column->used += size;
    return 0;
}

static int store(Column *column, Py_ssize_t row, PyObject *value) {
    if (value == Py_None) return column->nulls++, 0;
    PyTypeObject *type = Py_TYPE(value);
    if (column->type && column->type != type) return 1;
    column->type = type;
    column->validity[row / 8] |= 1 << row % 8;
    if (is_text(type)) return store_text(column, value);
    int overflows = 0;
    if (type == &PyLong_Type) ((int64_t *)column->data)[row] = PyLong_AsLongLongAndOverflow(value, &overflows);
    else if (type == &PyFloat_Type) ((double *)column->data)[row] = PyFloat_AsDouble(value);
    else if (type == &PyBool_Type) column->data[row / 8] |= (value == Py_True) << row % 8;
    else return 1;
    return overflows != 0;
}

static int store_row(Column *column, PyObject *rows, Py_ssize_t row, PyObject *key) {
    PyObject *given = PyList_GetItem(rows, row);
    if (!given) return -1;
    if (key == Py_None) return store(column, row, given);
    if (!PyDict_CheckExact(given)) return 1;
    Py_INCREF(given); /* Comparing keys may run code that changes the list. */
    PyObject *value = PyDict_GetItemWithError(given, key);
    int outcome = value ? store(column, row, value) : PyErr_Occurred() ? -1 : 1;
    Py_DECREF(given);
    return outcome;
}

static PyObject *buffers_of(const Column *column) {
    Py_ssize_t bits = (column->count + 7) / 8;
    int has_offsets = is_text(column->type);
    Py_ssize_t size = has_offsets ? column->used : column->type == &PyBool_Type ? bits : 8 * column->count;
    return Py_BuildValue("Ony#y#y#", column->type ? column->type : Py_TYPE(Py_None), column->nulls, column->validity, bits,
                         column->offsets, has_offsets ? 4 * (column->count + 1) : 0, column->data, size);
}

/* Returns -1 with an exception. column_close is safe afterwards either way. */
static int column_open(Column *column, Py_ssize_t count) {
    *column = (Column){NULL, count, 0, 0, 8 * (count + 1), calloc(count / 8 + 1, 1), calloc(count + 1, 8), calloc(count + 1, 4)};
    return column->validity && column->data && column->offsets ? 0 : (PyErr_NoMemory(), -1);
}

static void column_close(Column *column) {
    free(column->validity);
    free(column->data);
    free(column->offsets);
}

static PyObject *pack(PyObject *self, PyObject *args) {
    PyObject *rows, *key;
    if (!PyArg_ParseTuple(args, "O!O", &PyList_Type, &rows, &key)) return NULL;
    Py_ssize_t count = PyList_Size(rows);
    Column column;
    int outcome = column_open(&column, count);
    for (Py_ssize_t row = 0; row < count && !outcome; row++) {
        outcome = store_row(&column, rows, row, key);
        column.offsets[row + 1] = (int32_t)column.used;
    }
    PyObject *result = outcome < 0 ? NULL : outcome ? Py_NewRef(Py_None) : buffers_of(&column);
    column_close(&column);
    return result;
}

/* ---- pack_dicts: row by row, as the dicts lie in memory. Nothing here runs Python code, so nothing changes them. ---- */

typedef struct {
    PyObject *key;
    Column column;
} Keyed;

/* The size of each row, if all are dicts of one size. Else 0. */
static Py_ssize_t common_size(PyObject *rows) {
    Py_ssize_t size = 0;
    for (Py_ssize_t row = 0; row < PyList_Size(rows); row++) {
        PyObject *given = PyList_GetItem(rows, row);
        if (!PyDict_CheckExact(given) || (row && PyDict_Size(given) != size)) return 0;
        size = PyDict_Size(given);
    }
    return size;
}

static int store_dict(Keyed *columns, Py_ssize_t row, PyObject *given) {
    PyObject *key, *value;
    for (Py_ssize_t position = 0; PyDict_Next(given, &position, &key, &value); columns++) {
        if (!row) columns->key = key;
        if (!PyUnicode_CheckExact(key) || (key != columns->key && PyUnicode_Compare(key, columns->key))) return 1;
        int outcome = store(&columns->column, row, value);
        if (outcome) return outcome;
        columns->column.offsets[row + 1] = (int32_t)columns->column.used;
    }
    return 0;
}

static PyObject *all_buffers(const Keyed *columns, Py_ssize_t width) {
    PyObject *list = PyList_New(width);
    for (Py_ssize_t i = 0; list && i < width; i++) {
        PyObject *buffers = buffers_of(&columns[i].column);
        if (!buffers || PyList_SetItem(list, i, buffers)) Py_CLEAR(list);
    }
    return list;
}

static PyObject *pack_dicts(PyObject *self, PyObject *args) {
    PyObject *rows;
    if (!PyArg_ParseTuple(args, "O!", &PyList_Type, &rows)) return NULL;
    Py_ssize_t count = PyList_Size(rows), width = common_size(rows);
    if (!width) Py_RETURN_NONE;
    Keyed *columns = calloc(width, sizeof *columns);
    if (!columns) return PyErr_NoMemory();
    int outcome = 0;
    for (Py_ssize_t i = 0; i < width && !outcome; i++) outcome = column_open(&columns[i].column, count);
    for (Py_ssize_t row = 0; row < count && !outcome; row++) outcome = store_dict(columns, row, PyList_GetItem(rows, row));
    PyObject *result = outcome < 0 ? NULL : outcome ? Py_NewRef(Py_None) : all_buffers(columns, width);
    for (Py_ssize_t i = 0; i < width; i++) column_close(&columns[i].column);
    free(columns);
    return result;
}

/* ---- weigh ---- */

/* The bytes of a text, and 0 for any other plain value. -1 if it is not plain. */
static Py_ssize_t text_size(PyObject *value) {
    Py_ssize_t size = 0;
    int overflows = 0;
    if (PyUnicode_CheckExact(value)) return PyUnicode_AsUTF8AndSize(value, &size) ? size : (PyErr_Clear(), -1);
    if (PyBytes_CheckExact(value)) return PyBytes_Size(value);
    if (PyLong_CheckExact(value)) return PyLong_AsLongLongAndOverflow(value, &overflows), overflows ? -1 : 0;
    return value == Py_None || PyFloat_CheckExact(value) || PyBool_Check(value) ? 0 : -1;
}

static PyObject *weigh(PyObject *self, PyObject *record) {
    enum { ENTRY_BYTES = 10 };
    if (!PyDict_Check(record)) return refuse("expected a dict"), NULL;
    PyObject *key, *value;
    int64_t size = 0;
    for (Py_ssize_t position = 0; PyDict_Next(record, &position, &key, &value);) {
        Py_ssize_t of_key = text_size(key), of_value = text_size(value);
        if (of_key < 0 || of_value < 0) Py_RETURN_NONE;
        size += ENTRY_BYTES + of_key + of_value;
    }
    return PyLong_FromLongLong(size);
}

static PyMethodDef methods[] = {
    {"pack", pack, METH_VARARGS}, {"pack_dicts", pack_dicts, METH_VARARGS}, {"weigh", weigh, METH_O}, {NULL}};
KERNEL_MODULE(cells, methods)
