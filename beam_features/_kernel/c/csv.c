/* CSV text to Arrow string columns. twin/csv.py says what each function does. */
#include "vectors.h"

enum { ROW, BLANK, EMPTY, RAGGED, MISQUOTED, HEADER, UNFINISHED, NO_MEMORY };
enum { SPACE = 1, QUOTE = 2, STARTS_NULL = 4 };
enum { TILE_CELLS = 4096, TILE_ROWS = 16 }; /* A tile has about that many cells, and room for at least that many rows. */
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

/* A run of plain rows, which are those with one cell for each column and no quote. It is small enough for the cache. */
typedef struct {
    const uint8_t *data;
    int32_t *bounds; /* For each row, where in `data` the byte before it lies, then each delimiter, then its line end. */
    Py_ssize_t rows, room;
    int has_spaces;
} Tile;

typedef struct {
    const uint8_t *stop, *after;
    int64_t cells, lines;
    int quoted, filled, overfilled;
} Record;

/* The first delimiter or line end, else the end. */
static inline const uint8_t *find_stop(const uint8_t *at, const uint8_t *end, uint8_t delimiter) {
    for (; end - at >= STEP; at += STEP) {
        int place = first_match(at, delimiter, '\n', '\r');
        if (place < STEP) return at + place;
    }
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

static inline int store(const Table *table, Column *column, Py_ssize_t row, const uint8_t *at, size_t size, int has_pairs,
                        const Syntax *syntax) {
    size_t used = (size_t)column->offsets[row];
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
    column->offsets[row + 1] = (int32_t)(used + size);
    return 0;
}

/* Stores a run of short cells that need no trimming or unquoting, and gives the start of the first other cell.
   Finding their ends 64 bytes at a time halves the cost of a row. Without this, read_record does the same. */
static inline const uint8_t *store_plain_cells(const uint8_t *at, const Syntax *syntax, const Table *table, Record *record) {
    const uint8_t *first = at, *special = table->special, delimiter = (uint8_t)syntax->delimiter;
    Column *next = table->columns + record->cells, *last = table->columns + table->width;
    Py_ssize_t rows = table->rows;
    for (const uint8_t *window = at; syntax->end - window >= WINDOW + STEP; window += WINDOW) {
        uint64_t stops = matches_baseline(window, '\n', '\r') | matches_baseline(window, delimiter, delimiter);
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
            Column *column = &table.columns[record.cells];
            if (store(&table, column, table.rows, start, (size_t)(stop - start), has_pairs, &syntax)) return NO_MEMORY;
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

/* Writes where each set bit lies, eight at a time, since a loop of their exact number would be mispredicted. */
INLINE void put_places(int32_t *out, uint64_t bits, int32_t first) {
    do {
        for (int i = 0; i < 8; i++, bits &= bits - 1) *out++ = first + trailing_zeros(bits | (uint64_t)1 << 63);
    } while (bits);
}

/* Adds the line at `at` to the tile if it is a plain row that is not blank. Gives its line end, else NULL. */
INLINE const uint8_t *add_plain_row(Tile *tile, const uint8_t *at, const Syntax *syntax, Py_ssize_t width, Matches matches) {
    const uint8_t delimiter = (uint8_t)syntax->delimiter, quote = syntax->quote < 0 ? '\n' : (uint8_t)syntax->quote;
    int32_t *bounds = tile->bounds + tile->rows * (width + 1);
    Py_ssize_t cells = 1;
    uint64_t any_spaces = 0, any_text = 0;
    bounds[0] = (int32_t)(at - tile->data) - 1;
    for (; syntax->end - at >= WINDOW + STEP; at += WINDOW) {
        uint64_t ends = matches(at, '\n', '\r');
        uint64_t in_row = (ends - 1) & ~ends;
        uint64_t delimiters = matches(at, delimiter, delimiter) & in_row;
        uint64_t spaces = matches(at, ' ', '\t') & in_row & ~delimiters;
        if (matches(at, quote, quote) & in_row) return NULL;
        any_spaces |= spaces;
        any_text |= in_row & ~delimiters & ~spaces;
        put_places(bounds + cells, delimiters, (int32_t)(at - tile->data));
        if ((cells += count_ones(delimiters)) > width) return NULL;
        if (!ends) continue;
        if (cells < width || !any_text) return NULL;
        at += trailing_zeros(ends);
        bounds[width] = (int32_t)(at - tile->data);
        tile->has_spaces |= any_spaces != 0;
        return at;
    }
    return NULL;
}

NO_INLINE int store_trimmed(const Table *table, Column *column, Py_ssize_t row, const uint8_t *at, const uint8_t *stop,
                            const Syntax *syntax) {
    while (syntax->trim && at < stop && is_space(*at, syntax)) at++;
    while (syntax->trim && at < stop && is_space(stop[-1], syntax)) stop--;
    return store(table, column, row, at, (size_t)(stop - at), 0, syntax);
}

/* One column of a tile. Only if `is_careful` may a cell need trimming or be a null value. */
INLINE int store_column(const Table *table, Py_ssize_t number, const Tile *tile, int is_careful, const Syntax *syntax) {
    Column *column = &table->columns[number];
    const Py_ssize_t stride = table->width + 1, last = table->rows + tile->rows;
    const int32_t *bounds = tile->bounds + number;
    const uint8_t *data = tile->data, *special = table->special;
    int32_t *offsets = column->offsets;
    uint8_t *out = column->data;
    size_t used = (size_t)offsets[table->rows], room = column->room;
    for (Py_ssize_t row = table->rows; row < last; row++, bounds += stride) {
        const uint8_t *at = data + (bounds[0] + 1);
        size_t size = (size_t)(bounds[1] - bounds[0] - 1);
        if (size > STEP || used + STEP > room || (is_careful && special[*at] | (special[at[size - (size > 0)]] & SPACE))) {
            if (store_trimmed(table, column, row, at, at + size, syntax)) return -1;
            out = column->data;
            room = column->room;
            used = (size_t)offsets[row + 1];
        } else {
            prefetch(out + used + 1024); /* For the next tile: there are too many columns for the CPU to follow. */
            memcpy(out + used, at, STEP);
            offsets[row + 1] = (int32_t)(used += size);
        }
    }
    return 0;
}

/* How far a block has been read. */
typedef struct {
    const uint8_t *data, *at;
    uint8_t *facts;
    Py_ssize_t count, room;
    long long lines;
} Progress;

static inline void pass_record(Progress *progress, const Record *record, int state) {
    int64_t facts[5] = {progress->at - progress->data, record->stop - progress->data, progress->lines, record->cells, state};
    memcpy(progress->facts + progress->count++ * sizeof facts, facts, sizeof facts);
    progress->at = record->after;
    progress->lines += record->lines;
}

/* Reads plain rows until the tile is full: first the bounds of all their cells, then column by column.
   Neither step branches on a cell's size. Without this, read_record gives the same for twice the cost. */
INLINE int read_tile(Progress *progress, const Syntax *syntax, const Shape *shape, Table *table, Tile *tile, Matches matches) {
    tile->rows = tile->has_spaces = 0;
    while (tile->rows < tile->room && progress->count < progress->room && *progress->at != syntax->comment) {
        Record record = {.cells = table->width, .lines = 1, .filled = 1};
        if (!(record.stop = add_plain_row(tile, progress->at, syntax, table->width, matches))) break;
        if (classify(progress->at, &record, shape, table->width) != ROW) break;
        record.after = record.stop + 1 + (record.stop[0] == '\r' && record.stop[1] == '\n');
        pass_record(progress, &record, ROW);
        tile->rows++;
    }
    int is_careful = table->null_count || (syntax->trim && tile->has_spaces);
    for (Py_ssize_t i = 0; tile->rows && i < table->width; i++) {
        if (!table->columns[i].offsets) continue;
        if (is_careful ? store_column(table, i, tile, 1, syntax) : store_column(table, i, tile, 0, syntax)) return -1;
    }
    table->rows += tile->rows;
    return 0;
}

#ifdef X86_64
TARGET_AVX2 static int read_tile_avx2(Progress *progress, const Syntax *syntax, const Shape *shape, Table *table, Tile *tile) {
    return read_tile(progress, syntax, shape, table, tile, matches_avx2);
}
#endif

/* By the widest instructions that the CPU has, up to `widest`. */
static int read_tile_by(int widest, Progress *progress, const Syntax *syntax, const Shape *shape, Table *table, Tile *tile) {
#ifdef X86_64
    if (widest >= AVX2 && cpu.avx2) return read_tile_avx2(progress, syntax, shape, table, tile);
#endif
    if (widest >= BASELINE) return read_tile(progress, syntax, shape, table, tile, matches_baseline);
    return read_tile(progress, syntax, shape, table, tile, matches_portable);
}

/* Reads one record of any kind. Gives its state. */
static int read_any(Progress *progress, const Syntax *syntax, const Shape *shape, Table *table) {
    Record record;
    int state = read_record(progress->at, *syntax, *table, &record);
    if (state >= UNFINISHED) return state;
    if (state == ROW && (state = classify(progress->at, &record, shape, table->width)) == ROW) {
        for (int64_t lacking = record.cells; lacking < table->width; lacking++) {
            int32_t *offsets = table->columns[lacking].offsets;
            if (offsets) offsets[table->rows + 1] = offsets[table->rows];
        }
        table->rows++;
    }
    pass_record(progress, &record, state);
    return state;
}

/* Gives each column the room that the rows so far foretell, so that few are copied as they grow. If it fails, they grow. */
static void make_room(Table *table, const Progress *progress, const Syntax *syntax) {
    double by_bytes = (double)(syntax->end - progress->data) / (double)(progress->at - progress->data);
    double by_records = (double)progress->room / (double)progress->count;
    double times = 1.25 * (by_bytes < by_records ? by_bytes : by_records);
    for (Column *column = table->columns; column < table->columns + table->width; column++) {
        size_t room = column->offsets ? (size_t)(times * column->offsets[table->rows]) : 0;
        uint8_t *larger = room > column->room ? realloc(column->data, room) : NULL;
        if (!larger) continue;
        column->data = larger;
        column->room = room;
    }
}

/* Returns -1 if memory ran out. */
static int read_block(int widest, Progress *progress, const Syntax *syntax, const Shape *shape, Table *table) {
    Tile tile = {.data = progress->data, .room = TILE_ROWS + TILE_CELLS / (table->width + 1)};
    if (tile.room > progress->room) tile.room = progress->room;
    tile.bounds = malloc(((size_t)tile.room * ((size_t)table->width + 1) + WINDOW) * sizeof *tile.bounds);
    int state = tile.bounds ? ROW : NO_MEMORY;
    int pause = 0; /* Where rows are not plain, a tile is tried only now and then. */
    int has_room = 0;
    while (state < UNFINISHED && progress->at < syntax->end && progress->count < progress->room) {
        if (!has_room && (has_room = table->rows >= TILE_ROWS)) make_room(table, progress, syntax);
        if (pause || !syntax->is_simple || !table->width) {
            state = read_any(progress, syntax, shape, table);
            pause -= pause > 0;
        } else {
            if (read_tile_by(widest, progress, syntax, shape, table, &tile)) state = NO_MEMORY;
            pause = tile.rows == tile.room ? 0 : tile.rows > 1 ? 1 : TILE_ROWS;
        }
    }
    free(tile.bounds);
    return state == NO_MEMORY ? -1 : 0;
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
    for (uint8_t filled[WINDOW]; rows - row >= WINDOW; row += WINDOW) {
        for (int i = 0; i < WINDOW; i++) filled[i] = offsets[row + i + 1] > offsets[row + i];
        uint64_t bits = matches_baseline(filled, 1, 1);
        memcpy(to[0] + row / 8, &bits, 8);
    }
    memset(to[0] + row / 8, 0, (size_t)(rows - row + 7) / 8);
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
    Py_ssize_t size, header_size;
    int widest = AVX2, failed;
    PyObject *nulls, *result = NULL;
    Py_buffer records;
    Syntax syntax;
    Shape shape;
    Table table = {0};
    if (!PyArg_ParseTuple(args, "y#" SYNTAX_FORMAT "(nnp)y#O!y#w*|i", &data, &size, SYNTAX_FIELDS(syntax), &shape.least, &shape.most,
                          &shape.keep_empty, &keep, &table.width, &PyTuple_Type, &nulls, &shape.header.bytes, &header_size, &records,
                          &widest))
        return NULL;
    Py_ssize_t room = records.len / (5 * 8);
    shape.header.size = (size_t)header_size;
    syntax_finish(&syntax, data + size);
    if (size > INT32_MAX) {
        refuse("too much text for 32-bit offsets");
    } else if (!table_open(&table, &syntax, keep, nulls, room)) {
        Progress progress = {.data = data, .at = data, .facts = records.buf, .room = room};
        Py_BEGIN_ALLOW_THREADS
        failed = read_block(widest, &progress, &syntax, &shape, &table);
        Py_END_ALLOW_THREADS
        result = failed ? PyErr_NoMemory()
                        : Py_BuildValue("nLnN", (Py_ssize_t)(progress.at - data), progress.lines, progress.count, table_buffers(&table));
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
