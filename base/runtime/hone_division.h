/* Integer quotients and powers that are defined for all operands. Devices get this text too, so it
 * leaves HONE_INLINE and the types to whatever comes before it. */
#ifndef HONE_DIVISION_H
#define HONE_DIVISION_H

/* Neither a divisor of 0 nor the least integer over -1 traps. */
HONE_INLINE int64_t hone_div(int64_t a, int64_t b) {
    return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

HONE_INLINE int64_t hone_rem(int64_t a, int64_t b) {
    return b == 0 || b == -1 ? 0 : a % b;
}

HONE_INLINE int64_t hone_floor_div(int64_t a, int64_t b) {
    return hone_div(a, b) - (hone_rem(a, b) != 0 && (a < 0) != (b < 0));
}

HONE_INLINE int64_t hone_mod(int64_t a, int64_t b) {
    int64_t rest = hone_rem(a, b);
    return rest != 0 && (a < 0) != (b < 0) ? rest + b : rest;
}

HONE_INLINE uint64_t hone_unsigned_pow(uint64_t base, uint64_t power) {
    uint64_t result = 1;
    for (; power; power >>= 1, base *= base)
        result *= power & 1 ? base : 1;
    return result;
}

HONE_INLINE int64_t hone_signed_pow(int64_t base, int64_t power) {
    if (power < 0 && base != 1 && base != -1)
        return 0;
    return (int64_t)hone_unsigned_pow((uint64_t)base, (uint64_t)power);
}

#endif
