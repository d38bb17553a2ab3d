/* Searching many bytes at once, with each CPU's vector instructions.
 *
 * A `matches_` function gives a bit for each of WINDOW bytes that is `a` or `b`, the first byte's lowest.
 * `first_match` gives the place of the first of STEP bytes that is `a`, `b` or `c`, else STEP. */
#ifndef VECTORS_H
#define VECTORS_H

#include "kernel.h"
#ifdef X86_64
#include <immintrin.h>
#endif

enum { STEP = 16, WINDOW = 64 };
enum { PORTABLE, BASELINE, AVX2 }; /* Sets of instructions. The baseline is SSE2 or NEON. */

typedef uint64_t (*Matches)(const uint8_t *at, uint8_t a, uint8_t b);

/* The top bit of each byte of the word that equals `byte`. */
static inline uint64_t equal_bytes(uint64_t word, uint8_t byte) {
    const uint64_t low = 0x7f7f7f7f7f7f7f7fu;
    word ^= byte * (uint64_t)0x0101010101010101u;
    return ~(((word & low) + low) | word | low);
}

static inline uint64_t matches_portable(const uint8_t *at, uint8_t a, uint8_t b) {
    uint64_t found = 0;
    for (int i = 0; i < WINDOW; i += 8) {
        uint64_t tops = equal_bytes(load64(at + i), a) | equal_bytes(load64(at + i), b);
        found |= (tops * 0x0002040810204081u >> 56) << i; /* The product gathers the top bits in its last byte. */
    }
    return found;
}

#if defined(X86_64)
static inline int first_match(const uint8_t *at, uint8_t a, uint8_t b, uint8_t c) {
    __m128i bytes = _mm_loadu_si128((const __m128i *)at);
    __m128i equal = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)a)), _mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)b)));
    equal = _mm_or_si128(equal, _mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)c)));
    return trailing_zeros((uint64_t)_mm_movemask_epi8(equal) | 1 << STEP);
}

static inline uint64_t matches_baseline(const uint8_t *at, uint8_t a, uint8_t b) {
    uint64_t found = 0;
    for (int i = 0; i < WINDOW; i += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(at + i));
        __m128i equal = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)a)), _mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)b)));
        found |= (uint64_t)_mm_movemask_epi8(equal) << i;
    }
    return found;
}

TARGET_AVX2 static inline uint64_t matches_avx2(const uint8_t *at, uint8_t a, uint8_t b) {
    uint64_t found = 0;
    for (int i = 0; i < WINDOW; i += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(at + i));
        __m256i equal = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((char)a)),
                                        _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((char)b)));
        found |= (uint64_t)(uint32_t)_mm256_movemask_epi8(equal) << i;
    }
    return found;
}
#elif defined(ARM64)
static inline int first_match(const uint8_t *at, uint8_t a, uint8_t b, uint8_t c) {
    uint8x16_t bytes = vld1q_u8(at);
    uint8x16_t equal = vorrq_u8(vorrq_u8(vceqq_u8(bytes, vdupq_n_u8(a)), vceqq_u8(bytes, vdupq_n_u8(b))), vceqq_u8(bytes, vdupq_n_u8(c)));
    uint64_t nibbles = vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(equal), 4)), 0); /* Four bits a byte. */
    return nibbles ? trailing_zeros(nibbles) / 4 : STEP;
}

/* NEON cannot gather a bit from each byte. So each byte keeps the bit of its place, and neighbours are added. */
static inline uint64_t matches_baseline(const uint8_t *at, uint8_t a, uint8_t b) {
    const uint8x16_t places = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201u));
    uint8x16_t bits[4];
    for (int i = 0; i < 4; i++) {
        uint8x16_t bytes = vld1q_u8(at + 16 * i);
        bits[i] = vandq_u8(vorrq_u8(vceqq_u8(bytes, vdupq_n_u8(a)), vceqq_u8(bytes, vdupq_n_u8(b))), places);
    }
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(bits[0], bits[1]), vpaddq_u8(bits[2], bits[3]));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}
#else
static inline int first_match(const uint8_t *at, uint8_t a, uint8_t b, uint8_t c) {
    int i = 0;
    while (i < STEP && at[i] != a && at[i] != b && at[i] != c) i++;
    return i;
}

#define matches_baseline matches_portable
#endif

#endif
