/* Integers of fewer than 8 bits, several to a byte. */
#pragma once

#include "compiler/readers/lowering/shapes.h"

typedef enum { LOW_BITS_FIRST, HIGH_BITS_FIRST } BitOrder;

/* Writes `count` codes of 2, 4 or 8 bits, one to a byte. */
void unpack_codes(const uint8_t *packed, int bits, BitOrder order, int64_t count, uint8_t *codes);

/* u8[..., n] -> u8[..., n * 8 / bits] */
Value *build_unpacked(Builder *b, Value *packed, int bits, BitOrder order);
