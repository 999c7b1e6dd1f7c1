#include "ir/scalar.h"
#include "ir/value.h"
#include "tests/support/testing.h"

#include <math.h>

static void assert_reads(Expr x, const char *expected) {
    g_autofree char *text = expr_format(x);
    assert_string_equal(text, expected);
}

static void sums_of_products_have_one_form(G_GNUC_UNUSED void **state) {
    g_autoptr(Interner) interner = interner_new();
    Dim a = expr_symbol(interner, "a", 0, MAX_DIM), b = expr_symbol(interner, "b", 0, MAX_DIM);
    assert_ptr_equal(expr_mul(dim_affine(a, 1, 1), b), expr_add(b, expr_mul(a, b)));
    assert_ptr_equal(expr_sub(expr_add(a, b), a), b);
    assert_reads(expr_floor_div(dim_affine(expr_mul(a, b), 384, 0), dim_affine(a, 12, 0)),
                 "b * 32");
    assert_reads(expr_floor_div(expr_mul(expr_add(a, b), a), expr_add(a, b)), "a");
    assert_reads(expr_with(EXPR_FLOOR_DIV, expr_with(EXPR_FLOOR_DIV, a, 2), 4), "a // 8");
    Dim halved = dim_ceil_div(a, expr_like(a, 2));
    assert_reads(dim_ceil_div(halved, expr_like(a, 2)), "(a + 3) // 4");
    assert_reads(expr_min(a, expr_add(a, b)), "a");
    assert_reads(expr_le(expr_with(EXPR_MIN, a, 512), a), "1");
    Expr doubled = expr_with(EXPR_MUL, expr_cast(a, DTYPE_F32), 2);
    assert_reads(expr_cast(expr_unary(EXPR_FLOOR, doubled), DTYPE_I64), "a * 2");
}

static void offsets_unravel_without_division(G_GNUC_UNUSED void **state) {
    g_autoptr(Interner) interner = interner_new();
    Shape shape = *SHAPE(expr_symbol(interner, "batch", 0, MAX_DIM), expr_int(interner, 12),
                         expr_symbol(interner, "seq", 0, MAX_DIM), expr_int(interner, 64));
    shape.dims[2] = expr_add(shape.dims[2], expr_symbol(interner, "past", 0, MAX_DIM));
    Index axes = shape_axes(&shape);
    Index back = shape_unravel(&shape, shape_offset(interner, &shape, axes.at));
    assert_memory_equal(&back, &axes, sizeof axes);
}

enum { LEAVES = 4, CASES = 40 };

/* An expression, and its values in each case by plain C. */
typedef struct {
    Expr x;
    int64_t values[CASES];
} Sample;

static int64_t plain(ExprOp op, int64_t x, int64_t y) {
    int64_t floored = y ? (int64_t)floor((double)x / (double)y) : 0;
    const int64_t results[EXPR_LIMIT] = {[EXPR_ADD] = x + y,
                                         [EXPR_SUB] = x - y,
                                         [EXPR_MUL] = x * y,
                                         [EXPR_DIV] = y ? x / y : 0,
                                         [EXPR_REM] = y ? x % y : 0,
                                         [EXPR_FLOOR_DIV] = floored,
                                         [EXPR_MIN] = MIN(x, y),
                                         [EXPR_MAX] = MAX(x, y),
                                         [EXPR_MOD] = y ? x - floored * y : 0,
                                         [EXPR_EQ] = x == y,
                                         [EXPR_LT] = x < y,
                                         [EXPR_LE] = x <= y};
    return results[op];
}

/* Leaves `x` NULL where it divides by 0, since simplifying may then give any number. */
static Sample random_sample(GRand *random, const Sample *leaves, int depth) {
    static const ExprOp OPS[] = {EXPR_ADD, EXPR_ADD, EXPR_SUB, EXPR_MUL, EXPR_MUL,
                                 EXPR_DIV, EXPR_REM, EXPR_MOD, EXPR_MIN, EXPR_FLOOR_DIV,
                                 EXPR_MAX, EXPR_EQ,  EXPR_LT,  EXPR_LE};
    int pick = g_rand_int_range(random, 0, LEAVES + 2);
    if (depth == 0 && pick < LEAVES)
        return leaves[pick];
    Sample result = {expr_int(leaves->x->interner, g_rand_int_range(random, -3, 9)), {0}};
    for (int i = 0; i < CASES; i++)
        result.values[i] = result.x->constant.integer;
    if (depth == 0)
        return result;
    Sample x = random_sample(random, leaves, depth - 1);
    Sample y = random_sample(random, leaves, g_rand_int_range(random, 0, depth));
    ExprOp op = OPS[g_rand_int_range(random, 0, G_N_ELEMENTS(OPS))];
    result.x = expr_cast(expr_binary(op, x.x, y.x), DTYPE_I64);
    for (int i = 0; i < CASES; i++) {
        result.values[i] = plain(op, x.values[i], y.values[i]);
        if (op >= EXPR_DIV && op <= EXPR_MOD && y.values[i] == 0)
            result.x = NULL;
    }
    return result;
}

static void simplifying_keeps_values_and_bounds(G_GNUC_UNUSED void **state) {
    g_autoptr(Interner) interner = interner_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Dim size = expr_symbol(interner, "size", 0, MAX_DIM),
        any = expr_symbol(interner, "any", INT64_MIN, INT64_MAX);
    Sample leaves[LEAVES] = {{.x = size},
                             {.x = any},
                             {.x = expr_axis(0, size)},
                             {.x = expr_axis(1, expr_int(interner, 4))}};
    for (int i = 0; i < CASES; i++) {
        leaves[0].values[i] = g_rand_int_range(random, 1, 9);
        leaves[1].values[i] = g_rand_int_range(random, -9, 9);
        leaves[2].values[i] = g_rand_int_range(random, 0, (int)leaves[0].values[i]);
        leaves[3].values[i] = g_rand_int_range(random, 0, 4);
    }
    for (int round = 0; round < 20000; round++) {
        Sample sample = random_sample(random, leaves, 3);
        for (int i = 0; sample.x && i < CASES; i += 3) {
            Expr axes[] = {expr_int(interner, leaves[2].values[i]),
                           expr_int(interner, leaves[3].values[i])};
            int64_t symbols[] = {leaves[0].values[i], leaves[1].values[i]};
            assert_int_equal(dim_evaluate(expr_substitute(sample.x, axes, 2), symbols),
                             sample.values[i]);
            assert_true(sample.x->low <= sample.values[i] && sample.values[i] <= sample.x->high);
        }
    }
}

static int64_t integer(ExprOp op, DType dtype, int64_t x, int64_t y) {
    return scalar_binary(op, dtype, (Scalar){x}, (Scalar){y}).integer;
}

static void every_operation_is_total(G_GNUC_UNUSED void **state) {
    assert_int_equal(integer(EXPR_DIV, DTYPE_I64, INT64_MIN, -1), INT64_MIN);
    assert_int_equal(integer(EXPR_MOD, DTYPE_I32, 7, 0), 0);
    assert_int_equal(integer(EXPR_ADD, DTYPE_I8, 127, 1), -128);
    assert_int_equal(integer(EXPR_SHL, DTYPE_U8, 3, 7), 128);
    assert_int_equal(integer(EXPR_SHR, DTYPE_I16, -5, 99), -1);
    assert_int_equal(integer(EXPR_POW, DTYPE_I32, -1, -3), -1);
    assert_int_equal(integer(EXPR_LT, DTYPE_U64, 1, -1), 1);
    assert_int_equal(scalar_cast(DTYPE_F32, DTYPE_I8, (Scalar){.real = -1e9}).integer, -128);
    assert_int_equal(scalar_cast(DTYPE_F32, DTYPE_I64, (Scalar){.real = 1e30}).integer, INT64_MAX);
    assert_int_equal(scalar_cast(DTYPE_F32, DTYPE_U8, (Scalar){.real = NAN}).integer, 0);
}

static void types_promote_as_documented(G_GNUC_UNUSED void **state) {
    assert_int_equal(dtype_promote(DTYPE_I64, DTYPE_F16), DTYPE_F16);
    assert_int_equal(dtype_promote(DTYPE_F16, DTYPE_BF16), DTYPE_F32);
    assert_int_equal(dtype_promote(DTYPE_U8, DTYPE_I8), DTYPE_I16);
    assert_int_equal(dtype_promote(DTYPE_BOOL, DTYPE_U8), DTYPE_U8);
    assert_int_equal(dtype_promote(DTYPE_U16, DTYPE_I64), DTYPE_I64);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_of_products_have_one_form),
        cmocka_unit_test(offsets_unravel_without_division),
        cmocka_unit_test(simplifying_keeps_values_and_bounds),
        cmocka_unit_test(every_operation_is_total),
        cmocka_unit_test(types_promote_as_documented),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
