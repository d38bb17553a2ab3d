/* A hash table of byte strings that counts them and numbers them in order of arrival. */
#include "kernel.h"

enum { AHEAD = 64 }; /* Values hashed, and their slots prefetched, before any is probed. */
enum { CACHED = 8192 }; /* A table of fewer tokens stays in the cache. */

/* A token of up to 8 bytes is compared within its slot, which saves a cache miss. */
typedef struct {
    uint64_t head;
    uint32_t tag; /* 24 bits of the hash, then the length capped at 255 */
    uint32_t id;  /* 1 + the token's number; 0 marks a free slot */
} Slot;

typedef struct {
    Slot *slots;
    int64_t *offsets, *counts;
    uint8_t *data;
    Py_buffer lent; /* Serves as `data` for as long as the tokens that arrive lie end to end in it. */
    size_t mask, count, data_capacity;
    int has_long;         /* Whether any token has over 8 bytes. */
    int readers, writing; /* Touched only under the GIL. */
} Table;

typedef struct {
    const uint8_t *bytes;
    size_t size;
    uint64_t head, hash;
    int64_t row;
} Token;

static inline uint64_t mix(uint64_t word) {
    word = (word ^ word >> 32) * 0x9e3779b97f4a7c15u;
    return (word ^ word >> 29) * 0xbf58476d1ce4e5b9u;
}

/* `head` is the first 8 bytes, with zeros after a shorter token. */
static inline uint64_t hash_of(uint64_t head, const uint8_t *bytes, size_t size) {
    uint64_t hash = mix(head + size);
    for (size_t at = 8; at < size; at += 8) hash = mix(hash ^ load64(bytes + (at + 8 > size ? size - 8 : at)));
    return hash ^ hash >> 32;
}

static inline Token token_of(const uint8_t *bytes, size_t size) {
    uint64_t head = 0;
    if (size >= 8) head = load64(bytes);
    else for (size_t i = 0; i < size; i++) head |= (uint64_t)bytes[i] << 8 * i;
    return (Token){bytes, size, head, hash_of(head, bytes, size), 0};
}

static inline uint32_t tag_of(const Token *token) {
    return (uint32_t)(token->hash >> 40) << 8 | (uint32_t)(token->size < 255 ? token->size : 255);
}

/* The slot that holds the token, or the free one where it belongs. */
static inline Slot *probe(const Table *table, const Token *token) {
    uint32_t tag = tag_of(token);
    for (size_t at = token->hash;; at++) {
        Slot *slot = &table->slots[at & table->mask];
        if (!slot->id) return slot;
        if (slot->tag != tag || slot->head != token->head) continue;
        if (token->size <= 8) return slot;
        const int64_t *span = table->offsets + slot->id - 1;
        if ((size_t)(span[1] - span[0]) == token->size && !memcmp(table->data + span[0], token->bytes, token->size))
            return slot;
    }
}

static int enlarge(void *pointer, size_t size) {
    void *larger = realloc(*(void **)pointer, size);
    if (larger) *(void **)pointer = larger;
    return larger ? 0 : -1;
}

/* Makes room for `more` tokens, keeping the slots at most half full. */
static int reserve(Table *table, size_t more) {
    size_t slots = table->mask + 1;
    if (2 * (table->count + more) <= slots) return 0;
    while (2 * (table->count + more) > slots) slots *= 2;
    if (slots / 2 >= UINT32_MAX || enlarge(&table->offsets, (slots / 2 + 1) * 8) || enlarge(&table->counts, slots / 2 * 8))
        return -1;
    Slot *fresh = allocate_scattered(slots * sizeof(Slot));
    if (!fresh) return -1;
    free(table->slots);
    table->slots = fresh, table->mask = slots - 1, table->offsets[0] = 0;
    for (size_t first = 0; first < table->count; first += AHEAD) {
        Token tokens[AHEAD];
        size_t count = table->count - first < AHEAD ? table->count - first : AHEAD;
        for (size_t i = 0; i < count; i++) {
            const int64_t *span = table->offsets + first + i;
            tokens[i] = token_of(table->data + span[0], (size_t)(span[1] - span[0]));
            prefetch(&table->slots[tokens[i].hash & table->mask]);
        }
        for (size_t i = 0; i < count; i++)
            *probe(table, &tokens[i]) = (Slot){tokens[i].head, tag_of(&tokens[i]), (uint32_t)(first + i) + 1};
    }
    return 0;
}

static int borrows(const Table *table) { return table->lent.len && table->data == table->lent.buf; }

static int store(Table *table, size_t used, const Token *token) {
    size_t needed = used + token->size;
    if (!token->size) return 0;
    if (borrows(table) && token->bytes == table->data + used && needed <= (size_t)table->lent.len) return 0;
    if (needed > table->data_capacity) {
        uint8_t *larger = realloc(borrows(table) ? NULL : table->data, 2 * needed);
        if (!larger) return -1;
        if (!table->data_capacity && used) memcpy(larger, table->lent.buf, used);
        table->data = larger, table->data_capacity = 2 * needed;
    }
    memcpy(table->data + used, token->bytes, token->size);
    return 0;
}

static int insert(Table *table, Slot *slot, const Token *token) {
    size_t used = table->offsets[table->count], needed = used + token->size;
    if (store(table, used, token)) return -1;
    table->has_long |= token->size > 8;
    table->counts[table->count] = 0;
    table->offsets[++table->count] = needed;
    *slot = (Slot){token->head, tag_of(token), (uint32_t)table->count};
    return 0;
}

/* Hashes the next values, and gives the number of those that are not null. Nulls fall at random, so no branch asks. */
INLINE int look_ahead(const Table *table, const Strings *values, int64_t first, Token *tokens) {
    int64_t last = values->count - first < AHEAD ? values->count : first + AHEAD;
    const uint8_t *data = values->data.len ? values->data.buf : "";
    Token *next = tokens;
    for (int64_t row = first; row < last; row++) {
        int64_t start = strings_offset(values, row);
        size_t size = (size_t)(strings_offset(values, row + 1) - start);
        uint64_t head = strings_word(values, start, size < 8 ? size : 8);
        uint64_t hash = hash_of(head, data + start, size);
        prefetch(&table->slots[hash & table->mask]);
        *next = (Token){data + start, size, head, hash, row};
        next += strings_valid(values, row);
    }
    return (int)(next - tokens);
}

/* A token of over 8 bytes is compared with the stored one, which in a large table is two more cache misses away. */
static inline void prefetch_stored(const Table *table, const Token *tokens, int count) {
    if (table->count < CACHED || !table->has_long) return;
    uint32_t ids[AHEAD];
    int found = 0;
    for (int i = 0; i < count; i++) {
        if (tokens[i].size <= 8) continue;
        size_t at = tokens[i].hash;
        while (table->slots[at & table->mask].id && table->slots[at & table->mask].tag != tag_of(&tokens[i])) at++;
        uint32_t id = table->slots[at & table->mask].id;
        if (id) prefetch(table->offsets + (ids[found++] = id - 1));
    }
    for (int i = 0; i < found; i++) prefetch(table->data + table->offsets[ids[i]]);
}

static int add_all(Table *table, const Strings values, const int64_t *weights) {
    Token tokens[AHEAD];
    uint32_t ids[AHEAD];
    for (int64_t first = 0; first < values.count; first += AHEAD) {
        if (reserve(table, AHEAD)) return -1;
        int count = look_ahead(table, &values, first, tokens);
        prefetch_stored(table, tokens, count);
        for (int i = 0; i < count; i++) {
            Slot *slot = probe(table, &tokens[i]);
            if (!slot->id && insert(table, slot, &tokens[i])) return -1;
            prefetch(table->counts + (ids[i] = slot->id - 1));
        }
        for (int i = 0; i < count; i++) table->counts[ids[i]] += weights ? weights[tokens[i].row] : 1;
    }
    return 0;
}

static int64_t find_all(const Table *table, const Strings values, int64_t *restrict out, int64_t base, int64_t null_id) {
    Token tokens[AHEAD];
    int64_t unseen = 0;
    for (int64_t row = 0; row < values.count; row++) out[row] = null_id;
    for (int64_t first = 0; first < values.count; first += AHEAD) {
        int count = look_ahead(table, &values, first, tokens);
        prefetch_stored(table, tokens, count);
        for (int i = 0; i < count; i++) {
            uint32_t id = probe(table, &tokens[i])->id;
            out[tokens[i].row] = id ? base + id - 1 : -1;
            unseen += !id;
        }
    }
    return unseen;
}

static void table_free(Table *table) {
    if (!table) return;
    if (!borrows(table)) free(table->data);
    PyBuffer_Release(&table->lent);
    free(table->slots), free(table->offsets), free(table->counts);
    free(table);
}

static void capsule_free(PyObject *capsule) { table_free(PyCapsule_GetPointer(capsule, "Table")); }

static Table *table_open(PyObject *capsule, int to_write) {
    Table *table = PyCapsule_GetPointer(capsule, "Table");
    if (table && (table->writing || (to_write && table->readers))) return refuse("the table is in use"), NULL;
    return table;
}

static PyObject *create(PyObject *self, PyObject *args) {
    PyObject *lent = Py_None;
    if (!PyArg_ParseTuple(args, "|O", &lent)) return NULL;
    Table *table = calloc(1, sizeof(Table));
    if (!table) return PyErr_NoMemory();
    if (view_open(lent, &table->lent)) return table_free(table), NULL;
    table->data = table->lent.len ? table->lent.buf : malloc(1);
    if (!table->data || reserve(table, AHEAD)) return table_free(table), PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(table, "Table", capsule_free);
    if (!capsule) table_free(table);
    return capsule;
}

static PyObject *add(PyObject *self, PyObject *args) {
    PyObject *capsule, *array, *weights_object;
    if (!PyArg_ParseTuple(args, "OOO", &capsule, &array, &weights_object)) return NULL;
    Strings values;
    Py_buffer weights = {0};
    Table *table;
    int failed = strings_open(array, &values) || view_open(weights_object, &weights) || !(table = table_open(capsule, 1));
    if (!failed && weights_object != Py_None && weights.len != values.count * 8) failed = refuse("one weight per value");
    if (!failed) {
        table->writing = 1;
        Py_BEGIN_ALLOW_THREADS
        failed = add_all(table, values, weights.buf);
        Py_END_ALLOW_THREADS
        table->writing = 0;
        if (failed) PyErr_NoMemory();
    }
    strings_close(&values);
    PyBuffer_Release(&weights);
    return failed ? NULL : Py_NewRef(Py_None);
}

static PyObject *find(PyObject *self, PyObject *args) {
    PyObject *capsule, *array;
    Py_buffer out;
    long long base, null_id, unseen = 0;
    if (!PyArg_ParseTuple(args, "OOw*LL", &capsule, &array, &out, &base, &null_id)) return NULL;
    Strings values;
    Table *table;
    int failed = strings_open(array, &values) || !(table = table_open(capsule, 0));
    if (!failed && out.len != values.count * 8) failed = refuse("one int64 per value");
    if (!failed) {
        table->readers++;
        Py_BEGIN_ALLOW_THREADS
        unseen = find_all(table, values, out.buf, base, null_id);
        Py_END_ALLOW_THREADS
        table->readers--;
    }
    strings_close(&values);
    PyBuffer_Release(&out);
    return failed ? NULL : PyLong_FromLongLong(unseen);
}

static PyObject *find_one(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    if (count != 2) return refuse("a table and a text"), NULL;
    Table *table = table_open(args[0], 0);
    Py_ssize_t size;
    const char *text = table ? PyUnicode_AsUTF8AndSize(args[1], &size) : NULL;
    if (!text) return NULL;
    Token token = token_of((const uint8_t *)text, size);
    return PyLong_FromLongLong((long long)probe(table, &token)->id - 1);
}

static PyObject *contents(PyObject *self, PyObject *capsule) {
    Table *table = table_open(capsule, 0);
    if (!table) return NULL;
    Py_ssize_t count = table->count;
    return Py_BuildValue("y#y#y#", table->offsets, (count + 1) * 8, table->data, (Py_ssize_t)table->offsets[count],
                         table->counts, count * 8);
}

static PyObject *size(PyObject *self, PyObject *capsule) {
    Table *table = table_open(capsule, 0);
    return table ? PyLong_FromSize_t(table->count * 16 + table->offsets[table->count]) : NULL;
}

static PyMethodDef methods[] = {
    {"create", create, METH_VARARGS}, {"add", add, METH_VARARGS}, {"find", find, METH_VARARGS},
    {"contents", contents, METH_O},  {"size", size, METH_O},     {"find_one", (PyCFunction)find_one, METH_FASTCALL},
    {NULL},
};
KERNEL_MODULE(table, methods)
