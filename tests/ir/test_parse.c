#include "ir/dim.h"
#include "ir/parse.h"
#include "tests/support/testing.h"

#include <string.h>

static Expr resolve(const void *interner, const char *name, GError **error) {
    if (strlen(name) > 1 || name[0] > 'C')
        return fail_null(error, HONE_INPUT, "no %s", name);
    return interner_symbol(interner, name[0] - 'A');
}

static Interner *symbols_new(void) {
    Interner *interner = interner_new();
    for (char name[] = "A"; name[0] <= 'C'; name[0]++)
        expr_symbol(interner, name, INT64_MIN, INT64_MAX);
    return interner;
}

static Expr simplified(Expr x, G_GNUC_UNUSED void *context) {
    return x->count ? expr_with_arguments(x, x->args) : x;
}

/* Once simplified, it means the same to the rest of ir/. */
static void assert_means(const char *text, const int64_t *variables, int64_t expected) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Interner) interner = symbols_new();
    Expr expression = expr_parse(interner, text, resolve, interner, &error);
    assert_no_error(error);
    int64_t value;
    assert_true(expr_evaluate_exactly(expression, variables, &value));
    assert_int_equal(value, expected);
    assert_int_equal(dim_evaluate(expr_rewrite(expression, simplified, NULL), variables), expected);
}

/* The C compiler that builds this test is the reference, precedence included. */
#define AGREES(...) assert_means(#__VA_ARGS__, (int64_t[]){A, B, C}, __VA_ARGS__)
#define min MIN
#define max MAX
#pragma GCC diagnostic ignored "-Wparentheses"

static void it_agrees_with_c(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 200; i++) {
        int64_t A = g_rand_int_range(random, -9, 10);
        int64_t B = g_rand_int_range(random, 0, 5);
        int64_t C = g_rand_int_range(random, 1, 5);
        AGREES(A - B - C * A / C % 3 + -A);
        AGREES(B << C + 1 >> 2 | A & 6 ^ ~B);
        AGREES(A < B == B >= C != (A <= C));
        AGREES(B == 0 || A % B == 0 && !(A > C));
        AGREES(B && A / B);
        AGREES(A > 0 ? B : B ? C / B : 0x10 + 010 + 2L);
        AGREES(max(A, min(B, C) * 2));
    }
}

static void undefined_results_are_reported(G_GNUC_UNUSED void **state) {
    static const char *const TEXTS[] = {"1 / A",     "1 % A",      "B + 1",   "B * 2",
                                        "-B - 2",    "1 << 64",    "1 >> -1", "(-B - 1) / -1",
                                        "B + 1 - 1", "0 * (1 / A)"};
    for (size_t i = 0; i < G_N_ELEMENTS(TEXTS); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Interner) interner = symbols_new();
        Expr expression = expr_parse(interner, TEXTS[i], resolve, interner, &error);
        int64_t value;
        assert_false(expr_evaluate_exactly(expression, (int64_t[]){0, INT64_MAX}, &value));
    }
}

static void mistakes_are_explained(G_GNUC_UNUSED void **state) {
    g_autofree char *deep = g_strnfill(100000, '(');
    g_autofree char *negated = g_strnfill(100000, '!');
    const char *const CASES[][2] = {
        {"", "a number or a name"}, {"(A", "')'"},        {"A = 1", "at '= 1'"},
        {"A and B", "operators"},   {"1.5", "whole"},     {"99999999999999999999", "63 bits"},
        {"1 < A < 4", "chain"},     {"abs(A)", "'abs'"},  {"A ? 1", "':'"},
        {"A + TILE", "no TILE"},    {deep, "nests over"}, {negated, "nests over"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Interner) interner = symbols_new();
        assert_null(expr_parse(interner, CASES[i][0], resolve, interner, &error));
        assert_contains(error->message, CASES[i][1]);
    }
}

static void it_prints_as_any_expression_does(G_GNUC_UNUSED void **state) {
    g_autoptr(Interner) interner = symbols_new();
    g_autofree char *text =
        expr_format(expr_parse(interner, "min(A,2)*(B+1)>C", resolve, interner, NULL));
    assert_string_equal(text, "C < (min(A, 2) * (B + 1))");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_c),
        cmocka_unit_test(undefined_results_are_reported),
        cmocka_unit_test(mistakes_are_explained),
        cmocka_unit_test(it_prints_as_any_expression_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
