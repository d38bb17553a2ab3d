/* The values of JSON objects, gathered key by key, and those of one key as a column. See twin/jsonl.py. */
#include "kernel.h"

enum { DEEPEST = 32, LONGEST_NUMBER = 64, MOST_KEYS = 8192, SLOTS = 2 * MOST_KEYS, SHORT = 16 };

typedef const uint8_t *At;
static const uint64_t ONES = 0x0101010101010101;

/* It may scribble on up to SHORT bytes from `to` on: a copy of a fixed size is inlined. */
static inline void copy_text(uint8_t *to, At from, size_t size, At readable_end) {
    if (size <= SHORT && readable_end - from >= SHORT) memcpy(to, from, SHORT);
    else memcpy(to, from, size);
}

/* ---- The grammar. Each function takes where a thing starts, and returns where it ends, or NULL. ----
 * The text is a bytes object, so a zero byte follows it. No token but a string holds one, which stops every scan. */

static inline int is_digit(uint8_t byte) { return (uint8_t)(byte - '0') < 10; }

static inline int is_hex(uint8_t byte) { return is_digit(byte) || (uint8_t)((byte | 32) - 'a') < 6; }

static inline int is_line_end(uint8_t byte) { return byte == '\n' || byte == '\r'; }

static inline At skip_blanks(At at) {
    while (*at == ' ' || *at == '\t') at++;
    return at;
}

static inline At skip_digits(At at) {
    if (!is_digit(*at)) return NULL;
    while (is_digit(*++at)) {}
    return at;
}

static inline At skip_word(At at, const char *word) {
    for (; *word; word++)
        if (*at++ != (uint8_t)*word) return NULL;
    return at;
}

static inline At skip_number(At start) {
    At at = start + (*start == '-');
    if (*at == 'I') return skip_word(at, "Infinity");
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.') at = skip_digits(at + 1);
    if (at && (*at | 32) == 'e') at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at && at - start <= LONGEST_NUMBER ? at : NULL;
}

static At skip_escape(At at) {
    if (at[1] == 'u') return is_hex(at[2]) && is_hex(at[3]) && is_hex(at[4]) && is_hex(at[5]) ? at + 6 : NULL;
    return at[1] && strchr("\"\\/bfnrt", at[1]) ? at + 2 : NULL;
}

/* The lowest bit that is set lies in the first of eight bytes that is a quote, a backslash or a control character. */
static inline uint64_t special_bytes(uint64_t word) {
    uint64_t borrows = ((word ^ '"' * ONES) - ONES) | ((word ^ '\\' * ONES) - ONES) | (word - ' ' * ONES);
    return borrows & ~word & 0x80 * ONES;
}

static inline At skip_plain(At at, At end) {
    for (; end - at >= 8; at += 8) {
        uint64_t special = special_bytes(load64(at));
        if (special) return at + trailing_zeros(special) / 8;
    }
    while (*at != '"' && *at != '\\' && *at >= ' ') at++;
    return at;
}

INLINE At skip_string(At at, At end) {
    if (*at++ != '"') return NULL;
    for (;;) {
        at = skip_plain(at, end);
        if (*at == '"') return at + 1;
        if (*at < ' ' || !(at = skip_escape(at))) return NULL;
    }
}

static inline At skip_colon(At at) {
    if (at[0] == ':' && at[1] == ' ' && at[2] > ' ') return at + 2;
    at = skip_blanks(at);
    return *at == ':' ? skip_blanks(at + 1) : NULL;
}

static At skip_collection(At at, At end, int depth);

/* Of an integer of up to seven digits without a sign. No branch depends on how many they are. */
static inline At skip_short_integer(At at, At end) {
    if (end - at < 8) return NULL;
    uint64_t digits = load64(at) ^ '0' * ONES;
    uint64_t others = (digits | (digits + 0x76 * ONES)) & 0x80 * ONES;
    int size = others ? trailing_zeros(others) / 8 : 0;
    int is_whole = (size > 0) & ((size == 1) | (*at != '0')) & (at[size] != '.') & ((at[size] | 32) != 'e');
    return is_whole ? at + size : NULL;
}

INLINE At skip_value(At at, At end, int depth) {
    if (*at == '"') return skip_string(at, end);
    At after = skip_short_integer(at, end);
    if (after) return after;
    switch (*at) {
    case 'n': return skip_word(at, "null");
    case 't': return skip_word(at, "true");
    case 'f': return skip_word(at, "false");
    case 'N': return skip_word(at, "NaN");
    case '[':
    case '{': return depth < DEEPEST ? skip_collection(at, end, depth + 1) : NULL;
    default: return skip_number(at);
    }
}

static At skip_collection(At at, At end, int depth) {
    uint8_t closer = *at == '{' ? '}' : ']';
    at = skip_blanks(at + 1);
    if (*at == closer) return at + 1;
    for (;; at = skip_blanks(at + 1)) {
        if (closer == '}' && !((at = skip_string(at, end)) && (at = skip_colon(at)))) return NULL;
        if (!(at = skip_value(at, end, depth))) return NULL;
        at = skip_blanks(at);
        if (*at != ',') return *at == closer ? at + 1 : NULL;
    }
}

/* ---- index ---- */

typedef struct {
    int32_t row, start, end;
} Place;

typedef struct {
    Place *items;
    size_t count, room;
} Places;

/* A key's values are copied end to end while their line is in the cache. In the text they lie a whole line apart. */
typedef struct Key {
    At name; /* With its quotes. */
    size_t size;
    struct Key *follower; /* The key that came next last time: records mostly keep one order. */
    Places values;        /* In `texts`. */
    uint8_t *texts;
    size_t room;
} Key;

typedef struct {
    At text, end;
    Places lines;
    int32_t rows;
    int is_out_of_memory;
    size_t key_count;
    Key before_first;
    Key keys[MOST_KEYS];
    uint16_t slots[SLOTS]; /* Open addressing; a key's number plus one. */
} Index;

static inline int add_place(Index *index, Places *places, int32_t row, size_t start, size_t end) {
    if (places->count == places->room) {
        size_t room = 8 * places->room + 16;
        Place *grown = realloc(places->items, room * sizeof(Place));
        if (!grown) return index->is_out_of_memory = 1;
        places->items = grown;
        places->room = room;
    }
    places->items[places->count++] = (Place){row, (int32_t)start, (int32_t)end};
    return 0;
}

static inline size_t end_of(const Places *places) { return places->count ? (size_t)places->items[places->count - 1].end : 0; }

static inline int add_value(Index *index, Key *key, At start, At end) {
    size_t used = end_of(&key->values), size = (size_t)(end - start);
    if (used + size + SHORT > key->room) {
        size_t room = 4 * used + size + SHORT;
        uint8_t *grown = realloc(key->texts, room);
        if (!grown) return index->is_out_of_memory = 1;
        key->texts = grown;
        key->room = room;
    }
    copy_text(key->texts + used, start, size, index->end);
    return add_place(index, &key->values, index->rows, used, used + size);
}

static void key_close(Key *key) {
    free(key->values.items);
    free(key->texts);
}

static inline int starts_with(At at, At end, const Key *key) {
    if (key->size <= 8 && end - at >= 8 && end - key->name >= 8)
        return !((load64(at) ^ load64(key->name)) << (64 - 8 * key->size));
    return (size_t)(end - at) >= key->size && !memcmp(at, key->name, key->size);
}

static uint16_t *slot_of(Index *index, At name, size_t size) {
    uint64_t hash = (uintptr_t)index; /* Differs from run to run, so no file can be made to collide. */
    for (size_t i = 0; i < size; i++) hash = ((hash << 5 | hash >> 59) ^ name[i]) * 0x9e3779b97f4a7c15u;
    for (size_t i = (size_t)(hash >> 32);; i++) {
        uint16_t *slot = index->slots + i % SLOTS;
        if (!*slot || starts_with(name, index->end, index->keys + *slot - 1)) return slot;
    }
}

/* The key that starts here, which is added if it is new. NULL if there is none, or no room for it. */
static Key *find_key(Index *index, At name) {
    At end = skip_string(name, index->end);
    if (!end) return NULL;
    uint16_t *slot = slot_of(index, name, (size_t)(end - name));
    if (!*slot) {
        if (index->key_count == MOST_KEYS) return NULL;
        index->keys[index->key_count++] = (Key){name, (size_t)(end - name)};
        *slot = (uint16_t)index->key_count;
    }
    return index->keys + *slot - 1;
}

static inline void forget_row(Places *values, int32_t row) {
    values->count -= values->count && values->items[values->count - 1].row == row;
}

/* Notes the values of the object on this line as those of the next row. Returns where the line ends, or NULL. */
static At read_record(Index *index, At at) {
    At end = index->end;
    at = skip_blanks(at);
    if (*at != '{') return NULL;
    at = skip_blanks(at + 1);
    if (*at != '}') {
        for (Key *previous = &index->before_first;; at = skip_blanks(at + 1)) {
            Key *key = previous->follower;
            if (!key || !starts_with(at, end, key)) key = previous->follower = find_key(index, at);
            At value = key ? skip_colon(at + key->size) : NULL;
            if (!value || !(at = skip_value(value, end, 1))) return NULL;
            forget_row(&key->values, index->rows); /* Of a repeated key, the last value counts. */
            if (add_value(index, key, value, at)) return NULL;
            previous = key;
            at = skip_blanks(at);
            if (*at != ',') break;
        }
        if (*at != '}') return NULL;
    }
    at = skip_blanks(at + 1);
    return at == end || is_line_end(*at) ? at : NULL;
}

/* Takes back all that a line added before it turned out to be no record. */
static void forget_record(Index *index, size_t keys_before) {
    while (index->key_count > keys_before) {
        Key *key = index->keys + index->key_count - 1;
        *slot_of(index, key->name, key->size) = 0;
        key_close(key);
        index->key_count--;
    }
    Key *gone = index->keys + keys_before;
    index->before_first.follower = NULL;
    for (Key *key = index->keys; key < gone; key++) {
        forget_row(&key->values, index->rows);
        if (key->follower && key->follower >= gone) key->follower = NULL;
    }
}

static At read_lines(Index *index, At at, Py_ssize_t most_lines) {
    while (at < index->end && (Py_ssize_t)index->lines.count < most_lines && !index->is_out_of_memory) {
        size_t keys_before = index->key_count;
        At end = read_record(index, at);
        int32_t row = end ? index->rows++ : -1;
        if (!end) {
            if (*skip_blanks(at) == '{') forget_record(index, keys_before);
            for (end = at; end < index->end && !is_line_end(*end);) end++;
        }
        add_place(index, &index->lines, row, (size_t)(at - index->text), (size_t)(end - index->text));
        at = end + (end < index->end) + (end[0] == '\r' && end[1] == '\n');
    }
    return at;
}

static PyObject *export_places(const Places *places) {
    return PyBytes_FromStringAndSize((const char *)places->items, (Py_ssize_t)(places->count * sizeof(Place)));
}

static PyObject *export_keys(const Index *index) {
    PyObject *list = PyList_New((Py_ssize_t)index->key_count);
    for (size_t i = 0; list && i < index->key_count; i++) {
        const Key *key = index->keys + i;
        PyObject *item = Py_BuildValue("(y#y#N)", key->name, (Py_ssize_t)key->size, key->texts,
                                       (Py_ssize_t)end_of(&key->values), export_places(&key->values));
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item)) Py_CLEAR(list);
    }
    return list;
}

static PyObject *index_lines(PyObject *module, PyObject *args) {
    PyObject *text;
    Py_ssize_t start, most_lines;
    if (!PyArg_ParseTuple(args, "Snn", &text, &start, &most_lines)) return NULL;
    Py_ssize_t size = PyBytes_Size(text);
    if (size > INT32_MAX || start < 0 || start > size) return refuse("the text is too long, or the start is outside it"), NULL;
    Index *index = calloc(1, sizeof *index);
    if (!index) return PyErr_NoMemory();
    index->text = (At)PyBytes_AsString(text);
    index->end = index->text + size;
    Py_ssize_t stop;
    Py_BEGIN_ALLOW_THREADS
    stop = read_lines(index, index->text + start, most_lines) - index->text;
    Py_END_ALLOW_THREADS
    PyObject *result = index->is_out_of_memory ? PyErr_NoMemory()
                                               : Py_BuildValue("(nNN)", stop, export_places(&index->lines), export_keys(index));
    for (size_t i = 0; i < index->key_count; i++) key_close(index->keys + i);
    free(index->lines.items);
    free(index);
    return result;
}

/* ---- The values of one key ---- */

typedef struct {
    At text, places;
    Py_ssize_t text_size, count, rows;
    size_t size; /* Of all the values' texts. */
} Values;

static inline Place place_at(const Values *values, Py_ssize_t i) {
    Place place;
    memcpy(&place, values->places + i * sizeof place, sizeof place);
    return place;
}

static int values_open(PyObject *args, Values *values) {
    PyObject *text, *places;
    if (!PyArg_ParseTuple(args, "SSn", &text, &places, &values->rows)) return -1;
    values->text = (At)PyBytes_AsString(text);
    values->text_size = PyBytes_Size(text);
    values->places = (At)PyBytes_AsString(places);
    values->count = PyBytes_Size(places) / (Py_ssize_t)sizeof(Place);
    values->size = 0;
    Place last = {-1, 0, 0};
    int wrong = values->rows < 0 || values->rows > INT32_MAX / 8;
    for (Py_ssize_t i = 0; i < values->count; i++) {
        Place place = place_at(values, i);
        wrong |= place.row <= last.row || place.start < last.end || place.end <= place.start;
        values->size += (size_t)place.end - (size_t)place.start;
        last = place;
    }
    return wrong || last.row >= values->rows || last.end > values->text_size ? refuse("places are out of order or range") : 0;
}

typedef struct {
    uint8_t *validity, *data;
    int32_t *offsets;
    Py_ssize_t nulls, used;
} Column;

/* These return 0 for a value of another type, and for one that takes more than copying. */

/* Reads one to eight digits, which have eight bytes of text before their end. No branch depends on how many they are. */
static inline int read_few_digits(At end, Py_ssize_t size, uint64_t *number) {
    uint64_t digits = (load64(end - 8) ^ '0' * ONES) & UINT64_MAX << (64 - 8 * size);
    if ((digits | (digits + 0x76 * ONES)) & 0x80 * ONES) return 0;
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
    *number = (digits * 10000 + (digits >> 32)) & 0xffffffff;
    return 1;
}

static int read_digits(At at, At end, uint64_t *number) {
    for (*number = 0; at < end && is_digit(*at); at++) *number = 10 * *number + (*at - '0');
    return at == end;
}

static inline int store_integer(Column *column, int32_t row, At at, At end, At text) {
    int is_negative = *at == '-';
    uint64_t magnitude;
    at += is_negative;
    if (at == end || end - at > 19) return 0;
    int is_short = end - at <= 8 && end - text >= 8;
    if (!(is_short ? read_few_digits(end, end - at, &magnitude) : read_digits(at, end, &magnitude))) return 0;
    if (magnitude > INT64_MAX || (is_negative && !magnitude)) return 0;
    ((int64_t *)column->data)[row] = is_negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return 1;
}

static inline int store_string(Column *column, int32_t row, At at, At end, At text_end) {
    Py_ssize_t size = end - at - 2;
    if (*at != '"' || size < 0) return 0;
    copy_text(column->data + column->used, at + 1, (size_t)size, text_end);
    column->used += size;
    column->offsets[row + 1] = (int32_t)column->used;
    return 1;
}

INLINE int store_all(Column *column, const Values *values, int is_text) {
    for (Py_ssize_t i = 0; i < values->count; i++) {
        Place place = place_at(values, i);
        At at = values->text + place.start, end = values->text + place.end;
        if (*at == 'n') continue;
        if (is_text ? !store_string(column, place.row, at, end, values->text + values->text_size)
                    : !store_integer(column, place.row, at, end, values->text))
            return 0;
        column->validity[place.row / 8] |= 1 << place.row % 8;
        column->nulls--;
    }
    for (Py_ssize_t row = 0; is_text && row < values->rows; row++) /* A null ends where the value before it does. */
        if (column->offsets[row + 1] < column->offsets[row]) column->offsets[row + 1] = column->offsets[row];
    return !memchr(column->data, '\\', (size_t)column->used);
}

static PyObject *pack(PyObject *module, PyObject *args) {
    Values values;
    if (values_open(args, &values)) return NULL;
    uint8_t first = 'n';
    for (Py_ssize_t i = 0; i < values.count && first == 'n'; i++) first = values.text[place_at(&values, i).start];
    int is_text = first == '"';
    size_t rows = (size_t)values.rows;
    Column column = {calloc(rows / 8 + 1, 1), calloc((is_text ? values.size : 8 * rows) + SHORT, 1), calloc(rows + 1, 4), values.rows};
    PyObject *result;
    if (!column.validity || !column.data || !column.offsets) result = PyErr_NoMemory();
    else if (!store_all(&column, &values, is_text)) result = Py_NewRef(Py_None);
    else
        result = Py_BuildValue("Ony#y#y#", is_text ? &PyUnicode_Type : &PyLong_Type, column.nulls, column.validity,
                               (values.rows + 7) / 8, column.offsets, is_text ? 4 * (values.rows + 1) : 0, column.data,
                               is_text ? column.used : 8 * values.rows);
    free(column.validity);
    free(column.data);
    free(column.offsets);
    return result;
}

static PyObject *join(PyObject *module, PyObject *args) {
    Values values;
    if (values_open(args, &values)) return NULL;
    char *lines = malloc(values.size + 5 * (size_t)values.rows + 1), *out = lines;
    if (!lines) return PyErr_NoMemory();
    for (Py_ssize_t row = 0, i = 0; row < values.rows; row++) {
        Place place = i < values.count ? place_at(&values, i) : (Place){-1, 0, 0};
        int is_there = place.row == row;
        size_t size = is_there ? (size_t)(place.end - place.start) : 4;
        memcpy(out, is_there ? values.text + place.start : (At) "null", size);
        out += size;
        *out++ = '\n';
        i += is_there;
    }
    PyObject *result = PyBytes_FromStringAndSize(lines, out - lines);
    free(lines);
    return result;
}

static PyMethodDef methods[] = {
    {"index", index_lines, METH_VARARGS}, {"pack", pack, METH_VARARGS}, {"join", join, METH_VARARGS}, {NULL}};
KERNEL_MODULE(jsonl, methods)
