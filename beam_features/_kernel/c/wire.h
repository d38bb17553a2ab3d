/* Reads the protobuf wire format. Every function returns non-zero on bytes that are not valid. */
#ifndef WIRE_H
#define WIRE_H

#include "kernel.h"

enum { VARINT, FIXED64, DELIMITED, GROUP, GROUP_END, FIXED32 };
enum { MAX_GROUP_DEPTH = 100 }; /* As in protobuf's own parsers. */
#define TAG(number, type) ((uint32_t)((number) << 3 | (type)))

typedef struct {
    const uint8_t *at, *end;
} Span;

typedef struct {
    uint32_t tag;
    Span body; /* The value's bytes, without its length. */
} Field;

INLINE size_t span_size(Span span) { return (size_t)(span.end - span.at); }

INLINE int read_varint(Span *span, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 70 && span->at < span->end; shift += 7) {
        uint8_t byte = *span->at++;
        *value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128) return 0;
    }
    return -1;
}

/* Returns where the next field starts, or NULL. A group is passed over whole. */
static const uint8_t *read_any_field(Span span, Field *field, int depth) {
    uint64_t tag, size = 0;
    if (read_varint(&span, &tag) || tag < 8 || tag > UINT32_MAX) return NULL;
    *field = (Field){(uint32_t)tag, {span.at, span.at}};
    switch (tag & 7) {
    case VARINT: return field->body.end = read_varint(&span, &size) ? NULL : span.at;
    case FIXED64: size = 8; break;
    case FIXED32: size = 4; break;
    case DELIMITED:
        if (read_varint(&span, &size)) return NULL;
        break;
    case GROUP:
        for (Field inner; depth < MAX_GROUP_DEPTH && (span.at = read_any_field(span, &inner, depth + 1));)
            if ((inner.tag & 7) == GROUP_END) return inner.tag == tag + 1 ? span.at : NULL;
        return NULL;
    case GROUP_END: return depth ? span.at : NULL;
    default: return NULL;
    }
    if (size > span_size(span)) return NULL;
    field->body = (Span){span.at, span.at + size};
    return field->body.end;
}

/* Takes the next field off the front of `span`. Nearly all have a tag of one byte and a length of one byte. */
INLINE int read_field(Span *span, Field *field) {
    const uint8_t *at = span->at;
    if (span_size(*span) >= 2 && (at[0] & 0x87) == DELIMITED && at[0] >= 8 && at[1] < 128 && at[1] <= span_size(*span) - 2) {
        *field = (Field){at[0], {at + 2, at + 2 + at[1]}};
        span->at = field->body.end;
        return 0;
    }
    Field other; /* Apart from `field`, so that the caller's can stay in registers. */
    if (!(at = read_any_field(*span, &other, 0))) return -1;
    *field = other;
    span->at = at;
    return 0;
}

#endif
