/* Plainly written numbers and ISO times. twin/numbers.py says what each function does. */
#include "kernel.h"
#include <float.h>
#include <math.h>
#include <stdio.h>

enum { WHOLE, FRACTION, ODD, MISSING, UNREAD };
enum { WALL_CLOCK, ZONED }; /* A time has one of these states, or is MISSING or UNREAD. */
enum { LONGEST = 64, NO_MARK = -1 };

typedef struct {
    int decimal, thousands;
} Marks;

/* A number as written. `digits` has wrapped round if there are more than 19 significant ones. */
typedef struct {
    uint64_t digits, whole;
    int negative, whole_count, fraction_count, fraction_is_zero, has_exponent, exponent, state;
} Written;

static inline int is_digit(uint8_t c) { return (uint8_t)(c - '0') < 10; }

static inline const uint8_t *add_digits(const uint8_t *at, const uint8_t *end, uint64_t *digits) {
    uint64_t sum = *digits;
    for (; at < end && is_digit(*at); at++) sum = sum * 10 + (*at - '0');
    *digits = sum;
    return at;
}

/* Returns whether the whole of a text, which is not empty, is a number. */
static inline int read_written(const uint8_t *at, const uint8_t *end, Marks marks, Written *number) {
    *number = (Written){.negative = *at == '-', .fraction_is_zero = 1, .state = WHOLE};
    at += *at == '-' || *at == '+';
    const uint8_t *first = at;
    at = add_digits(at, end, &number->digits);
    number->whole_count = (int)(at - first);
    if (at < end && *at == marks.thousands && (number->whole_count < 1 || number->whole_count > 3 || *first == '0')) return 0;
    while (at < end && *at == marks.thousands) {
        const uint8_t *group = at + 1;
        at = add_digits(group, end, &number->digits);
        if (at - group != 3) return 0;
        number->whole_count += 3;
    }
    number->whole = number->digits;
    if (at < end && *at == marks.decimal) {
        const uint8_t *fraction = at + 1;
        at = add_digits(fraction, end, &number->digits);
        number->fraction_count = (int)(at - fraction);
        for (; fraction < at && number->fraction_is_zero; fraction++) number->fraction_is_zero = *fraction == '0';
        number->state = FRACTION;
    }
    if (at < end && (*at | 0x20) == 'e') {
        int negative = ++at < end && *at == '-';
        at += at < end && (*at == '-' || *at == '+');
        const uint8_t *start = at;
        uint64_t exponent = 0;
        at = add_digits(at, end, &exponent);
        if (at == start || at - start > 4) return 0;
        number->exponent = negative ? -(int)exponent : (int)exponent;
        number->has_exponent = 1;
        number->state = FRACTION;
    }
    if (number->whole_count > 1 && *first == '0') number->state = ODD;
    if (number->state == WHOLE && number->whole_count > 18) number->state = ODD;
    return at == end && number->whole_count + number->fraction_count > 0;
}

/* The C library rounds correctly. It is given no decimal mark, so the locale does not matter. */
static double round_slowly(const uint8_t *at, const uint8_t *end, int power) {
    char plain[LONGEST + 16];
    size_t size = 0;
    for (; at < end && (*at | 0x20) != 'e'; at++)
        if (is_digit(*at)) plain[size++] = (char)*at;
    snprintf(plain + size, 16, "e%d", power);
    return strtod(plain, NULL);
}

static const double POWERS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static inline double magnitude(const Written *number, const uint8_t *at, const uint8_t *end) {
    int power = number->exponent - number->fraction_count;
    int count = (number->whole || number->whole_count > 1 ? number->whole_count : 0) + number->fraction_count;
    if (count > 19 || abs(power) > 22 || FLT_EVAL_METHOD != 0) return round_slowly(at, end, power);
    /* Both operands are exact, so one operation rounds correctly. */
    if (number->digits <= 1ULL << 53)
        return power < 0 ? (double)(int64_t)number->digits / POWERS[-power] : (double)(int64_t)number->digits * POWERS[power];
#if LDBL_MANT_DIG == 64 && defined(__x86_64__) && !defined(_WIN32) /* Windows sets the x87 to round to 53 bits. */
    /* The same in 64 bits. Rounding again to 53 is safe unless the first rounding landed on a tie. */
    long double wide = power < 0 ? (long double)number->digits / POWERS[-power] : (long double)number->digits * POWERS[power];
    if ((load64((const uint8_t *)&wide) & 0x7FF) != 0x400) return (double)wide;
#endif
    return round_slowly(at, end, power);
}

static inline int read_float(const uint8_t *at, const uint8_t *end, Marks marks, void *out) {
    Written number;
    if (!read_written(at, end, marks, &number)) return UNREAD;
    double value = magnitude(&number, at, end);
    if (isinf(value)) return UNREAD;
    value = number.negative ? -value : value;
    memcpy(out, &value, 8);
    return number.state;
}

static inline int read_integer(const uint8_t *at, const uint8_t *end, Marks marks, void *out) {
    Written number;
    if (!read_written(at, end, marks, &number) || !number.whole_count || number.has_exponent || !number.fraction_is_zero) return UNREAD;
    int significant = number.whole_count;
    for (at += !is_digit(*at); significant > 19 && *at == '0'; at++) significant--;
    if (significant > 19 || number.whole > INT64_MAX) return UNREAD;
    int64_t value = number.negative ? -(int64_t)number.whole : (int64_t)number.whole;
    memcpy(out, &value, 8);
    return number.state;
}

/* The two digits after `mark`, or a number too large for any part of a time. */
static inline int part(const uint8_t *at, const uint8_t *end, uint8_t mark) {
    return end - at >= 3 && at[0] == mark && is_digit(at[1]) && is_digit(at[2]) ? (at[1] - '0') * 10 + (at[2] - '0') : 100;
}

static inline int read_time(const uint8_t *at, const uint8_t *end, void *out) {
    static const int DAYS_BEFORE[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    uint64_t year = 0;
    if (end - at < 10 || add_digits(at, end, &year) != at + 4 || year == 0) return UNREAD;
    int month = part(at + 4, end, '-'), day = part(at + 7, end, '-'), state = WALL_CLOCK;
    int leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (month < 1 || month > 12 || day < 1 || day > DAYS_BEFORE[month] - DAYS_BEFORE[month - 1] + (leap && month == 2)) return UNREAD;
    int64_t past = (int64_t)year - 1, micros = 0;
    int64_t days = past * 365 + past / 4 - past / 100 + past / 400 + DAYS_BEFORE[month - 1] + (leap && month > 2) + day - 719163;
    int64_t seconds = days * 86400;
    if ((at += 10) < end) {
        if (end - at < 6) return UNREAD;
        int hour = part(at, end, *at == 'T' ? 'T' : ' '), minute = part(at + 3, end, ':');
        if (hour > 23 || minute > 59) return UNREAD;
        seconds += hour * 3600 + minute * 60;
        if (part(at += 6, end, ':') < 60) {
            seconds += part(at, end, ':');
            if ((at += 3) < end && *at == '.') {
                const uint8_t *fraction = ++at;
                for (int scale = 100000; at < end && is_digit(*at); at++, scale /= 10) micros += (*at - '0') * scale;
                if (at == fraction || at - fraction > 9) return UNREAD;
            }
        }
        if (end - at == 6) {
            int hours = part(at, end, *at == '-' ? '-' : '+'), minutes = part(at + 3, end, ':');
            if (hours > 23 || minutes > 59) return UNREAD;
            seconds += (*at == '-' ? 1 : -1) * (hours * 3600 + minutes * 60);
        } else if (at < end && (end - at != 1 || *at != 'Z')) {
            return UNREAD;
        }
        state = at < end ? ZONED : WALL_CLOCK;
    }
    micros += seconds * 1000000;
    memcpy(out, &micros, 8);
    return state;
}

/* Reads a text of up to 8 digits, or of none, without a branch on its size. Eight bytes must be readable.
   Gives UNREAD for any other text. */
static inline int read_short_whole(const uint8_t *at, size_t size, int64_t *out) {
    const uint64_t each = 0x0101010101010101u;
    int spare = 32 - 4 * (int)size; /* Half the bits that are shifted out: C cannot shift by 64. */
    uint64_t digits = (load64(at) ^ '0' * each) << spare << spare;
    if (((digits + (0x80 - 10) * each) | digits) & 0x80 * each) return UNREAD;
    digits = (digits * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ffu; /* Pairs of digits, then fours, then all. */
    digits = (digits * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffffu;
    *out = (int64_t)(digits * (1 + ((uint64_t)10000 << 32)) >> 32);
    return MISSING * (size == 0) + ODD * ((size > 1) & (*at == '0'));
}

typedef enum { FLOATS, INTEGERS, TIMES } Job;

/* Gives the number of texts that are left unread. */
INLINE Py_ssize_t read_each(const Strings strings, Marks marks, Job job, uint8_t *out, uint8_t *states) {
    const double not_a_number = NAN;
    const uint64_t blank = job == FLOATS ? load64((const uint8_t *)&not_a_number) : 0;
    Py_ssize_t unread = 0;
    for (int64_t i = 0; i < strings.count; i++, out += 8) {
        int64_t start = strings_offset(&strings, i), whole = 0;
        size_t size = strings_size(&strings, i);
        int state = UNREAD;
        if (job != TIMES && size <= 8 && strings.data.len - start >= 8)
            state = read_short_whole((const uint8_t *)strings.data.buf + start, size, &whole);
        if (state != UNREAD) {
            double number = (double)whole;
            uint64_t bits = (job == FLOATS ? load64((const uint8_t *)&number) : (uint64_t)whole) | (blank & (0 - (uint64_t)!size));
            memcpy(out, &bits, 8);
        } else {
            memcpy(out, &blank, 8);
            if (size == 0) {
                state = MISSING;
            } else if (size <= LONGEST) {
                const uint8_t *at = (const uint8_t *)strings.data.buf + start;
                if (job == FLOATS) state = read_float(at, at + size, marks, out);
                if (job == INTEGERS) state = read_integer(at, at + size, marks, out);
                if (job == TIMES) state = read_time(at, at + size, out);
            }
            unread += state == UNREAD;
        }
        states[i] = (uint8_t)state;
    }
    return unread;
}

/* Inlined into each caller, which so gets a loop for its job alone. Releases the two buffers. */
INLINE PyObject *read_all(PyObject *text, Marks marks, Job job, Py_buffer *out, Py_buffer *states) {
    Strings strings;
    Py_ssize_t unread = 0;
    int failed = strings_open(text, &strings);
    if (!failed && (out->len != strings.count * 8 || states->len != strings.count))
        failed = refuse("the outputs must have one item per text");
    if (!failed) {
        marks = (Marks){marks.decimal ? marks.decimal : NO_MARK, marks.thousands ? marks.thousands : NO_MARK};
        Py_BEGIN_ALLOW_THREADS
        unread = read_each(strings, marks, job, out->buf, states->buf);
        Py_END_ALLOW_THREADS
    }
    strings_close(&strings);
    PyBuffer_Release(out);
    PyBuffer_Release(states);
    return failed ? NULL : PyLong_FromSsize_t(unread);
}

static PyObject *floats(PyObject *self, PyObject *args) {
    PyObject *text;
    Marks marks;
    Py_buffer out, states;
    if (!PyArg_ParseTuple(args, "Oiiw*w*", &text, &marks.decimal, &marks.thousands, &out, &states)) return NULL;
    return read_all(text, marks, FLOATS, &out, &states);
}

static PyObject *integers(PyObject *self, PyObject *args) {
    PyObject *text;
    Marks marks;
    Py_buffer out, states;
    if (!PyArg_ParseTuple(args, "Oiiw*w*", &text, &marks.decimal, &marks.thousands, &out, &states)) return NULL;
    return read_all(text, marks, INTEGERS, &out, &states);
}

static PyObject *iso_times(PyObject *self, PyObject *args) {
    PyObject *text;
    Py_buffer out, states;
    if (!PyArg_ParseTuple(args, "Ow*w*", &text, &out, &states)) return NULL;
    return read_all(text, (Marks){0, 0}, TIMES, &out, &states);
}

static PyMethodDef methods[] = {
    {"floats", floats, METH_VARARGS, NULL},
    {"integers", integers, METH_VARARGS, NULL},
    {"times", iso_times, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

KERNEL_MODULE(numbers, methods)
