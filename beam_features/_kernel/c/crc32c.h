/* CRC-32C, in hardware where the CPU that runs us has it. */
#ifndef CRC32C_H
#define CRC32C_H

#include "kernel.h"

static uint32_t crc32c_portable(const uint8_t *data, size_t size) {
    static const uint32_t nibbles[16] = {0x00000000, 0x105ec76f, 0x20bd8ede, 0x30e349b1, 0x417b1dbc, 0x5125dad3,
                                         0x61c69362, 0x7198540d, 0x82f63b78, 0x92a8fc17, 0xa24bb5a6, 0xb21572c9,
                                         0xc38d26c4, 0xd3d3e1ab, 0xe330a81a, 0xf36e6f75};
    uint32_t crc = ~0u;
    while (size--) {
        crc ^= *data++;
        crc = crc >> 4 ^ nibbles[crc & 15];
        crc = crc >> 4 ^ nibbles[crc & 15];
    }
    return ~crc;
}

#ifdef TARGET_CRC32C
TARGET_CRC32C static uint32_t crc32c_hardware(const uint8_t *data, size_t size) {
    uint64_t crc = ~0u;
    for (; size >= 8; data += 8, size -= 8) crc = crc32c_word(crc, load64(data));
    while (size--) crc = crc32c_byte((uint32_t)crc, *data++);
    return ~(uint32_t)crc;
}
#endif

/* The checksum as TFRecord stores it. */
static inline uint32_t masked_crc32c(const uint8_t *data, size_t size) {
#ifdef TARGET_CRC32C
    uint32_t crc = cpu.crc32c ? crc32c_hardware(data, size) : crc32c_portable(data, size);
#else
    uint32_t crc = crc32c_portable(data, size);
#endif
    return (crc >> 15 | crc << 17) + 0xa282ead8u;
}

/* Completes the frame around a payload that already lies 12 bytes into `record`. */
static inline void seal_record(uint8_t *record, uint64_t size) {
    memcpy(record, &size, 8);
    uint32_t crc = masked_crc32c(record, 8);
    memcpy(record + 8, &crc, 4);
    crc = masked_crc32c(record + 12, size);
    memcpy(record + 12 + size, &crc, 4);
}

#endif
