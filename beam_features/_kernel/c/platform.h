/* All that differs between compilers and CPUs. No other file names a compiler's builtin or attribute. */
#ifndef PLATFORM_H
#define PLATFORM_H

#include <stdint.h>
#include <stdlib.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The kernel assumes a little-endian machine; elsewhere the twin serves."
#endif

/* Every x86-64 CPU has SSE2 and every arm64 CPU has NEON. Anything newer needs TARGET and a look at `cpu`. */
#if defined(__x86_64__) || defined(_M_X64)
#define X86_64 1
#include <nmmintrin.h> /* A file that uses AVX2 includes <immintrin.h>, which is slow to compile. */
#elif defined(__aarch64__)
#define ARM64 1
#include <arm_neon.h>
#endif

/* `leading_zeros` and `trailing_zeros` need a word that is not zero. */
#if defined(__GNUC__) || defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define NO_INLINE static __attribute__((noinline))
#define TARGET(features) __attribute__((target(features)))
INLINE int leading_zeros(uint64_t word) { return __builtin_clzll(word); }
INLINE int trailing_zeros(uint64_t word) { return __builtin_ctzll(word); }
INLINE int count_ones(uint64_t word) { return __builtin_popcountll(word); }
INLINE uint64_t swap_bytes(uint64_t word) { return __builtin_bswap64(word); }
INLINE void prefetch(const void *at) { __builtin_prefetch(at); }
#elif defined(_MSC_VER) && defined(X86_64)
#include <intrin.h>
#define INLINE static __forceinline
#define NO_INLINE static __declspec(noinline)
#define TARGET(features) /* Microsoft's compiler allows every intrinsic everywhere. */
INLINE int leading_zeros(uint64_t word) {
    unsigned long highest;
    _BitScanReverse64(&highest, word);
    return 63 - (int)highest;
}
INLINE int trailing_zeros(uint64_t word) {
    unsigned long lowest;
    _BitScanForward64(&lowest, word);
    return (int)lowest;
}
INLINE int count_ones(uint64_t word) { /* Not by POPCNT, which old CPUs lack. */
    word -= word >> 1 & 0x5555555555555555;
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
    return (int)(((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}
INLINE uint64_t swap_bytes(uint64_t word) { return _byteswap_uint64(word); }
INLINE void prefetch(const void *at) { _mm_prefetch((const char *)at, _MM_HINT_T0); }
#else
#error "The kernel needs GCC, Clang or Microsoft's compiler for x86-64; elsewhere the twin serves."
#endif

/* Zeroed memory that will be read at random, to be given to `free`. Huge pages spare most look-ups of its addresses. */
#ifdef __linux__
#include <string.h>
#include <sys/mman.h>
static inline void *allocate_scattered(size_t size) {
    const size_t huge_page = 2 << 20;
    if (size % huge_page) return calloc(size, 1);
    void *memory = aligned_alloc(huge_page, size);
    if (!memory) return NULL;
    madvise(memory, size, MADV_HUGEPAGE); /* Only advice: it may fail. */
    return memset(memory, 0, size);
}
#else
static inline void *allocate_scattered(size_t size) { return calloc(size, 1); }
#endif

/* What the CPU that runs us has, found when a module is imported. `avx2` includes BMI1, BMI2, POPCNT and PCLMUL. */
static struct {
    int crc32c, bmi2, avx2;
} cpu;
#define TARGET_AVX2 TARGET("avx2,bmi,bmi2,popcnt,pclmul")

#if defined(X86_64)
#if defined(__GNUC__) || defined(__clang__)
#include <cpuid.h>
static inline void ask_cpu(int leaf, int answer[4]) { __cpuid_count(leaf, 0, answer[0], answer[1], answer[2], answer[3]); }
static inline uint32_t saved_registers(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#else
static inline void ask_cpu(int leaf, int answer[4]) { __cpuidex(answer, leaf, 0); }
static inline uint32_t saved_registers(void) { return (uint32_t)_xgetbv(0); }
#endif

static inline void detect_cpu(void) {
    enum { PCLMUL = 1 << 1, SSE42 = 1 << 20, POPCNT = 1 << 23, OSXSAVE = 1 << 27, AVX = 1 << 28 }; /* Leaf 1, ECX */
    enum { BMI1 = 1 << 3, AVX2 = 1 << 5, BMI2 = 1 << 8 };                                          /* Leaf 7, EBX */
    enum { BASIC = PCLMUL | POPCNT | OSXSAVE | AVX, EXTENDED = BMI1 | AVX2 | BMI2, WIDE_REGISTERS = 6 };
    int leaves[4], basic[4], extended[4] = {0};
    ask_cpu(0, leaves);
    ask_cpu(1, basic);
    if (leaves[0] >= 7) ask_cpu(7, extended);
    cpu.crc32c = (basic[2] & SSE42) != 0;
    cpu.bmi2 = (extended[1] & BMI2) != 0;
    /* AVX2 also needs an operating system that saves the wide registers. */
    cpu.avx2 = (basic[2] & BASIC) == BASIC && (extended[1] & EXTENDED) == EXTENDED &&
               (saved_registers() & WIDE_REGISTERS) == WIDE_REGISTERS;
}

#define TARGET_CRC32C TARGET("sse4.2,crc32")
TARGET_CRC32C INLINE uint64_t crc32c_word(uint64_t crc, uint64_t word) { return _mm_crc32_u64(crc, word); }
TARGET_CRC32C INLINE uint32_t crc32c_byte(uint32_t crc, uint8_t byte) { return _mm_crc32_u8(crc, byte); }

#elif defined(ARM64) && (defined(__linux__) || defined(__APPLE__))
#ifdef __linux__
#include <sys/auxv.h>
static inline void detect_cpu(void) { cpu.crc32c = (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0; }
#else
static inline void detect_cpu(void) { cpu.crc32c = 1; } /* Every Mac has it. */
#endif

/* In assembly, because older compilers hide the intrinsics unless the whole file is built for CPUs that have them. */
#define TARGET_CRC32C
INLINE uint64_t crc32c_word(uint64_t crc, uint64_t word) {
    __asm__ volatile(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
    return crc;
}
INLINE uint32_t crc32c_byte(uint32_t crc, uint8_t byte) {
    __asm__ volatile(".arch_extension crc\n\tcrc32cb %w0, %w0, %w1" : "+r"(crc) : "r"((uint32_t)byte));
    return crc;
}

#else
static inline void detect_cpu(void) { (void)cpu; }
#endif

#endif
