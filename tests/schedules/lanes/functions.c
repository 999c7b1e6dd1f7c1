/* hone_lanes_real.h against libm in higher precision, for one type of float and one of double.
 * The argument is how many values to try. Prints the worst errors. */
#include "schedules/kernels/hone_lanes.h"
#include "tests/schedules/lanes/check.h"

#include <math.h>

#ifndef FLOATS
#define FLOATS LANES
#define DOUBLES (LANES / 2)
#endif

HONE_VECTOR(f32, float, FLOATS)
HONE_VECTOR(i32, int32_t, FLOATS)
#define HONE_REAL f32
#define HONE_WHOLE i32
#define HONE_REAL_BITS 32
#include "schedules/kernels/hone_lanes_real.h"

HONE_VECTOR(f64, double, DOUBLES)
HONE_VECTOR(i64, int64_t, DOUBLES)
#define HONE_REAL f64
#define HONE_WHOLE i64
#define HONE_REAL_BITS 64
#include "schedules/kernels/hone_lanes_real.h"

/* The name, its arguments, the true result and the error allowed, in ulp. */
#define FUNCTIONS(X)                                                                               \
    X(abs, (x), fabsl(x), 0)                                                                       \
    X(sqrt, (x), sqrtl(x), 0.501)                                                                  \
    X(floor, (x), floorl(x), 0)                                                                    \
    X(ceil, (x), ceill(x), 0)                                                                      \
    X(round, (x), rintl(x), 0)                                                                     \
    X(min, (x, y), isnan(x) || x < y ? x : y, 0)                                                   \
    X(max, (x, y), isnan(x) || x > y ? x : y, 0)                                                   \
    X(min_const, (x, 2 - (__typeof__(x)){0}), x > 2 ? 2 : x, 0)                                    \
    X(max_const, (x, 2 - (__typeof__(x)){0}), x < 2 ? 2 : x, 0)                                    \
    X(add_product, (x, y, 1 - (__typeof__(x)){0}), x + y, 0.501)                                   \
    X(exp, (x), expl(x), 1.5)                                                                      \
    X(log, (x), logl(x), 2)                                                                        \
    X(sin, (x), sinl(x), 2.5)                                                                      \
    X(cos, (x), cosl(x), 2.5)                                                                      \
    X(tanh, (x), tanhl(x), 3)                                                                      \
    X(sigmoid, (x), 1 / (1 + expl(-x)), 3)                                                         \
    X(erf, (x), erfl(x), 2)                                                                        \
    X(pow, (x, y), powl(x, y), 3)

#define DEFINE(name, arguments, truth, ulps)                                                       \
    static void name##_floats(void *to, const void *xs, const void *ys) {                          \
        __attribute__((unused)) f32 x = f32_load(xs), y = f32_load(ys);                            \
        f32_store(to, f32_##name arguments);                                                       \
    }                                                                                              \
    static void name##_doubles(void *to, const void *xs, const void *ys) {                         \
        __attribute__((unused)) f64 x = f64_load(xs), y = f64_load(ys);                            \
        f64_store(to, f64_##name arguments);                                                       \
    }                                                                                              \
    static long double name##_truth(long double x, __attribute__((unused)) long double y) {        \
        return truth;                                                                              \
    }
FUNCTIONS(DEFINE)

typedef struct {
    const char *name;
    void (*floats)(void *, const void *, const void *),
        (*doubles)(void *, const void *, const void *);
    long double (*truth)(long double, long double);
    double ulps;
} Function;

static const double SPECIAL[] = {0,       -0.0,     1,          -1,          0.5,   -0.5,   2,
                                 -2,      3,        -3,         2.5,         1.5,   88.7,   -103.9,
                                 709.7,   -745.1,   0x1p23 + 1, -0x1p52 - 1, 1e-45, 5e-324, 3.4e38,
                                 1.7e308, INFINITY, -INFINITY,  NAN};
enum { SPECIALS = sizeof SPECIAL / sizeof *SPECIAL };

static double uniform(void) {
    return (double)(int64_t)random_bits() * 0x1p-63;
}

static double any_number(bool wide) {
    switch (random_below(6)) {
    case 0:
        return ldexp(uniform(),
                     wide ? (int)random_below(2100) - 1075 : (int)random_below(279) - 150);
    case 1:
        return uniform() * (wide ? 750 : 105);
    case 2:
        return M_PI_2 * (double)random_below(1L << random_below(32));
    case 3:
        return 1 + ldexp(uniform(), -(int)random_below(8));
    default:
        return ldexp(uniform(), (int)random_below(5) - 1);
    }
}

/* Mostly such that x to this power is in range. */
static double any_partner(double x, bool wide) {
    double power = uniform() * (wide ? 750 : 105) / log(fabs(x));
    return random_below(4) == 0 ? any_number(wide) : x < 0 ? rint(power) : power;
}

static double error_in_ulps(double actual, long double truth, bool wide) {
    double rounded = wide ? (double)truth : (float)truth;
    if (isnan(rounded) || isinf(rounded))
        return actual == rounded || (isnan(actual) && isnan(rounded)) ? 0 : INFINITY;
    int least = wide ? -1022 : -126, exponent = rounded == 0 ? least : ilogb(rounded);
    return (double)ldexpl(fabsl(actual - truth),
                          (wide ? 52 : 23) - (exponent < least ? least : exponent));
}

/* Tries the pairs from `first` on: every pair of special values, and then random ones. */
static double check_vector(const Function *function, bool wide, long first) {
    double x[64], y[64], result[64], worst = 0;
    float short_x[64], short_y[64], short_result[64];
    int lanes = wide ? DOUBLES : FLOATS;
    for (int i = 0; i < lanes; i++) {
        long at = first + i;
        x[i] = at < SPECIALS * SPECIALS ? SPECIAL[at % SPECIALS] : any_number(wide);
        y[i] = at < SPECIALS * SPECIALS ? SPECIAL[at / SPECIALS] : any_partner(x[i], wide);
        short_x[i] = (float)x[i];
        short_y[i] = (float)y[i];
    }
    if (wide)
        function->doubles(result, x, y);
    else
        function->floats(short_result, short_x, short_y);
    for (int i = 0; i < lanes; i++) {
        double a = wide ? x[i] : short_x[i], b = wide ? y[i] : short_y[i];
        double actual = wide ? result[i] : short_result[i];
        long double truth = function->truth(a, b);
        double error = error_in_ulps(actual, truth, wide);
        /* min and max may give either zero. */
        bool signed_well = isnan(truth) || !signbit(truth) == !signbit(actual) ||
                           (function->name[0] == 'm' && a == b);
        CHECK(error <= function->ulps && signed_well,
              "%s(%.17g, %.17g) in f%d is %.17g, not %.17Lg: %.2f ulp\n", function->name, a, b,
              wide ? 64 : 32, actual, truth, error);
        worst = fmax(worst, error);
    }
    return worst;
}

static void check_nan_watch(void) {
    static volatile float one = 1, nan = NAN;
    unsigned outer = hone_nan_watch();
    f32 total = f32_quick_min(f32_quick_max(f32_splat(-one), f32_splat(2 * one)), f32_splat(one));
    CHECK(!hone_nan_seen(outer) && total[FLOATS - 1] == 1, "quick_min or quick_max is wrong\n");
    outer = hone_nan_watch();
    total = f32_quick_max(f32_quick_max(total, f32_splat(nan)), f32_splat(one));
    CHECK(!hone_nan_seen(hone_nan_watch()), "an earlier NaN is seen\n");
    CHECK(HONE_LOSES_NAN ? hone_nan_seen(outer) : isnan(total[0]), "a NaN is lost\n");
}

static void check_parts(void) {
    float *end = (float *)(arena_new() + ARENA);
    for (int i = 1; i <= 2 * FLOATS; i++)
        end[-i] = (float)i;

    for (int count = 0; count <= FLOATS; count++) {
        f32 part = f32_load_part(end - count, count);
        f32_store_part(end - count, -part, count);
        for (int i = 0; i < FLOATS; i++)
            CHECK(part[i] == (i < count ? count - i : 0) &&
                      end[-1 - i] == (i < count ? -1 - i : 1 + i),
                  "lane %d of %d is wrong\n", i, count);
        f32_store_part(end - count, part, count);
    }
}

int main(int argc, char **argv) {
#define ROW(name, arguments, truth, ulps)                                                          \
    {#name, name##_floats, name##_doubles, name##_truth, ulps},
    static const Function ALL[] = {FUNCTIONS(ROW)};
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 2000;
    for (size_t i = 0; i < 2 * sizeof ALL / sizeof *ALL; i++) {
        double worst = 0;
        for (long first = 0; first < count; first += i % 2 ? DOUBLES : FLOATS)
            worst = fmax(worst, check_vector(&ALL[i / 2], i % 2, first));
        printf("%s f%d %.2f\n", ALL[i / 2].name, i % 2 ? 64 : 32, worst);
    }
    check_nan_watch();
    check_parts();
    return 0;
}
