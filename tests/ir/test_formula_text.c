/* How formulas are written: layout, sizes, mistakes and limits. */
#include "ir/formula/formula.h"
#include "tests/support/testing.h"

static Formula *parse(const char *text, const SizeSetting *settings) {
    g_autoptr(GError) error = NULL;
    Formula *formula = formula_parse(text, settings, &error);
    assert_no_error(error);
    return formula;
}

static void assert_refused(const char *text, const char *message) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Formula) formula = formula_parse(text, NULL, &error);
    assert_null(formula);
    assert_contains(error ? error->message : text, message);
    assert_true(g_error_matches(error, HONE_ERROR, HONE_INPUT));
}

static void layout_does_not_change_the_canonical_text(G_GNUC_UNUSED void **state) {
    static const char *const TEXTS[] = {
        "size N = 4; input x f32[N]; output y[i < N] = i >= 1 ? -x[i - 1] * 2 : max(x[0], 1e-3)",
        "size N=4;;input x f32 [ N ];output y[i<N]=i>=1?- x[i-1]*2:max (x[0],1e-3);",
        "# caf\xe9 (\r\nsize N = 4 # ;\r\n\r\ninput\tx\tf32[N]\routput y[i < N] =\r\n"
        "  i >= 1 # why\n  ? -x[i - 1] *\n 2\n : max(x[0]\n,\n1e-3\n)\n\n",
        "\uFEFFsize\u00A0N = 4\ninput x f32[N]\n"
        "output y[i < N] = i \u2265 1 ? \u2212x[i \u2013 1]\n\u00D7 2 : max(x[0], 1e-3)\u200B",
        "size N = 4; input x f32[N]; output y[i<N] = i >= 1 ? -x[i - 1] * 2 : max(x[0], "
        "1e\u22123)"};
    for (size_t i = 0; i < G_N_ELEMENTS(TEXTS); i++) {
        g_autoptr(Formula) formula = parse(TEXTS[i], NULL);
        assert_string_equal(formula->canonical, TEXTS[0] + sizeof "size N = 4;");
    }
}

static void sizes_are_listed_or_derived(G_GNUC_UNUSED void **state) {
    const char *text = "size K = -2 * 3; size N = 1 << 3; size M = N + K; output y[i < M] = K";
    g_autoptr(Formula) plain = parse(text, (SizeSetting[]){{"other", .value = 1}, {0}});
    assert_int_equal(plain->size_count, 2);
    assert_int_equal(plain->sizes[0].value, -6);
    assert_string_equal(plain->canonical, "size M = N + K; output y[i < M] = K");

    g_autoptr(Formula) freed = parse(text, (SizeSetting[]){{"N", 10, .free = true}, {0}});
    int64_t symbols[MAX_FORMULA_SIZES];
    formula_symbols(freed, symbols);
    assert_false(shape_is_static(&freed->arrays[0].value->shape, NULL));
    assert_int_equal(dim_evaluate(freed->arrays[0].value->shape.dims[0], symbols), 4);

    g_autoptr(Formula) set = parse(text, (SizeSetting[]){{"M", .value = 9}, {0}});
    assert_int_equal(set->sizes[2].value, 9);
    assert_string_equal(set->canonical, "output y[i < M] = K");

    g_autoptr(GError) error = NULL;
    assert_null(formula_parse(text, (SizeSetting[]){{"K", 0, true, true}, {0}}, &error));
    assert_contains(error->message, "1:6: K is -6, but a free size must be from 1");
}

static void no_word_is_reserved_and_unused_lets_go(G_GNUC_UNUSED void **state) {
    g_autoptr(Formula) formula =
        parse("input input f32[2]; input int u8; let unused = 1; let sum[for < 2] = input[for]\n"
              "output output = sum[sum < 2](sum[sum]) + max[k < 2](sum[k])\n"
              "output output_sum1 = output",
              NULL);
    static const char *const NAMES[] = {"input",       "int",    "sum",        "output_sum2",
                                        "output_max1", "output", "output_sum1"};
    assert_int_equal(formula->array_count, G_N_ELEMENTS(NAMES));
    for (int i = 0; i < formula->array_count; i++) {
        assert_string_equal(formula->arrays[i].name, NAMES[i]);
        assert_int_equal(formula->arrays[i].value->id, i);
    }
}

static void mistakes_in_statements_are_explained(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"", "1:1: the formula has no output"},
        {"input x f32", "1:7: the formula has no output"},
        {"y = 1", "1:1: expected size, input, let or output, not 'y'"},
        {"let 2", "1:5: expected a name"},
        {"input x float[2]", "1:9: expected a type (f32,"},
        {"input x f32[2, 3]", "1:14: each axis has its own brackets"},
        {"output y f32[2]", "1:10: only an input declares a type"},
        {"output y[i]= 1", "1:10: expected a range such as [i < N]"},
        {"output y[i <= 2] = 1", "1:10: expected a range"},
        {"output y", "1:9: expected '=', but the statement ends"},
        {"output y = 1\r\noutput y = 2", "2:8: y is already defined on line 1"},
        {"output y = t\nlet t = 1", "1:12: t is used before its definition on line 2"},
        {"output y = y", "y is used in its own definition"},
        {"output inf = 1", "inf is a number"},
        {"output y = (1\noutput z = 2", "1:12: this '(' is never closed"},
        {"size N = 0.5; output y = 1", "1:6: a size is a whole number"},
        {"size N = 1 << 62 << 1; output y = 1", "1:18: this overflows"},
        {"size N = 1 / 0; output y = 1", "1:12: this divides by zero"},
        {"output y[i < 2 - 2] = 1", "this extent is 0"},
        {"output y[i < 2][j < i + 1] = 1", "only that of a reduction may use indices"},
        {"output y[N < 2] = 1; size N = 2", "N is also defined on line 1"},
        {"output y[i < 1 << 30][j < 1 << 30] = 1", "y has over 2^40 elements"},
        {"output y[i < 1 << 40] = sum[k < 1 << 40](1)", "over 2^60 terms"},
        {"input x u8[1][1][1][1][1][1][1][1][1]", "x has over 8 axes"},
        {"\xff\xfe", "1:1: the text is not UTF-8"},
        {"output \u03B1 = 1", "1:8: unexpected character '\u03B1' (U+03B1)"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_refused(CASES[i][0], CASES[i][1]);
}

static void mistakes_in_expressions_are_explained(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"x[j]", "2:3: unknown name 'j'"},
        {"x[i][i]", "2:1: x takes 1 index, not 2"},
        {"N[i]", "N is a number, and takes no indices"},
        {"x(i)", "x is an array; write its indices as"},
        {"x[i * 0.5]", "an index of x is a float; cast it"},
        {"x[i] ** 2", "2:6: there is no **; write pow(x, y)"},
        {"x[i] ^ 2", "for a power write pow(x, y)"},
        {"x[i] & 2", "& takes integers"},
        {"~x[i]", "~ takes an integer or a bool"},
        {"i // 2", "a comment starts with #"},
        {"0 < i < N", "comparisons do not chain"},
        {"i ? 1", "expected the ':' of ?:"},
        {"i +", "expected a number, a name or '(', but the statement ends"},
        {"0,5", "expected the end of the statement, not ','"},
        {"(i]", "does not match the '(' at 2:1"},
        {"i)", "closes nothing"},
        {"0.5f", "'0.5f' is not a number"},
        {"010", "would be octal"},
        {"1e999", "too large for f64"},
        {"18446744073709551616", "has over 64 bits"},
        {"u[i] + 300", "2:6: 300 does not fit the u8 that it meets"},
        {"i ? u[i] : -1", "-1 does not fit the u8"},
        {"i * 4611686018427387904", "to wrap, compute it with u64(i)"},
        {"relu(i)", "unknown function 'relu'"},
        {"pow(i)", "pow takes 2 arguments, not 1"},
        {"sum(x[i])", "a reduction needs a range"},
        {"sum[k < N] x[k]", "the terms go in parentheses"},
        {"mean[k < N](x[k])", "'mean' is no reduction"},
        {"sum[i < N](x[i])", "i is already an index here"},
        {"sum[k < d[i]](x[k])", "the range of k has no known bound"},
        {"argmax[j < N][k < j](k)", "none may vary"},
        {"x[i + 1]", "2:1: index 1 of x reaches 8 at i = 7, but x has size 8"},
        {"sum[k < 3](x[i - k])", "reaches -2 at i = 0, k = 2"},
        {"i > 0 ? x[i - 2] : 0", "reaches -1 at i = 1"},
        {"select(i > 0, x[i - 1], 0)", "reaches -1 at i = 0"},
        {"x[u[i] + N]", "index 1 of x reaches 263"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text = g_strconcat(
            "size N = 8; input x f32[N]; input u u8[N]; input d i32[N]; output y[i < N] =\n",
            CASES[i][0], NULL);
        assert_refused(text, CASES[i][1]);
    }
}

static void limits_are_stated(G_GNUC_UNUSED void **state) {
    /* Each @ becomes the number of the repeat. */
    static const struct {
        const char *start, *opening, *middle, *closing;
        int repeats;
        const char *message;
    } CASES[] = {
        {"output y = ", "(", "1", ")", 200, "nests over 100 deep"},
        {"output y = ", "-", "1", "", 200, "nests over 100 deep"},
        {"output y = ", "1 + ", "1", "", 3000, "over 4096 terms"},
        {"output ", "y", " = 1", "", 64, "at most 63 characters"},
        {"", "output y@ = 1\n", "", "", 17, "over 16 inputs and outputs"},
        {"", "size N@ = 1\n", "output y = 1", "", 25, "over 24 sizes"},
        {"", "let t@ = 1\n", "output y = 1", "", 256, "over 256 arrays"},
        {"size N = 1\n", "size N@ = N\n", "output y = 1", "", 5000, "over 64 KB"},
        {"", "# comment\n", "output y = 1", "", 110000, "over 1 MB"},
        {"output y = ", "sum[k@ < 2](1 + ", "1", ")", 33, "over 32 indices"},
        {"input d i64[4]; output y = ", "d[", "0", "]", 30, "over 100000 operations"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GString) text = g_string_new(CASES[i].start);
        for (int repeat = 0; repeat < CASES[i].repeats; repeat++)
            for (const char *at = CASES[i].opening; *at; at++)
                g_string_append_printf(text, *at == '@' ? "%d" : "%c", *at == '@' ? repeat : *at);
        g_string_append(text, CASES[i].middle);
        for (int repeat = 0; repeat < CASES[i].repeats; repeat++)
            g_string_append(text, CASES[i].closing);
        assert_refused(text->str, CASES[i].message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layout_does_not_change_the_canonical_text),
        cmocka_unit_test(sizes_are_listed_or_derived),
        cmocka_unit_test(no_word_is_reserved_and_unused_lets_go),
        cmocka_unit_test(mistakes_in_statements_are_explained),
        cmocka_unit_test(mistakes_in_expressions_are_explained),
        cmocka_unit_test(limits_are_stated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
