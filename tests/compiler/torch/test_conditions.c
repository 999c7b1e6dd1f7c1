/* The conditions in guards, against Python. */
#include "compiler/readers/torch/exported/exported.h"
#include "tests/support/interpreter.h"

#include <string.h>

enum { SIZES = 24, POINTS = SIZES * SIZES };

static Expr parse_h_or_w(const char **at, void *sizes) {
    const Dim *dims = sizes;
    return skip_text(at, "h") ? dims[0] : skip_text(at, "w") ? dims[1] : NULL;
}

/* Free sizes and fixed ones go through different simplifications. */
static void assert_holds(const char *text, int64_t h, int64_t w, bool expected) {
    g_auto(Sketch) s = sketch_new(0);
    Dim sizes[][2] = {{build_symbol(s.b, "h"), build_symbol(s.b, "w")},
                      {build_dim(s.b, h), build_dim(s.b, w)}};
    for (int i = 0; i < 2; i++) {
        Condition condition = parse_condition(s.b, text, parse_h_or_w, sizes[i]);
        Expr holds = expr_and(condition.defined, condition.holds);
        if (!holds || dim_evaluate(expr_cast(holds, DTYPE_I64), (int64_t[]){h, w}) != expected)
            fail_msg("%s is not %d at %d, %d", text, expected, (int)h, (int)w);
    }
}

static void conditions_hold_where_they_do_in_python(G_GNUC_UNUSED void **state) {
    g_auto(Outcome) python =
        run_program(NULL, g_getenv("PYTHON"), "tests/compiler/torch/conditions.py");
    assert_int_equal(python.status, 0);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(python.out), "\n", -1);
    assert_true(g_strv_length(lines) > 30);
    for (char **line = lines; *line; line++)
        for (int i = 0; i < POINTS; i++)
            assert_holds(*line + POINTS, i / SIZES, i % SIZES, (*line)[i] == '1');
}

static void integers_never_wrap_into_holding(G_GNUC_UNUSED void **state) {
    assert_holds("2 ** h < w", 64, 5, false);
    assert_holds("h*h*h*h < w", 1 << 16, 5, false);
    assert_holds("math.trunc(1e30*h) % 2 == 1", 1, 0, false);
}

static void what_is_not_known_is_not_guessed(G_GNUC_UNUSED void **state) {
    g_autofree char *deep = g_strnfill(CONDITION_MAX_TEXT, '(');
    const char *texts[] = {"",
                           "h >",
                           "(h > 1",
                           "h > 1)",
                           "mystery(h) != 0",
                           "h @ w",
                           "h & 1.5",
                           "round(h / w, w)",
                           "h if w",
                           "h < 99999999999999999999",
                           "max()",
                           "h.real > 0",
                           deep};
    g_auto(Sketch) s = sketch_new(0);
    Dim sizes[] = {build_symbol(s.b, "h"), build_symbol(s.b, "w")};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_null(parse_condition(s.b, texts[i], parse_h_or_w, sizes).holds);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conditions_hold_where_they_do_in_python),
        cmocka_unit_test(integers_never_wrap_into_holding),
        cmocka_unit_test(what_is_not_known_is_not_guessed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
