/* Loops over numbers that numpy needs many passes for. */
#include "kernel.h"

#include <math.h>

/* A fused multiply-add rounds otherwise than the twin does. */
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off")
#endif

/* Whether the buffer holds exactly `rows` times `width` items of eight bytes. */
static int holds(const Py_buffer *buffer, Py_ssize_t rows, Py_ssize_t width) {
    if (rows < 0 || width < 0 || buffer->len % 8) return 0;
    return width ? buffer->len / 8 / width == rows && buffer->len / 8 % width == 0 : buffer->len == 0;
}

static void normalize_rows(const double *restrict row, Py_ssize_t rows, Py_ssize_t width, int squared,
                           double *restrict out, double *restrict norms) {
    for (Py_ssize_t r = 0; r < rows; r++, row += width, out += width) {
        double sum = 0;
        for (Py_ssize_t i = 0; i < width; i++) sum += squared ? row[i] * row[i] : fabs(row[i]);
        double norm = norms[r] = squared ? sqrt(sum) : sum;
        for (Py_ssize_t i = 0; i < width; i++) out[i] = row[i] / norm;
    }
}

static PyObject *normalize(PyObject *self, PyObject *args) {
    Py_buffer matrix, out, norms;
    int squared;
    if (!PyArg_ParseTuple(args, "y*pw*w*", &matrix, &squared, &out, &norms)) return NULL;
    Py_ssize_t rows = norms.len / 8, width = rows ? matrix.len / 8 / rows : 0;
    int failed = holds(&matrix, rows, width) && out.len == matrix.len ? 0 : refuse("the shapes do not agree");
    if (!failed) {
        Py_BEGIN_ALLOW_THREADS
        normalize_rows(matrix.buf, rows, width, squared, out.buf, norms.buf);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&matrix), PyBuffer_Release(&out), PyBuffer_Release(&norms);
    return failed ? NULL : Py_NewRef(Py_None);
}

typedef struct {
    int64_t earlier, factor;
} Term;

static int check_terms(const Term *terms, Py_ssize_t count, Py_ssize_t width) {
    for (Py_ssize_t t = 0; t < count; t++)
        if (terms[t].earlier < -1 || terms[t].earlier >= t || terms[t].factor < 0 || terms[t].factor >= width)
            return refuse("a term is out of range");
    return 0;
}

static void multiply_rows(const double *restrict row, Py_ssize_t rows, Py_ssize_t width, const Term *terms,
                          Py_ssize_t count, double *restrict out) {
    for (Py_ssize_t r = 0; r < rows; r++, row += width, out += count)
        for (Py_ssize_t t = 0; t < count; t++)
            out[t] = terms[t].earlier < 0 ? row[terms[t].factor] : out[terms[t].earlier] * row[terms[t].factor];
}

static PyObject *products(PyObject *self, PyObject *args) {
    Py_buffer matrix, terms, out;
    if (!PyArg_ParseTuple(args, "y*y*w*", &matrix, &terms, &out)) return NULL;
    Py_ssize_t count = terms.len / sizeof(Term), rows = count ? out.len / 8 / count : 0;
    Py_ssize_t width = rows ? matrix.len / 8 / rows : 0;
    int failed = holds(&matrix, rows, width) && holds(&out, rows, count) ? 0 : refuse("the shapes do not agree");
    if (!failed && rows && !(failed = check_terms(terms.buf, count, width))) {
        Py_BEGIN_ALLOW_THREADS
        multiply_rows(matrix.buf, rows, width, terms.buf, count, out.buf);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&matrix), PyBuffer_Release(&terms), PyBuffer_Release(&out);
    return failed ? NULL : Py_NewRef(Py_None);
}

static Py_ssize_t pair_points(double *values, int64_t *weights, Py_ssize_t count, int64_t bit, Py_ssize_t least) {
    Py_ssize_t holders = 0, paired = 0, kept = 1;
    for (Py_ssize_t i = 1; i < count - 1; i++) holders += (weights[i] & bit) != 0;
    if (holders < least || holders < 4) return count;
    holders -= holders % 4;
    const int64_t changes[] = {-bit, bit, bit, -bit};
    for (Py_ssize_t i = 1; i < count; i++) {
        int64_t pairs = ((weights[i] & bit) != 0) & (paired < holders);
        int64_t weight = (int64_t)((uint64_t)weights[i] + (uint64_t)(pairs * changes[paired & 3]));
        paired += pairs;
        values[kept] = values[i], weights[kept] = weight;
        kept += weight != 0;
    }
    return kept;
}

static PyObject *pair_up(PyObject *self, PyObject *args) {
    Py_buffer values, weights;
    long long bit;
    Py_ssize_t least, kept = 0;
    if (!PyArg_ParseTuple(args, "w*w*Ln", &values, &weights, &bit, &least)) return NULL;
    int failed = values.len == weights.len && bit > 0 ? 0 : refuse("expected one weight per value, and a bit");
    if (!failed) {
        Py_BEGIN_ALLOW_THREADS
        kept = pair_points(values.buf, weights.buf, values.len / 8, bit, least);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&values), PyBuffer_Release(&weights);
    return failed ? NULL : PyLong_FromSsize_t(kept);
}

static PyMethodDef methods[] = {
    {"normalize", normalize, METH_VARARGS},
    {"products", products, METH_VARARGS},
    {"pair_up", pair_up, METH_VARARGS},
    {NULL},
};
KERNEL_MODULE(numeric, methods)
