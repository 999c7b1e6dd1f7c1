/* Functions on a vector of floats or doubles. Include this once for each type, with HONE_REAL (the
 * type), HONE_WHOLE (signed integers of the same shape) and HONE_REAL_BITS (32 or 64) defined.
 *
 * The work is done on pieces that are one register each, since gcc takes other vectors apart lane
 * by lane. Results are within about 2 ulp. Polynomials are near-minimax fits, lowest power first.
 */
#include "hone_lanes.h"

#define HONE_PASTE(a, b) a##b
#define HONE_JOIN(a, b) HONE_PASTE(a, b)
#define HONE_OWN(name) HONE_JOIN(HONE_REAL, _piece_##name)
#define HONE_PIECE HONE_JOIN(HONE_REAL, _piece)
#define HONE_BITS HONE_OWN(bits)

#if HONE_REAL_BITS == 32
#define HONE_NUMBER float
#define HONE_BY_TYPE(for_float, for_double) for_float
#else
#define HONE_NUMBER double
#define HONE_BY_TYPE(for_float, for_double) for_double
#endif

#define HONE_PIECE_BYTES                                                                           \
    (sizeof(HONE_REAL) < 16              ? 16                                                      \
     : sizeof(HONE_REAL) > HONE_REGISTER ? HONE_REGISTER                                           \
                                         : sizeof(HONE_REAL))
typedef HONE_NUMBER HONE_PIECE __attribute__((vector_size(HONE_PIECE_BYTES)));
typedef HONE_BY_TYPE(uint32_t, uint64_t) HONE_BITS __attribute__((vector_size(HONE_PIECE_BYTES)));
_Static_assert(sizeof(HONE_WHOLE) == sizeof(HONE_REAL), "the types have the same shape");

#define HONE_LANES_HERE ((int)(sizeof(HONE_PIECE) / sizeof(HONE_NUMBER)))
#define HONE_ALL(number) ((HONE_NUMBER)(number) - (HONE_PIECE){0})
#define HONE_FRACTION_BITS HONE_BY_TYPE(23, 52)
#define HONE_BIAS HONE_BY_TYPE(127, 1023)
#define HONE_INFINITY HONE_ALL(__builtin_inf())
#define HONE_SIGN(x) ((HONE_BITS)(x) & (HONE_BITS)HONE_ALL(-0.0))
#define HONE_FLIP(x, sign) ((HONE_PIECE)((HONE_BITS)(x) ^ (sign)))
#define HONE_ZERO_IF(mask, x) ((HONE_PIECE)(~(HONE_BITS)(mask) & (HONE_BITS)(x)))
#define HONE_PICK(mask, yes, no) HONE_SELECT((HONE_BITS)(mask), yes, no)
#define HONE_LIBM(name) HONE_BY_TYPE(__builtin_##name##f, __builtin_##name)

/* A sum with this is rounded to an integer, which is left in its low bits. */
#define HONE_ROUNDER HONE_BY_TYPE(0x1.8p23F, 0x1.8p52)
/* The product of the first with any exponent is exact. */
#define HONE_LN2_HIGH HONE_ALL(HONE_BY_TYPE(0x1.62e4p-1F, 0x1.62e42fefa2p-1))
#define HONE_LN2_LOW HONE_ALL(HONE_BY_TYPE(1.4286068e-06F, 7.371002565167799e-13))

/* The compiler inlines these where that is cheap, and calls them where they are used often. */
#define HONE_LONG static inline __attribute__((unused))

#ifdef HONE_X86
#define HONE_OP(name) name HONE_BY_TYPE("ps ", "pd ")
#define HONE_UNARY(x, x86, neon) __asm__(x86 "%1, %0" : "=v"(x) : "v"(x))
#ifdef HONE_AVX512
#define HONE_ROUNDING(mode) HONE_OP("vrndscale") "$" #mode ", "
#else
#define HONE_ROUNDING(mode) HONE_OP("vround") "$" #mode ", "
#endif
#elif defined(HONE_NEON)
#define HONE_ONE_ON_TWO HONE_BY_TYPE(" %0.4s, %1.4s, %2.4s", " %0.2d, %1.2d, %2.2d")
#define HONE_UNARY(x, x86, neon)                                                                   \
    __asm__(neon HONE_BY_TYPE(" %0.4s, %1.4s", " %0.2d, %1.2d") : "=w"(x) : "w"(x))
#endif

INLINE HONE_PIECE HONE_OWN(abs)(HONE_PIECE x) {
    return HONE_ZERO_IF(HONE_ALL(-0.0), x);
}

INLINE HONE_PIECE HONE_OWN(sqrt)(HONE_PIECE x) {
#ifdef HONE_UNARY
    HONE_UNARY(x, HONE_OP("vsqrt"), "fsqrt");
#else
    UNROLLED
    for (int i = 0; i < HONE_LANES_HERE; i++)
        x[i] = HONE_LIBM(sqrt)(x[i]);
#endif
    return x;
}

INLINE HONE_PIECE HONE_OWN(round)(HONE_PIECE x) {
#ifdef HONE_UNARY
    HONE_UNARY(x, HONE_ROUNDING(8), "frintn");
    return x;
#else
    HONE_PIECE size = HONE_OWN(abs)(x), whole = HONE_ALL(1LL << HONE_FRACTION_BITS);
    HONE_PIECE rounder = HONE_ZERO_IF(size >= whole, whole);
    return HONE_FLIP(size + rounder - rounder, HONE_SIGN(x));
#endif
}

INLINE HONE_PIECE HONE_OWN(floor)(HONE_PIECE x) {
#ifdef HONE_UNARY
    HONE_UNARY(x, HONE_ROUNDING(9), "frintm");
    return x;
#else
    HONE_PIECE nearest = HONE_OWN(round)(x);
    return nearest - HONE_ZERO_IF(nearest <= x, HONE_ALL(1));
#endif
}

INLINE HONE_PIECE HONE_OWN(ceil)(HONE_PIECE x) {
#ifdef HONE_UNARY
    HONE_UNARY(x, HONE_ROUNDING(10), "frintp");
    return x;
#else
    return -HONE_OWN(floor)(-x);
#endif
}

/* The _const forms are for a `c` that is not NaN. The quick_ forms may lose a NaN: see
 * hone_nan_watch, between whose two halves `volatile` keeps them. */
#ifdef HONE_X86
#ifdef HONE_AVX512
#define HONE_KEEPING_NAN(name, a, b)                                                               \
    uint16_t numbers;                                                                              \
    __asm__(HONE_OP("vcmpord") "%1, %1, %0" : "=Yk"(numbers) : "v"(a));                            \
    __asm__(HONE_OP("v" #name) "%1, %0, %0%{%2%}" : "+v"(a) : "v"(b), "Yk"(numbers));              \
    return a
#else
/* All ones, which a comparison gives, are a NaN too. */
#define HONE_KEEPING_NAN(name, a, b)                                                               \
    HONE_BITS nan;                                                                                 \
    __asm__(HONE_OP("vcmpunord") "%1, %1, %0" : "=v"(nan) : "v"(a));                               \
    return (HONE_PIECE)((HONE_BITS)HONE_OWN(name##_const)(b, a) | nan)
#endif
#define HONE_EXTREME(name, beats)                                                                  \
    INLINE HONE_PIECE HONE_OWN(name##_const)(HONE_PIECE x, HONE_PIECE c) {                         \
        __asm__(HONE_OP("v" #name) "%2, %1, %0" : "=v"(x) : "v"(c), "v"(x));                       \
        return x;                                                                                  \
    }                                                                                              \
    INLINE HONE_PIECE HONE_OWN(name)(HONE_PIECE a, HONE_PIECE b) {                                 \
        HONE_KEEPING_NAN(name, a, b);                                                              \
    }                                                                                              \
    INLINE HONE_PIECE HONE_OWN(quick_##name)(HONE_PIECE total, HONE_PIECE term) {                  \
        __asm__ volatile(HONE_OP("v" #name) "%1, %0, %0" : "+v"(total) : HONE_OR_MEMORY(term));    \
        return total;                                                                              \
    }
#else
#ifdef HONE_NEON
#define HONE_BETTER(name, beats, x, c) __asm__("f" #name HONE_ONE_ON_TWO : "=w"(x) : "w"(x), "w"(c))
#define HONE_KEEPING_NAN(name, a, b) return HONE_OWN(name##_const)(a, b)
#else
#define HONE_BETTER(name, beats, x, c) (x) = HONE_PICK((c)beats(x), c, x)
#define HONE_KEEPING_NAN(name, a, b)                                                               \
    return (HONE_PIECE)((HONE_BITS)HONE_OWN(name##_const)(a, b) |                                  \
                        ~(HONE_BITS)((b) <= HONE_INFINITY))
#endif
#define HONE_EXTREME(name, beats)                                                                  \
    INLINE HONE_PIECE HONE_OWN(name##_const)(HONE_PIECE x, HONE_PIECE c) {                         \
        HONE_BETTER(name, beats, x, c);                                                            \
        return x;                                                                                  \
    }                                                                                              \
    INLINE HONE_PIECE HONE_OWN(name)(HONE_PIECE a, HONE_PIECE b) {                                 \
        HONE_KEEPING_NAN(name, a, b);                                                              \
    }                                                                                              \
    INLINE HONE_PIECE HONE_OWN(quick_##name)(HONE_PIECE total, HONE_PIECE term) {                  \
        return HONE_OWN(name)(total, term);                                                        \
    }
#endif
HONE_EXTREME(min, <)
HONE_EXTREME(max, >)

/* If `b` might be in memory, gcc would load it again for each row of a register tile. */
INLINE HONE_PIECE HONE_OWN(add_product)(HONE_PIECE sum, HONE_PIECE a, HONE_PIECE b) {
#ifdef HONE_X86
    __asm__(HONE_OP("vfmadd231") "%2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(HONE_NEON) && !defined(__clang__)
    /* Unlike asm, this can take a factor from one lane of a register. */
    sum = HONE_BY_TYPE(__builtin_aarch64_fmav4sf, __builtin_aarch64_fmav2df)(a, b, sum);
#elif defined(HONE_NEON)
    __asm__("fmla" HONE_ONE_ON_TWO : "+w"(sum) : "w"(a), "w"(b));
#else
    sum += a * b;
#endif
    return sum;
}

/* a * b + c, overwriting `a` where there is a choice, so that a constant `c` needs no copy. */
INLINE HONE_PIECE HONE_OWN(fma)(HONE_PIECE a, HONE_PIECE b, HONE_PIECE c) {
#ifdef HONE_X86
    __asm__(HONE_OP("vfmadd213") "%2, %1, %0" : "+v"(a) : "v"(b), HONE_OR_MEMORY(c));
    return a;
#else
    return HONE_OWN(add_product)(c, a, b);
#endif
}
#define HONE_FMA HONE_OWN(fma)
#define HONE_ADD_PRODUCT HONE_OWN(add_product)

INLINE HONE_PIECE HONE_OWN(polynomial)(HONE_PIECE x, const HONE_NUMBER *terms, const int count) {
    HONE_PIECE sum = HONE_ALL(terms[count - 1]);
    UNROLLED
    for (int i = count - 2; i >= 0; i--)
        sum = HONE_FMA(sum, x, HONE_ALL(terms[i]));
    return sum;
}
#define HONE_POLYNOMIAL(x, terms) HONE_OWN(polynomial)(x, terms, sizeof(terms) / sizeof *(terms))

/* Splits x as n ln(2) + r and returns r. `rounded` is n plus this constant. */
#define HONE_EXP_ROUNDER HONE_ALL(HONE_ROUNDER + 2 * HONE_BIAS)
INLINE HONE_PIECE HONE_OWN(exp_reduce)(HONE_PIECE x, HONE_PIECE *rounded) {
    *rounded = HONE_FMA(x, HONE_ALL(1.4426950408889634), HONE_EXP_ROUNDER);
    HONE_PIECE n = *rounded - HONE_EXP_ROUNDER;
    return HONE_ADD_PRODUCT(HONE_ADD_PRODUCT(x, n, -HONE_LN2_HIGH), n, -HONE_LN2_LOW);
}

/* (e^r - 1 - r) / r^2 */
INLINE HONE_PIECE HONE_OWN(exp_series)(HONE_PIECE r) {
#if HONE_REAL_BITS == 32
    static const float TERMS[] = {0.49999994F, 0.16666517F, 0.041668285F, 0.008369248F,
                                  0.0013820456F};
#else
    static const double TERMS[] = {0.5,
                                   0.1666666666666667,
                                   0.04166666666666667,
                                   0.00833333333332607,
                                   0.0013888888888883703,
                                   0.00019841269875048905,
                                   2.480158732571076e-05,
                                   2.7557255110979166e-06,
                                   2.7557273436570684e-07,
                                   2.5105337244554426e-08,
                                   2.0914772832168977e-09};
#endif
    return HONE_POLYNOMIAL(r, TERMS);
}

INLINE HONE_PIECE HONE_OWN(exp_near)(HONE_PIECE r) {
    return HONE_FMA(HONE_FMA(HONE_OWN(exp_series)(r), r, HONE_ALL(1)), r, HONE_ALL(1));
}

/* 2^n e^r, which overflows and underflows as it should. */
INLINE HONE_PIECE HONE_OWN(exp_finish)(HONE_PIECE r, HONE_PIECE rounded) {
    HONE_PIECE near = HONE_OWN(exp_near)(r);
#ifdef HONE_AVX512
    HONE_PIECE n = rounded - HONE_EXP_ROUNDER;
    __asm__(HONE_OP("vscalef") "%2, %1, %0" : "=v"(near) : "v"(near), "v"(n));
    return near;
#else
    HONE_BITS half = (HONE_BITS)rounded >> 1, rest = (HONE_BITS)rounded - half;
    return near * (HONE_PIECE)(half << HONE_FRACTION_BITS) *
           (HONE_PIECE)(rest << HONE_FRACTION_BITS);
#endif
}

#define HONE_EXP_LEAST HONE_ALL(HONE_BY_TYPE(-104, -746))
#define HONE_EXP_MOST HONE_ALL(HONE_BY_TYPE(89, 710))

/* Far below, the work is done on 0: underflow is slow, and masked scores go there in bulk. */
INLINE HONE_PIECE HONE_OWN(exp)(HONE_PIECE x) {
#ifdef HONE_AVX512
    /* gcc would turn the mask into a vector. */
    uint16_t matters;
    __asm__(HONE_OP("vcmpnlt_uq") "%2, %1, %0" : "=Yk"(matters) : "v"(x), "v"(HONE_EXP_LEAST));
    __asm__(HONE_OP("vmin") "%2, %1, %0%{%3%}%{z%}"
            : "=v"(x)
            : "v"(HONE_EXP_MOST), "v"(x), "Yk"(matters));
    HONE_PIECE rounded, near = HONE_OWN(exp_near)(HONE_OWN(exp_reduce)(x, &rounded));
    __asm__(HONE_OP("vscalef") "%2, %1, %0%{%3%}%{z%}"
            : "=v"(x)
            : "v"(near), "v"(rounded - HONE_EXP_ROUNDER), "Yk"(matters));
    return x;
#else
    HONE_PIECE inside = HONE_OWN(min_const)(HONE_ZERO_IF(x < HONE_EXP_LEAST, x), HONE_EXP_MOST);
    HONE_PIECE rounded, r = HONE_OWN(exp_reduce)(inside, &rounded);
    return HONE_ZERO_IF(x < HONE_EXP_LEAST, HONE_OWN(exp_finish)(r, rounded));
#endif
}

/* By way of e^-|x|, which does not overflow where the result is subnormal. */
INLINE HONE_PIECE HONE_OWN(sigmoid)(HONE_PIECE x) {
    HONE_PIECE small = HONE_OWN(exp)(-HONE_OWN(abs)(x));
    return HONE_PICK(x < 0, small, HONE_ALL(1)) / (1 + small);
}

/* m / (m + 2) with m = e^2|x| - 1, which the series gives without cancellation near 0. */
HONE_LONG HONE_PIECE HONE_OWN(tanh)(HONE_PIECE x) {
    HONE_PIECE size = HONE_OWN(min_const)(HONE_OWN(abs)(x), HONE_ALL(20));
    HONE_PIECE rounded, r = HONE_OWN(exp_reduce)(size + size, &rounded);
    HONE_PIECE power = (HONE_PIECE)(((HONE_BITS)rounded - HONE_BIAS) << HONE_FRACTION_BITS);
    HONE_PIECE m = HONE_FMA(HONE_FMA(HONE_OWN(exp_series)(r) * r, r, r), power, power - 1);
    return HONE_FLIP(m / (m + 2), HONE_SIGN(x));
}

/* Splits x as 2^exponent m and returns m, from 0.75 to 1.5. Where the logarithm is not finite, one
 * of the two makes it so. */
INLINE HONE_PIECE HONE_OWN(log_reduce)(HONE_PIECE x, HONE_PIECE *exponent) {
#ifdef HONE_AVX512
    HONE_PIECE m, of_x, of_m;
    __asm__(HONE_OP("vgetmant") "$15, %1, %0" : "=v"(m) : "v"(x));
    __asm__(HONE_OP("vgetexp") "%1, %0" : "=v"(of_x) : "v"(x));
    __asm__(HONE_OP("vgetexp") "%1, %0" : "=v"(of_m) : "v"(m));
    *exponent = of_x - of_m;
    return m;
#else
    HONE_BITS normal = (HONE_BITS)(x >= HONE_BY_TYPE(0x1p-126F, 0x1p-1022));
    HONE_BITS bits = (HONE_BITS)(x * HONE_PICK(normal, HONE_ALL(1), HONE_ALL(0x1p60)));
    HONE_BITS biased =
        (bits + ((HONE_BITS)HONE_ALL(1) - (HONE_BITS)HONE_ALL(0.75))) >> HONE_FRACTION_BITS;
    HONE_PIECE found = (HONE_PIECE)(biased + (HONE_BITS)HONE_ALL(HONE_ROUNDER) - (~normal & 60)) -
                       (HONE_ROUNDER + HONE_BIAS);
    HONE_PIECE other =
        (HONE_PIECE)((HONE_BITS)HONE_PICK(x == 0, -HONE_INFINITY, x) | (HONE_BITS)(x < 0));
    *exponent = HONE_PICK((HONE_BITS)(x > 0) & (HONE_BITS)(x < HONE_INFINITY), found, other);
    return (HONE_PIECE)(bits - ((biased - HONE_BIAS) << HONE_FRACTION_BITS));
#endif
}

/* log(m) = 2s + 2/3 s^3 + s^5 log_series(s^2), where s = (m - 1) / (m + 1). */
INLINE HONE_PIECE HONE_OWN(log_series)(HONE_PIECE square) {
#if HONE_REAL_BITS == 32
    static const float TERMS[] = {0.4000039F, 0.2852566F, 0.23871721F};
#else
    static const double TERMS[] = {0.39999999999999997, 0.28571428571435636, 0.22222222218517385,
                                   0.1818181892069112,  0.15384543159503622, 0.13337155343936286,
                                   0.11653325571895906, 0.1219181334357155};
#endif
    return HONE_POLYNOMIAL(square, TERMS);
}

HONE_LONG HONE_PIECE HONE_OWN(log)(HONE_PIECE x) {
    HONE_PIECE exponent, f = HONE_OWN(log_reduce)(x, &exponent) - 1;
#if HONE_REAL_BITS == 32
    /* Floats need so few terms that a series in f is cheaper than the division. */
    static const float TERMS[] = {-0.5F,        0.3333345F,   -0.25000104F,
                                  0.19990821F,  -0.16646987F, 0.14478253F,
                                  -0.13163997F, 0.10469738F,  -0.045121204F};
    HONE_PIECE near = HONE_FMA(HONE_POLYNOMIAL(f, TERMS), f * f, f);
#else
    /* 2s = f - sf, and f is exact. */
    HONE_PIECE s = f / (f + 2), square = s * s;
    HONE_PIECE rest = HONE_FMA(HONE_OWN(log_series)(square), square, HONE_ALL(2.0 / 3));
    HONE_PIECE near = HONE_FMA(HONE_FMA(rest, square, -f), s, f);
#endif
    return HONE_ADD_PRODUCT(HONE_ADD_PRODUCT(near, exponent, HONE_LN2_LOW), exponent,
                            HONE_LN2_HIGH);
}

/* Replaces the hard lanes alone, so that no result depends on its neighbours. */
#define HONE_BY_LIBM(name, ...)                                                                    \
    static __attribute__((noinline, cold, unused)) HONE_PIECE HONE_OWN(libm_##name)(               \
        HONE_PIECE result, HONE_BITS hard, HONE_PIECE x, __attribute__((unused)) HONE_PIECE y) {   \
        for (int i = 0; i < HONE_LANES_HERE; i++)                                                  \
            if (hard[i])                                                                           \
                result[i] = HONE_LIBM(name)(__VA_ARGS__);                                          \
        return result;                                                                             \
    }
#define HONE_EACH_LANE(name, ...)                                                                  \
    ROLLED                                                                                         \
    for (int i = 0; i < HONE_LANES_HERE; i++)                                                      \
        x[i] = HONE_LIBM(name)(__VA_ARGS__);                                                       \
    return x

HONE_LONG HONE_PIECE HONE_OWN(erf)(HONE_PIECE x) {
#if HONE_REAL_BITS == 32
    /* erf(x) / x - 1 in x^2 up to 1, and then the fourth root of 1 - erf(x) in x - 1. */
    static const float NEAR[] = {0.12837917F,  -0.37612626F,   0.11283579F,  -0.026853347F,
                                 0.005187162F, -0.0007997853F, 7.806903e-05F};
    static const float FAR[] = {0.62976956F,    -0.4154904F,   0.004395346F,  0.050440997F,
                                -0.0028432824F, -0.006576306F, 0.0020178768F, -0.00019188135F};
    HONE_PIECE size = HONE_OWN(min_const)(HONE_OWN(abs)(x), HONE_ALL(4));
    HONE_PIECE near = HONE_FMA(HONE_POLYNOMIAL(size * size, NEAR), size, size);
    HONE_PIECE root = HONE_POLYNOMIAL(size - 1, FAR), square = root * root;
    HONE_PIECE far = HONE_FMA(-square, square, HONE_ALL(1));
    return HONE_FLIP(HONE_PICK(size < 1, near, far), HONE_SIGN(x));
#else
    HONE_EACH_LANE(erf, x[i]);
#endif
}

#if defined(HONE_X86) || defined(HONE_NEON)
HONE_BY_LIBM(sin, x[i])
HONE_BY_LIBM(cos, x[i])
HONE_BY_LIBM(pow, x[i], y[i])

INLINE bool HONE_OWN(any)(HONE_BITS mask) {
#ifdef HONE_AVX512
    uint16_t found;
    __asm__("vptestmd %1, %1, %0" : "=k"(found) : "v"(mask));
#elif defined(HONE_AVX2)
    unsigned found;
    __asm__("vmovmskps %1, %0" : "=r"(found) : "x"(mask));
#else
    uint64_t found;
    __asm__("umaxp %0.4s, %1.4s, %1.4s" : "=w"(mask) : "w"(mask));
    found = ((HONE_BYTES(16, uint64_t))mask)[0];
#endif
    return __builtin_expect(found != 0, 0);
}

/* sin(x - n pi), negated if the integer in `rounded` is odd. Three parts of pi are enough up to
 * HONE_TURN_MOST. */
#define HONE_TURN_MOST HONE_ALL(HONE_BY_TYPE(0x1p17, 0x1p30))
#define HONE_PER_PI HONE_ALL(0.3183098861837907)
INLINE HONE_PIECE HONE_OWN(sin_turned)(HONE_PIECE x, HONE_PIECE n, HONE_PIECE rounded) {
#if HONE_REAL_BITS == 32
    static const float PARTS[] = {3.1415927F, -8.742278e-08F, -3.430249e-15F};
    static const float TERMS[] = {-0.16666658F, 0.00833303F, -0.00019806842F, 2.5994661e-06F};
#else
    static const double PARTS[] = {3.141592653589793, 1.2246467991473532e-16,
                                   -2.9947698097183397e-33};
    static const double TERMS[] = {-0.16666666666666666,    0.008333333333333316,
                                   -0.00019841269841254836, 2.755731921912632e-06,
                                   -2.505210761229884e-08,  1.6058977008143197e-10,
                                   -7.643960588097518e-13,  2.731323803021474e-15};
#endif
    UNROLLED
    for (int i = 0; i < 3; i++)
        x = HONE_ADD_PRODUCT(x, n, HONE_ALL(-PARTS[i]));
    HONE_PIECE square = x * x, sine = HONE_FMA(HONE_POLYNOMIAL(square, TERMS) * square, x, x);
    return HONE_FLIP(sine, (HONE_BITS)rounded << (HONE_REAL_BITS - 1));
}

HONE_LONG HONE_PIECE HONE_OWN(sin)(HONE_PIECE x) {
    HONE_PIECE size = HONE_OWN(abs)(x),
               rounded = HONE_FMA(size, HONE_PER_PI, HONE_ALL(HONE_ROUNDER));
    HONE_PIECE result =
        HONE_FLIP(HONE_OWN(sin_turned)(size, rounded - HONE_ROUNDER, rounded), HONE_SIGN(x));
    HONE_BITS hard = (HONE_BITS)(size > HONE_TURN_MOST);
    return HONE_OWN(any)(hard) ? HONE_OWN(libm_sin)(result, hard, x, x) : result;
}

HONE_LONG HONE_PIECE HONE_OWN(cos)(HONE_PIECE x) {
    HONE_PIECE size = HONE_OWN(abs)(x), half = HONE_ALL(0.5);
    HONE_PIECE rounded = HONE_FMA(size, HONE_PER_PI, half) + HONE_ROUNDER;
    HONE_PIECE result = HONE_OWN(sin_turned)(size, rounded - HONE_ROUNDER - half, rounded);
    HONE_BITS hard = (HONE_BITS)(size > HONE_TURN_MOST);
    return HONE_OWN(any)(hard) ? HONE_OWN(libm_cos)(result, hard, x, x) : result;
}

/* The logarithm as a sum of two numbers, since pow multiplies its error by up to 745. Each _low is
 * what rounding took from its namesake. */
INLINE HONE_PIECE HONE_OWN(long_log)(HONE_PIECE x, HONE_PIECE *low) {
    HONE_PIECE exponent, m = HONE_OWN(log_reduce)(x, &exponent);
    HONE_PIECE f = m - 1, divisor = m + 1, inverse = 1 / divisor, s = f * inverse;
    HONE_PIECE s_low = HONE_FMA(divisor - 1 - m, s, HONE_FMA(-s, divisor, f)) * inverse;
    HONE_PIECE square = s * s, cube = square * s;
    HONE_PIECE cube_low = HONE_FMA(HONE_FMA(s, s, -square), s, HONE_FMA(square, s, -cube));
    HONE_PIECE two_thirds = HONE_ALL(2.0 / 3), third = cube * two_thirds;
    HONE_PIECE rest = HONE_FMA(HONE_OWN(log_series)(square), square,
                               HONE_ALL(HONE_BY_TYPE(-1.9868216e-08F, 3.700743415417188e-17)));
    HONE_PIECE small = HONE_FMA(cube_low, two_thirds, HONE_FMA(cube, two_thirds, -third));
    small = HONE_ADD_PRODUCT(small, s_low + s_low, HONE_FMA(square, square, square) + 1);
    small = HONE_ADD_PRODUCT(small, exponent, HONE_LN2_LOW);
    HONE_PIECE near = s + s + third, far = exponent * HONE_LN2_HIGH, sum = far + near;
    small = HONE_FMA(rest, cube, small + (s + s - near + third) + (far - sum + near));
    HONE_PIECE high = sum + small;
    *low = sum - high + small;
    return high;
}

HONE_LONG HONE_PIECE HONE_OWN(pow)(HONE_PIECE x, HONE_PIECE y) {
    HONE_PIECE size = HONE_OWN(abs)(x), log_low;
    HONE_PIECE log_high = HONE_OWN(long_log)(HONE_PICK(x == 0, HONE_ALL(1), size), &log_low);
    HONE_PIECE t = y * log_high, t_low = HONE_FMA(y, log_low, HONE_FMA(y, log_high, -t));
    HONE_BITS vanishes = (HONE_BITS)(t < HONE_EXP_LEAST) | (HONE_BITS)(x == 0);
    HONE_PIECE inside = HONE_OWN(min_const)(HONE_ZERO_IF(vanishes, t), HONE_EXP_MOST);
    HONE_PIECE rounded,
        r = HONE_OWN(exp_reduce)(inside, &rounded) + HONE_ZERO_IF(inside != t, t_low);
    HONE_PIECE result = HONE_ZERO_IF(vanishes, HONE_OWN(exp_finish)(r, rounded));

    HONE_PIECE half = y * HONE_ALL(0.5);
    HONE_BITS whole = (HONE_BITS)(HONE_OWN(round)(y) == y);
    HONE_BITS odd = whole & (HONE_BITS)(HONE_OWN(round)(half) != half);
    result = (HONE_PIECE)((HONE_BITS)result | (HONE_SIGN(x) & odd) | ((HONE_BITS)(x < 0) & ~whole));
    HONE_BITS hard = ~(HONE_BITS)(size + HONE_OWN(abs)(y) < HONE_INFINITY) |
                     ((HONE_BITS)(x == 0) & (HONE_BITS)(y <= 0));
    return HONE_OWN(any)(hard) ? HONE_OWN(libm_pow)(result, hard, x, y) : result;
}
#else
/* The methods above rest on a fused multiply-add. */
HONE_LONG HONE_PIECE HONE_OWN(sin)(HONE_PIECE x) {
    HONE_EACH_LANE(sin, x[i]);
}

HONE_LONG HONE_PIECE HONE_OWN(cos)(HONE_PIECE x) {
    HONE_EACH_LANE(cos, x[i]);
}

HONE_LONG HONE_PIECE HONE_OWN(pow)(HONE_PIECE x, HONE_PIECE y) {
    HONE_EACH_LANE(pow, x[i], y[i]);
}
#endif

#define HONE_PIECES ((int)((sizeof(HONE_REAL) + sizeof(HONE_PIECE) - 1) / sizeof(HONE_PIECE)))
typedef union {
    HONE_REAL whole;
    HONE_PIECE pieces[HONE_PIECES];
} HONE_OWN(view);

/* Two floats are repeated to fill their piece, since other values could be hard or raise flags. */
INLINE HONE_PIECE HONE_OWN(of)(HONE_REAL x, const int index) {
#if HONE_REAL_BITS == 32
    if (sizeof(HONE_REAL) < sizeof(HONE_PIECE))
        return (HONE_PIECE){x[0], x[1], x[0], x[1]};
#endif
    return (HONE_OWN(view)){x}.pieces[index];
}

#define HONE_ARGUMENT(x) HONE_OWN(of)(x, i)
#define HONE_BY_PIECES(name, parameters, ...)                                                      \
    INLINE HONE_REAL HONE_JOIN(HONE_REAL, _##name) parameters {                                    \
        HONE_OWN(view) result;                                                                     \
        UNROLLED                                                                                   \
        for (int i = 0; i < HONE_PIECES; i++)                                                      \
            result.pieces[i] = HONE_OWN(name)(__VA_ARGS__);                                        \
        return result.whole;                                                                       \
    }
#define HONE_OF_ONE(name) HONE_BY_PIECES(name, (HONE_REAL x), HONE_ARGUMENT(x))
#define HONE_OF_TWO(name)                                                                          \
    HONE_BY_PIECES(name, (HONE_REAL x, HONE_REAL y), HONE_ARGUMENT(x), HONE_ARGUMENT(y))

HONE_OF_ONE(abs)
HONE_OF_ONE(sqrt)
HONE_OF_ONE(floor)
HONE_OF_ONE(ceil)
HONE_OF_ONE(round)
HONE_OF_ONE(exp)
HONE_OF_ONE(log)
HONE_OF_ONE(sin)
HONE_OF_ONE(cos)
HONE_OF_ONE(tanh)
HONE_OF_ONE(sigmoid)
HONE_OF_ONE(erf)
HONE_OF_TWO(pow)
HONE_OF_TWO(min)
HONE_OF_TWO(max)
HONE_OF_TWO(min_const)
HONE_OF_TWO(max_const)
HONE_OF_TWO(quick_min)
HONE_OF_TWO(quick_max)
HONE_BY_PIECES(add_product, (HONE_REAL sum, HONE_REAL a, HONE_REAL b), HONE_ARGUMENT(sum),
               HONE_ARGUMENT(a), HONE_ARGUMENT(b))

/* The other macros are the same for every type, so defining them again is harmless. */
#undef HONE_NUMBER
#undef HONE_BY_TYPE
#undef HONE_REAL
#undef HONE_WHOLE
#undef HONE_REAL_BITS
