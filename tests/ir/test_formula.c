/* What formulas mean. */
#include "tests/support/formula_points.h"
#include "tests/support/testing.h"

#include <math.h>

enum { N = 6 };

static const char INPUTS[] =
    "size N = 6; input x f32[N]; input a f32[N][N]; input z f64[N]; input h f16[N]; input d i32[N];"
    "input w i64[N]; input u u8[N]; input q u64[N]; input b bool[N]; input t f32[256];";
static const SizeSetting FREE[] = {{"N", .keeps_value = true, .free = true}, {0}};

#define X(i) ((double)points_input(i))
#define A(i, j) X((i)*N + (j))

static Formula *try_element(const char *element, const SizeSetting *settings, GError **error) {
    g_autofree char *text = g_strdup_printf("%s output y[i < N] = %s", INPUTS, element);
    return formula_parse(text, settings, error);
}

static Formula *parse_element(const char *element, const SizeSetting *settings) {
    g_autoptr(GError) error = NULL;
    Formula *formula = try_element(element, settings, &error);
    assert_no_error(error);
    return formula;
}

static const FormulaArray *last(const Formula *formula) {
    return &formula->arrays[formula->array_count - 1];
}

static bool has_checks(const Formula *formula) {
    int uses = 0;
    for (int i = 0; i < formula->array_count; i++) {
        const Nest *nest = &formula->arrays[i].nest;
        uses |= (nest->body ? nest->body->uses : 0) | (nest->finish ? nest->finish->uses : 0);
    }
    return uses & USES_CHECK;
}

/* False if a check fails. */
static bool compute(const Formula *formula, double y[N]) {
    Points points = {.formula = formula};
    formula_symbols(formula, points.symbols);
    points_compute(&points);
    const Value *value = last(formula)->value;
    for (int i = 0; i < N; i++)
        y[i] = scalar_cast(value->dtype, DTYPE_F64, points.elements[value->id][i]).real;
    return !points.failed;
}

/* Whether N is free or not, and with no checks. */
static void assert_gives(const char *element, DType dtype, const double expected[N]) {
    for (int is_free = 0; is_free < 2; is_free++) {
        g_autoptr(Formula) formula = parse_element(element, is_free ? FREE : NULL);
        double y[N], margin = dtype == DTYPE_F32 ? 1e-5 : dtype == DTYPE_F16 ? 1e-3 : 0;
        compute(formula, y);
        if (last(formula)->value->dtype != dtype || has_checks(formula))
            fail_msg("%s has checks or the wrong type; free: %d", element, is_free);
        for (int i = 0; i < N; i++)
            if (y[i] != expected[i] && !(fabs(y[i] - expected[i]) <= margin * fabs(expected[i])))
                fail_msg("%s gives %.17g at %d, not %.17g", element, y[i], i, expected[i]);
    }
}

#define GIVES(element, dtype, ...)                                                                 \
    do {                                                                                           \
        double expected[N];                                                                        \
        for (int i = 0; i < N; i++)                                                                \
            expected[i] = (__VA_ARGS__);                                                           \
        assert_gives(element, DTYPE_##dtype, expected);                                            \
    } while (0)

static void operators_are_those_of_c(G_GNUC_UNUSED void **state) {
    GIVES("d[i] - 7 / 2 * d[i] % 4 + -d[i]", I32, X(i) - 3 * points_input(i) % 4 - X(i));
    GIVES("i << 2 + 1 >> 1 | 1 ^ ~i & 6", I64, (i << 3 >> 1) | (1 ^ (~i & 6)));
    GIVES("i < 2 || i > 3 && !b[i] ? 1 : i != 2 ? 2 : 3", I64,
          i < 2 || (i > 3 && !X(i)) ? 1 : 2 + (i == 2));
    GIVES("clamp(x[i], -1, 2.5) + max(x[i], 1, i) + abs(x[i])", F32,
          fmin(fmax(X(i), -1), 2.5) + fmax(fmax(X(i), 1), i) + fabs(X(i)));
    GIVES("floor_div(d[i], 4) * 10 + mod(d[i], 4)", I32,
          floor(X(i) / 4) * 10 + (points_input(i) & 3));
    GIVES("select(x[i] > 0, pow(x[i], 2), -inf)", F32, X(i) > 0 ? X(i) * X(i) : -INFINITY);
    GIVES("is_nan(x[i] + nan)", BOOL, 1);
}

static void every_named_operation_is_a_function(G_GNUC_UNUSED void **state) {
    for (ExprOp op = EXPR_IS_NAN; op < EXPR_EQ; op++) {
        if (!expr_op_name(op))
            continue;
        const char *first = op == EXPR_NOT || op >= EXPR_AND ? "d[i]" : "x[i]";
        g_autofree char *element =
            g_strdup_printf("%s(%s%s)", expr_op_name(op), first, op < EXPR_ADD ? "" : ", d[0]");
        g_autoptr(Formula) formula = parse_element(element, NULL);
        assert_int_equal(last(formula)->nest.body->op, op);
    }
}

static void literals_take_the_type_that_they_meet(G_GNUC_UNUSED void **state) {
    GIVES("z[i] * 0.1", F64, X(i) * 0.1);
    GIVES("z[i] * (1.0 / 3) + -(2 * 0x1.8p-1)", F64, X(i) * (1.0 / 3) - 1.5);
    GIVES("z[i] * (i < 2 ? 0.1 : sqrt(2))", F64, X(i) * (i < 2 ? 0.1 : sqrt(2)));
    GIVES("x[i] * (i < 2 ? 0.1 : -1)", F32, X(i) * (i < 2 ? 0.1 : -1));
    GIVES("f64(0.1)", F64, 0.1);
    /* Either sum would be infinite as a half. */
    GIVES("sum[k < N](h[k] * 0 + 30000) / sum[k < N](h[k] * 0 + 20000) * h[i]", F16, 1.5 * X(i));
    GIVES("d[i] * 0.5", F64, X(i) / 2);
    GIVES("sqrt(i)", F64, sqrt(i));
    GIVES("w[i] + 9007199254740993 - 9007199254740992", I64, X(i) + 1);
    GIVES("u64(i) + 18446744073709551615 + 1", U64, i);
    GIVES("max(w[i], -9223372036854775808)", I64, X(i));
    GIVES("u[i] < 300 && u[i] > -1", BOOL, 1);
    GIVES("u[i] + 250", U8, (uint8_t)(points_input(i) + 250));
    GIVES("b[i] + b[i] + (i > 2) * 2", I32, 2 * (X(i) != 0) + 2 * (i > 2));
    GIVES("x[i] / N + 1.0 / N", F32, X(i) / N + 1.0 / N);
    GIVES("h[i] / N", F16, X(i) / N);
    GIVES("d[i] % N", I32, points_input(i) % N);

    g_autoptr(Formula) narrow = formula_parse("input d i32; output y = d * 0.5", NULL, NULL);
    assert_int_equal(last(narrow)->value->dtype, DTYPE_F32);
    g_autoptr(Formula) unit =
        parse_element("d[i] + i + sum[k < i](x[k] > 0)", (SizeSetting[]){{"N", .value = 1}, {0}});
    assert_int_equal(last(unit)->value->dtype, DTYPE_I64);
}

static double row_sum(int i, int length) {
    double sum = 0;
    for (int k = 0; k < length; k++)
        sum += A(i, k);
    return sum;
}

static int row_argmax(int i, int length) {
    int best = 0;
    for (int k = 0; k < length; k++)
        best = A(i, k) > A(i, best) ? k : best;
    return best;
}

static void reductions_agree_with_loops(G_GNUC_UNUSED void **state) {
    GIVES("sum[k < N](a[i][k]) / N + x[i]", F32, row_sum(i, N) / N + X(i));
    GIVES("argmax[k < N](a[i][k])", I64, row_argmax(i, N));
    GIVES("argmin[r < 2][s < 3](-a[i][(3 * r + s) % N])", I64, row_argmax(i, N));
    GIVES("sum[k < i](a[i][k])", F32, row_sum(i, i));
    GIVES("sum[k < i + 1](a[i][i - k])", F32, row_sum(i, i + 1));
    GIVES("sum[k < min(d[i], N)](a[i][k])", F32, row_sum(i, MIN(points_input(i), N)));
    GIVES("sum[k < u[i]](1)", I64, (uint8_t)points_input(i));
    GIVES("sum[j < i][k < j + 1](1)", I64, i * (i + 1) / 2.0);
    GIVES("argmax_last[k < i + 1](-inf)", I64, i);
    GIVES("sum[k < N](k < i)", I64, i);
    GIVES("product[k < i](k + 1)", I64, tgamma(i + 1));
    GIVES("i > 0 ? sum[k < N](a[i - 1][k]) : -1", F32, i > 0 ? row_sum(i - 1, N) : -1);
    GIVES("max[k < N](a[i][k] - sum[j < N](a[0][j]))", F32, A(i, row_argmax(i, N)) - row_sum(0, N));
    GIVES("sum[j < N](j == i ? sum[k < N](a[j][k]) : 0)", F32, row_sum(i, N));
}

static void reductions_merge_or_become_arrays(G_GNUC_UNUSED void **state) {
    enum { INPUT_COUNT = 10 };
    g_autoptr(Formula) merged = parse_element("2 * sum[j < N](sum[k < 3](a[j][k])) + x[i]", NULL);
    assert_int_equal(merged->array_count, INPUT_COUNT + 1);
    assert_int_equal(last(merged)->nest.domain.rank, 2);
    assert_string_equal(last(merged)->axis_names[2], "k");

    g_autoptr(Formula) softmax = parse_element(
        "exp(x[i] - max[k < N](x[k])) / sum[j < N](exp(x[j] - max[m < N](x[m])))", NULL);
    assert_int_equal(softmax->array_count, INPUT_COUNT + 3);
    assert_string_equal(softmax->arrays[INPUT_COUNT].name, "y_max1");
    assert_int_equal(softmax->arrays[INPUT_COUNT + 1].value->shape.rank, 0);
    assert_int_equal(last(softmax)->nest.kind, NEST_MAP);

    g_autoptr(Formula) inner = parse_element("max[j < i + 1](sum[k < N](a[j][k]))", NULL);
    assert_int_equal(inner->arrays[INPUT_COUNT].value->shape.rank, 1);
    assert_string_equal(inner->arrays[INPUT_COUNT].axis_names[0], "j");
}

static void indices_are_proved(G_GNUC_UNUSED void **state) {
    GIVES("i > 0 ? x[i - 1] : 0", F32, i ? X(i - 1) : 0);
    GIVES("i ? x[i - 1] : 0", F32, i ? X(i - 1) : 0);
    GIVES("i == 0 || i == N - 1 ? 0 : x[i - 1] + x[i + 1]", F32, i % 5 ? X(i - 1) + X(i + 1) : 0);
    GIVES("!(i < N - 1) ? 0 : x[i + 1]", F32, i < 5 ? X(i + 1) : 0);
    GIVES("i > 0 && x[i - 1] > 0 ? x[i - 1] : 0", F32, i ? fmax(X(i - 1), 0) : 0);
    GIVES("sum[r < 3](i + r >= 1 && i + r <= N ? x[i + r - 1] : 0)", F32,
          (i ? X(i - 1) : 0) + X(i) + (i < 5 ? X(i + 1) : 0));
    GIVES("x[i > 0 ? i - 1 : 0] + x[min(i + 1, N - 1)]", F32, X(MAX(i - 1, 0)) + X(MIN(i + 1, 5)));
    GIVES("x[(i + N - 1) % N] + x[i / 2] + x[i >> 1]", F32, X((i + 5) % N) + 2 * X(i / 2));
    GIVES("i < N / 2 ? x[2 * i + 1] : 0", F32, i < 3 ? X(2 * i + 1) : 0);
    GIVES("t[u[i]]", F32, X((uint8_t)points_input(i)));
    GIVES("t[w[i] & 255]", F32, X(points_input(i) & 255));
    GIVES("x[q[i] % N]", F32, X((uint64_t)points_input(i) % N));
    GIVES("x[mod(w[i], N)]", F32, X((points_input(i) + N) % N));
    GIVES("x[clamp(d[i], 0, N - 1)]", F32, X(CLAMP(points_input(i), 0, N - 1)));
    GIVES("d[i] >= 0 && d[i] < N ? x[d[i]] : 0", F32,
          X(i) >= 0 && X(i) < N ? X(points_input(i)) : 0);
    GIVES("w[i] < 1 || w[i] > N ? 0 : x[w[i] - 1]", F32,
          X(i) >= 1 && X(i) <= N ? X(points_input(i) - 1) : 0);
}

static void other_indices_are_checked(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *element;
        bool passes;
    } CASES[] = {{"x[d[i]]", false},
                 {"x[d[i] % N]", false},
                 {"t[u[i] + 3]", false},
                 {"x[argmax[k < N](a[i][k])]", true},
                 {"x[min(max(w[i], 0) + 1, N - 1)]", true},
                 {"x[i] > 100 ? x[i + 1] : 0", true}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Formula) formula = parse_element(CASES[i].element, NULL);
        assert_true(has_checks(formula));
        assert_int_equal(compute(formula, (double[N]){0}), CASES[i].passes);
    }
    g_autoptr(Formula) formula = parse_element("x[3]", FREE);
    assert_string_equal(last(formula)->nest.body->text, "an index of x in y is out of range");
}

/* Each @ of a form is filled in the same way. */
static void append_random(GString *text, GRand *random, int depth) {
    static const char *const FORMS[] = {"i",
                                        "i",
                                        "k",
                                        "N",
                                        "(N - 1)",
                                        "0",
                                        "1",
                                        "2",
                                        "-1",
                                        "d[i]",
                                        "w[k]",
                                        "i64(u[i])",
                                        "i64(q[i])",
                                        "(@ + @)",
                                        "(@ - @)",
                                        "(@ * @)",
                                        "(@ / @)",
                                        "(@ % @)",
                                        "min(@, @)",
                                        "max(@, @)",
                                        "mod(@, @)",
                                        "floor_div(@, 2)",
                                        "abs(@)",
                                        "(@ & @)",
                                        "(@ >> 1)",
                                        "i64(u8(@))",
                                        "(@ < @ ? @ : @)",
                                        "(@ != @ && @ >= @ ? @ : @)",
                                        "clamp(@, 0, N - 1)",
                                        "w[@]",
                                        "(i >= @ ? w[i - @] : 0)",
                                        "sum[m < i + 1](w[m] * 0 + i - m)"};
    enum { LEAVES = 13 };
    int choice = g_rand_int_range(random, 0, depth ? (int)G_N_ELEMENTS(FORMS) : LEAVES);
    for (const char *at = FORMS[choice]; *at; at++)
        if (*at == '@')
            append_random(text, random, depth - 1);
        else
            g_string_append_c(text, *at);
}

/* Computing aborts at a load that is out of range. */
static void random_indices_never_escape(G_GNUC_UNUSED void **state) {
    static const char *const PARTS[] = {"sum[k < N](", " <= ", " && ", " != ", " ? x[", "] : 0)"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 3000; round++) {
        g_autoptr(GString) text = g_string_new(PARTS[0]);
        for (size_t i = 1; i < G_N_ELEMENTS(PARTS); i++) {
            append_random(text, random, i == 5 ? 3 : 1);
            g_string_append(text, PARTS[i]);
        }
        g_autoptr(Formula) fixed = try_element(text->str, NULL, NULL);
        g_autoptr(Formula) symbolic = try_element(text->str, FREE, NULL);
        double y[N], z[N];
        if (fixed && symbolic && compute(fixed, y) + compute(symbolic, z) == 2)
            assert_memory_equal(y, z, sizeof y);
        for (int size = 1; symbolic && size < 5; size++)
            points_compute(&(Points){.formula = symbolic, .symbols = {size}});
    }
}

static void jumps_are_found(G_GNUC_UNUSED void **state) {
    static const char *const ELEMENTS[][2] = {{"x[i] > 0 ? x[i] * 2 : 0", "x[i] * 3 > 1"},
                                              {"floor(abs(x[i]))", "floor(x[i] / 3)"},
                                              {"max[k < N](x[k] * 3)", "argmax[k < N](x[k])"},
                                              {"i32(x[i])", "i32(sum[k < N](x[k]))"}};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(ELEMENTS); i++) {
        g_autoptr(Formula) formula = parse_element(ELEMENTS[i / 2][i % 2], NULL);
        assert_int_equal(formula_has_jumps(formula), i % 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_are_those_of_c),
        cmocka_unit_test(every_named_operation_is_a_function),
        cmocka_unit_test(literals_take_the_type_that_they_meet),
        cmocka_unit_test(reductions_agree_with_loops),
        cmocka_unit_test(reductions_merge_or_become_arrays),
        cmocka_unit_test(indices_are_proved),
        cmocka_unit_test(other_indices_are_checked),
        cmocka_unit_test(random_indices_never_escape),
        cmocka_unit_test(jumps_are_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
