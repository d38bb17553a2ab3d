/* CSV text to Arrow string columns. twin/csv.py says what each function does. */
#include "kernel.h"

enum { ROW, BLANK, EMPTY, RAGGED, MISQUOTED, HEADER, UNFINISHED, NO_MEMORY };
enum { SPACE = 1, QUOTE = 2, STARTS_NULL = 4 };
enum { STEP = 16 }; /* Bytes searched or copied at once. */
enum { LONGEST_QUOTED = 16 << 20 };

typedef struct {
    const uint8_t *mark, *end; /* The whole delimiter, and the end of the data. */
    Py_ssize_t mark_size, row_cells;
    int quote, escape, comment, trim, strays_are_text, final;
    int delimiter; /* The delimiter if it is one byte, else -1. */
    int is_simple; /* Whether every such byte outside quotes ends a cell. */
} Syntax;

#define SYNTAX_FORMAT "p(y#iiipnp)"
#define SYNTAX_FIELDS(s) &s.final, &s.mark, &s.mark_size, &s.quote, &s.escape, &s.comment, &s.trim, &s.row_cells, &s.strays_are_text

static inline int escapes_anywhere(const Syntax *syntax) { return syntax->quote < 0 && syntax->escape >= 0; }

static void syntax_finish(Syntax *syntax, const uint8_t *end) {
    syntax->end = end;
    syntax->delimiter = syntax->mark_size == 1 ? *syntax->mark : -1;
    syntax->is_simple = syntax->mark_size == 1 && !escapes_anywhere(syntax);
}

typedef struct {
    int32_t *offsets; /* NULL for a column that is not wanted. */
    uint8_t *data;
    size_t room;
} Column;

typedef struct {
    const uint8_t *bytes;
    size_t size;
} Text;

/* Cells are written as those of row `rows`, and the next record overwrites them unless it is counted. */
typedef struct {
    Column *columns;
    Text *nulls;
    Py_ssize_t width, rows, null_count;
    size_t longest_null;
    uint8_t *special; /* By byte: why a cell that starts with it may not be a plain one. */
} Table;

typedef struct {
    const uint8_t *stop, *after;
    int64_t cells, lines;
    int quoted, filled, overfilled;
} Record;

#ifdef X86_64
/* A bit for each of STEP bytes that is a delimiter or a line end. */
static inline uint64_t stops_at(const uint8_t *at, uint8_t delimiter) {
    __m128i bytes = _mm_loadu_si128((const __m128i *)at);
    __m128i ends = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r')));
    return (uint64_t)_mm_movemask_epi8(_mm_or_si128(ends, _mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)delimiter))));
}
#endif

/* The first delimiter or line end, else the end. */
static inline const uint8_t *find_stop(const uint8_t *at, const uint8_t *end, uint8_t delimiter) {
#ifdef X86_64
    for (; end - at >= STEP; at += STEP) {
        uint64_t found = stops_at(at, delimiter);
        if (found) return at + trailing_zeros(found);
    }
#endif
    while (at < end && *at != delimiter && *at != '\n' && *at != '\r') at++;
    return at;
}

/* The text must not end between a CR and its LF. */
static int64_t count_lines(const uint8_t *at, const uint8_t *end) {
    int64_t lines = at < end && (end[-1] == '\n' || end[-1] == '\r');
    while (end - at > 1) {
        int size = end - at > 240 ? 240 : (int)(end - at - 1);
        uint8_t some = 0; /* A narrow sum lets the compiler use vectors. */
        for (int i = 0; i < size; i++) some += (at[i] == '\n') | ((at[i] == '\r') & (at[i + 1] != '\n'));
        lines += some;
        at += size;
    }
    return lines;
}

static inline int is_space(uint8_t c, const Syntax *syntax) { return (c == ' ' || c == '\t') && c != syntax->delimiter; }

static inline int ends_line(const uint8_t *at, const Syntax *syntax) { return at == syntax->end || *at == '\n' || *at == '\r'; }

/* The size of the delimiter that starts here, else 0. Without a mark it is any run of spaces and tabs. */
static size_t delimiter_at(const uint8_t *at, const Syntax *syntax) {
    size_t size = (size_t)syntax->mark_size, left = (size_t)(syntax->end - at);
    if (size) return left >= size && *at == *syntax->mark && !memcmp(at, syntax->mark, size) ? size : 0;
    while (size < left && is_space(at[size], syntax)) size++;
    return size;
}

static inline const uint8_t *skip_padding(const uint8_t *at, const Syntax *syntax) {
    while (at < syntax->end && is_space(*at, syntax) && (syntax->is_simple || !delimiter_at(at, syntax))) at++;
    return at;
}

/* The byte that an escape outside quotes stands for together with the next one, else -1. */
static int unescaped(const uint8_t *at, const uint8_t *end, const Syntax *syntax) {
    if (*at != syntax->escape || end - at < 2) return -1;
    int c = at[1];
    if (c == syntax->escape || c == '"' || c == '\n' || c == ' ' || c == '\t' || (syntax->mark_size && c == *syntax->mark)) return c;
    return c == 't' ? '\t' : c == 'n' ? '\n' : c == 'r' ? '\r' : c == '0' ? 0 : -1;
}

/* As find_stop, for any syntax. `*kept` is moved past the last escaped byte, which trimming must leave. */
static const uint8_t *find_cell_end(const uint8_t *at, const Syntax *syntax, const uint8_t **kept) {
    for (; !ends_line(at, syntax) && !delimiter_at(at, syntax); at++)
        if (escapes_anywhere(syntax) && unescaped(at, syntax->end, syntax) >= 0) *kept = ++at + 1;
    return at;
}

/* Whether each line that starts before `stop` is blank, or is a whole row if quotes are text. */
static int are_rows(const uint8_t *at, const uint8_t *stop, const Syntax *syntax) {
    for (; at <= stop; at++) {
        const uint8_t *first = at;
        Py_ssize_t cells = 1;
        while (!ends_line(at, syntax)) {
            size_t size = delimiter_at(at, syntax);
            cells += size > 0;
            at += size ? size : 1;
        }
        if (at > first && cells != syntax->row_cells) return 0;
        if (at == syntax->end) break;
    }
    return 1;
}

/* Whether these two characters within quotes stand for the second alone. */
static inline int is_pair(const uint8_t *at, const uint8_t *end, const Syntax *syntax) {
    return end - at > 1 && ((at[0] == syntax->quote && at[1] == syntax->quote) ||
                            (at[0] == syntax->escape && (at[1] == syntax->quote || at[1] == syntax->escape)));
}

static const uint8_t *find_closing_quote(const uint8_t *at, const Syntax *syntax, int *has_pairs) {
    const uint8_t *end = syntax->end - at > LONGEST_QUOTED ? at + LONGEST_QUOTED : syntax->end;
    for (; at < end; at++) {
        if (syntax->escape < 0 && !(at = memchr(at, syntax->quote, end - at))) break;
        if (is_pair(at, syntax->end, syntax)) *has_pairs = 1, at++;
        else if (*at == syntax->quote) return at;
    }
    return NULL;
}

static inline int store(const Table *table, Column *column, const uint8_t *at, size_t size, int has_pairs, const Syntax *syntax) {
    size_t used = (size_t)column->offsets[table->rows];
    if (used + size + STEP > column->room) {
        uint8_t *larger = realloc(column->data, column->room = 2 * (used + size + STEP));
        if (!larger) return -1;
        column->data = larger;
    }
    uint8_t *out = column->data + used;
    if (has_pairs && escapes_anywhere(syntax)) {
        const uint8_t *end = at + size;
        for (size = 0; at < end; at++) {
            int meant = unescaped(at, end, syntax);
            out[size++] = meant < 0 ? *at : (uint8_t)meant;
            at += meant >= 0;
        }
    } else if (has_pairs) {
        const uint8_t *end = at + size;
        for (size = 0; at < end; at++) out[size++] = *(at += is_pair(at, end, syntax));
    } else if (size <= STEP && syntax->end - at >= STEP) {
        memcpy(out, at, STEP);
    } else {
        memcpy(out, at, size);
    }
    if (table->null_count && size <= table->longest_null)
        for (Py_ssize_t i = 0; i < table->null_count; i++)
            if (size && size == table->nulls[i].size && *out == *table->nulls[i].bytes && !memcmp(out, table->nulls[i].bytes, size)) size = 0;
    column->offsets[table->rows + 1] = (int32_t)(used + size);
    return 0;
}

/* Stores a run of short cells that need no trimming or unquoting, and gives the start of the first other cell.
   Finding their ends 64 bytes at a time halves the cost of a row. Without this, read_record does the same. */
static inline const uint8_t *store_plain_cells(const uint8_t *at, const Syntax *syntax, const Table *table, Record *record) {
#ifdef X86_64
    const uint8_t *first = at, *special = table->special, delimiter = (uint8_t)syntax->delimiter;
    Column *next = table->columns + record->cells, *last = table->columns + table->width;
    Py_ssize_t rows = table->rows;
    for (const uint8_t *window = at; syntax->end - window >= 5 * STEP; window += 4 * STEP) {
        uint64_t stops = 0;
        for (int i = 0; i < 4; i++) stops |= stops_at(window + i * STEP, delimiter) << i * STEP;
        for (; stops; stops &= stops - 1, next++) {
            const uint8_t *stop = window + trailing_zeros(stops);
            size_t size = (size_t)(stop - at);
            if (next == last) goto done;
            if (*stop != delimiter || size > STEP) goto done;
            const uint8_t *final = size ? stop - 1 : stop; /* An empty cell has no last byte, so its delimiter stands in. */
            if (special[*at] || special[*final] & SPACE) goto done;
            if (next->offsets) {
                int32_t *offsets = next->offsets + rows, used = *offsets;
                if ((size_t)used + STEP > next->room) goto done;
                memcpy(next->data + used, at, STEP);
                offsets[1] = used + (int32_t)size;
            }
            at = stop + 1;
        }
        if (at <= window) break;
    }
done:;
    int64_t cells = next - table->columns - record->cells;
    record->filled |= at - first > cells;
    record->cells += cells;
#endif
    return at;
}

/* Reads the record at `at`, which is before the end. Gives ROW, MISQUOTED, UNFINISHED or NO_MEMORY. */
static inline int read_record(const uint8_t *at, const Syntax syntax, const Table table, Record *out) {
    const uint8_t *first = at, *end = syntax.end;
    Record record = {0};
    int state = ROW;
    if (!syntax.mark_size) at += delimiter_at(at, &syntax);
    if (*first != syntax.comment) for (;;) {
        if (syntax.is_simple && record.cells < table.width && at < end && !table.special[*at])
            at = store_plain_cells(at, &syntax, &table, &record);
        const uint8_t *start = syntax.trim ? skip_padding(at, &syntax) : at, *stop = NULL;
        int has_pairs = 0;
        if (start < end && *start == syntax.quote) {
            stop = find_closing_quote(start + 1, &syntax, &has_pairs);
            if (!stop && !syntax.final && end - start <= LONGEST_QUOTED) return UNFINISHED;
            if (stop) at = skip_padding(stop + 1, &syntax);
            if (stop && !(at < end && *at == syntax.delimiter) && !ends_line(at, &syntax) && !delimiter_at(at, &syntax)) stop = NULL;
            if (stop && find_stop(start + 1, end, (uint8_t)syntax.quote) != stop) {
                int64_t lines = count_lines(start, stop);
                if (lines && syntax.row_cells && are_rows(first, stop, &syntax)) stop = NULL;
                else record.lines += lines;
            }
            if (!stop && !syntax.strays_are_text) {
                state = MISQUOTED;
                at = start;
                break;
            }
        }
        if (stop) {
            record.quoted = 1;
            start++;
        } else {
            const uint8_t *kept = start;
            stop = at = syntax.is_simple ? find_stop(start, end, (uint8_t)syntax.delimiter) : find_cell_end(start, &syntax, &kept);
            if ((has_pairs = kept > start)) {
                if (kept == end && end[-1] == '\n' && !syntax.final) return UNFINISHED;
                record.lines += count_lines(start, stop);
            }
            /* Most cells do not end in a space, so that is asked first: whether a cell is empty is hard to predict. */
            if (syntax.trim && stop > first && stop[-1] <= ' ')
                while (stop > kept && is_space(stop[-1], &syntax)) stop--;
        }
        record.filled |= stop > start;
        if (record.cells >= table.width) {
            record.overfilled |= stop > start;
        } else if (table.columns[record.cells].offsets) {
            if (store(&table, &table.columns[record.cells], start, (size_t)(stop - start), has_pairs, &syntax)) return NO_MEMORY;
        }
        record.cells++;
        if (at < end && *at == syntax.delimiter) {
            at++;
            continue;
        }
        if (ends_line(at, &syntax)) break;
        at += delimiter_at(at, &syntax);
        if (!syntax.mark_size && ends_line(at, &syntax)) break;
    }
    record.stop = record.after = find_stop(at, end, '\n');
    if (record.stop < end) {
        record.after += 1 + (end - record.stop > 1 && record.stop[0] == '\r' && record.stop[1] == '\n');
        record.lines++;
    }
    *out = record;
    return state;
}

static PyObject *scan(PyObject *self, PyObject *args) {
    const uint8_t *data;
    Py_ssize_t size;
    Syntax syntax;
    if (!PyArg_ParseTuple(args, "y#" SYNTAX_FORMAT, &data, &size, SYNTAX_FIELDS(syntax))) return NULL;
    syntax_finish(&syntax, data + size);
    const uint8_t *at = syntax.end;
    int joins_lines = syntax.quote >= 0 ? syntax.quote : syntax.escape;
    long long lines;
    Py_BEGIN_ALLOW_THREADS
    Record record;
    if (joins_lines >= 0 && memchr(data, joins_lines, (size_t)size))
        for (at = data; at < syntax.end && read_record(at, syntax, (Table){0}, &record) != UNFINISHED;) at = record.after;
    lines = count_lines(data, at);
    Py_END_ALLOW_THREADS
    return Py_BuildValue("nL", (Py_ssize_t)(at - data), lines);
}

typedef struct {
    Py_ssize_t least, most;
    int keep_empty;
    Text header;
} Shape;

static int classify(const uint8_t *at, const Record *record, const Shape *shape, Py_ssize_t width) {
    if (!record->quoted && !record->filled) {
        if (record->cells == 0 || (record->cells == 1 && width != 1)) return BLANK;
        if (!shape->keep_empty) return EMPTY;
    }
    size_t size = (size_t)(record->stop - at);
    if (size && size == shape->header.size && !memcmp(at, shape->header.bytes, size)) return HEADER;
    return shape->least <= record->cells && record->cells <= shape->most && !record->overfilled ? ROW : RAGGED;
}

static int table_open(Table *table, const Syntax *syntax, const uint8_t *keep, PyObject *nulls, Py_ssize_t most_rows) {
    table->null_count = PyTuple_Size(nulls);
    table->nulls = calloc((size_t)table->null_count + 1, sizeof(Text));
    table->columns = calloc((size_t)table->width + 1, sizeof(Column));
    table->special = calloc(256, 1);
    if (!table->nulls || !table->columns || !table->special) return PyErr_NoMemory(), -1;
    for (int c = 0; c < 256; c++) table->special[c] = SPACE * is_space((uint8_t)c, syntax) | QUOTE * (c == syntax->quote);
    for (Py_ssize_t i = 0, size; i < table->null_count; i++) {
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(nulls, i), (char **)&table->nulls[i].bytes, &size)) return -1;
        table->nulls[i].size = (size_t)size;
        if (size) table->special[*table->nulls[i].bytes] |= STARTS_NULL;
        if ((size_t)size > table->longest_null) table->longest_null = (size_t)size;
    }
    for (Py_ssize_t i = 0; i < table->width; i++) {
        if (!keep[i]) continue;
        if (!(table->columns[i].offsets = malloc(((size_t)most_rows + 1) * 4))) return PyErr_NoMemory(), -1;
        table->columns[i].offsets[0] = 0;
    }
    return 0;
}

static void table_close(Table *table) {
    for (Py_ssize_t i = 0; table->columns && i < table->width; i++) {
        free(table->columns[i].offsets);
        free(table->columns[i].data);
    }
    free(table->columns);
    free(table->nulls);
    free(table->special);
}

static void copy_out(const Column *column, Py_ssize_t rows, uint8_t **to) {
    const int32_t *offsets = column->offsets;
    Py_ssize_t row = 0;
    memset(to[0], 0, ((size_t)rows + 7) / 8);
#ifdef X86_64
    for (; rows - row >= 4; row += 4) {
        __m128i starts = _mm_loadu_si128((const __m128i *)(offsets + row)), ends = _mm_loadu_si128((const __m128i *)(offsets + row + 1));
        to[0][row >> 3] |= _mm_movemask_ps(_mm_castsi128_ps(_mm_cmpgt_epi32(ends, starts))) << (row & 7);
    }
#endif
    for (; row < rows; row++) to[0][row >> 3] |= (offsets[row + 1] > offsets[row]) << (row & 7);
    memcpy(to[1], offsets, ((size_t)rows + 1) * 4);
    if (offsets[rows]) memcpy(to[2], column->data, (size_t)offsets[rows]);
}

/* Makes all the bytes objects first, so that they can be filled without the GIL. */
static PyObject *table_buffers(const Table *table) {
    uint8_t **targets = calloc((size_t)table->width + 1, 3 * sizeof *targets);
    PyObject *all = targets ? PyList_New(0) : PyErr_NoMemory();
    for (Py_ssize_t i = 0; all && i < table->width; i++) {
        if (!table->columns[i].offsets) continue;
        PyObject *three = Py_BuildValue("NNN", PyBytes_FromStringAndSize(NULL, (table->rows + 7) / 8),
                                        PyBytes_FromStringAndSize(NULL, (table->rows + 1) * 4),
                                        PyBytes_FromStringAndSize(NULL, table->columns[i].offsets[table->rows]));
        for (int part = 0; three && part < 3; part++) targets[3 * i + part] = (uint8_t *)PyBytes_AsString(PyTuple_GetItem(three, part));
        if (!three || PyList_Append(all, three)) Py_CLEAR(all);
        Py_XDECREF(three);
    }
    Py_BEGIN_ALLOW_THREADS
    for (Py_ssize_t i = 0; all && i < table->width; i++)
        if (table->columns[i].offsets) copy_out(&table->columns[i], table->rows, targets + 3 * i);
    Py_END_ALLOW_THREADS
    free(targets);
    return all;
}

static PyObject *columns(PyObject *self, PyObject *args) {
    const uint8_t *data, *keep;
    Py_ssize_t size, header_size, count = 0;
    PyObject *nulls, *result = NULL;
    Py_buffer records;
    Syntax syntax;
    Shape shape;
    Table table = {0};
    if (!PyArg_ParseTuple(args, "y#" SYNTAX_FORMAT "(nnp)y#O!y#w*", &data, &size, SYNTAX_FIELDS(syntax), &shape.least, &shape.most,
                          &shape.keep_empty, &keep, &table.width, &PyTuple_Type, &nulls, &shape.header.bytes, &header_size, &records))
        return NULL;
    Py_ssize_t room = records.len / (5 * 8);
    shape.header.size = (size_t)header_size;
    syntax_finish(&syntax, data + size);
    if (size > INT32_MAX) {
        refuse("too much text for 32-bit offsets");
    } else if (!table_open(&table, &syntax, keep, nulls, room)) {
        const uint8_t *at = data;
        long long lines = 0;
        int state = ROW;
        Py_BEGIN_ALLOW_THREADS
        for (Record record; at < syntax.end && count < room; at = record.after, lines += record.lines) {
            if ((state = read_record(at, syntax, table, &record)) >= UNFINISHED) break;
            if (state == ROW && (state = classify(at, &record, &shape, table.width)) == ROW) {
                for (int64_t lacking = record.cells; lacking < table.width; lacking++) {
                    int32_t *offsets = table.columns[lacking].offsets;
                    if (offsets) offsets[table.rows + 1] = offsets[table.rows];
                }
                table.rows++;
            }
            int64_t facts[5] = {at - data, record.stop - data, lines, record.cells, state};
            memcpy((uint8_t *)records.buf + count++ * sizeof facts, facts, sizeof facts);
        }
        Py_END_ALLOW_THREADS
        result = state == NO_MEMORY ? PyErr_NoMemory() : Py_BuildValue("nLnN", (Py_ssize_t)(at - data), lines, count, table_buffers(&table));
    }
    table_close(&table);
    PyBuffer_Release(&records);
    return result;
}

static PyMethodDef methods[] = {
    {"scan", scan, METH_VARARGS, NULL},
    {"columns", columns, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

KERNEL_MODULE(csv, methods)
