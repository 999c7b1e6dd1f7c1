#include "hone.h"
#include "tests/support/commands.h"

#include <math.h>

static void it_finds_the_least_cost_and_then_runs_out(G_GNUC_UNUSED void **state) {
    const hone_option options[] = {{"size", "N = 16"},
                                   {"knob", "TILE = 8, pow2 1..N"},
                                   {"knob", "UNROLL = 1..3"},
                                   {"knob", "ORDER = ROWS, COLUMNS"},
                                   {"require", "UNROLL <= TILE"},
                                   {0}};
    hone *h = hone_new();
    hone_search *search;
    assert_int_equal(hone_search_open(h, options, &search), HONE_OK);
    assert_int_equal(hone_search_best(search), -1);
    int count = 0;
    for (int64_t trial; hone_search_ask(search, &trial) == HONE_OK && trial >= 0; count++) {
        double tile = (double)hone_search_value(search, trial, "TILE");
        double unroll = (double)hone_search_value(search, trial, "UNROLL");
        double cost =
            3 + fabs(tile - 4) + 1 / unroll - (double)hone_search_value(search, trial, "ORDER");
        assert_int_equal(trial, count);
        assert_int_equal(hone_search_tell(search, trial, unroll == 3 ? NAN : cost), HONE_OK);
    }
    assert_int_equal(count, 2 * (1 + 2 + 3 + 3 + 3));
    assert_string_equal(hone_search_text(search, 0, "TILE"), "8");
    assert_string_equal(hone_search_text(search, 0, "ORDER"), "ROWS");
    int64_t best = hone_search_best(search);
    assert_int_equal(hone_search_value(search, best, "TILE"), 4);
    assert_int_equal(hone_search_value(search, best, "UNROLL"), 2);
    assert_string_equal(hone_search_text(search, best, "ORDER"), "COLUMNS");

    assert_null(hone_search_text(search, best, "DEPTH"));
    assert_true(hone_search_value(search, count, "TILE") == INT64_MIN);
    assert_int_equal(hone_search_tell(search, count, 1), HONE_USAGE);
    assert_int_equal(hone_search_tell(search, 0, -1), HONE_USAGE);
    assert_contains(hone_error(h), "must be positive");
    hone_search_close(search);
    hone_free(h);
}

static void bad_options_are_refused(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][3] = {
        {"require", "B > 1", "options:2: unknown name 'B'"},
        {"require", "A > 2", "no setting of the knobs satisfies"},
        {"search", "best", "descent, not 'best'"},
        {"knobs", "B = 1", "unknown option 'knobs'"},
    };
    hone *h = hone_new();
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        const hone_option options[] = {{"knob", "A = 1, 2"}, {CASES[i][0], CASES[i][1]}, {0}};
        hone_search *search;
        assert_int_not_equal(hone_search_open(h, options, &search), HONE_OK);
        assert_null(search);
        assert_contains(hone_error(h), CASES[i][2]);
    }
    hone_free(h);
}

/* The indented lines of the header's comments. */
static char *example_in(const char *header) {
    static const char INDENT[] = " *     ";
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(header, &text, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    GString *example = g_string_new(NULL);
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, INDENT))
            g_string_append_printf(example, "%s\n", *line + strlen(INDENT));
    return g_string_free(example, FALSE);
}

static void the_example_in_the_header_runs(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *example = example_in("include/hone/search.h");
    g_free(scratch_write(folder, "example.c", example));
    g_free(scratch_write(folder, "measure.c",
                         "#include <stdint.h>\n"
                         "double measure(int64_t tile, int64_t unroll) {\n"
                         "    return tile / 32.0 + 32.0 / tile + 0.1 / unroll;\n"
                         "}\n"));
    g_autofree char *headers = g_canonicalize_filename("include", NULL);
    g_autofree char *build = g_path_get_dirname(g_getenv("HONE"));
    assert_succeeds(run_program(folder, "cc", "-std=c11", "-Wall", "-Wextra", "-Werror",
                                LIBRARY_FLAGS, "example.c", "measure.c", "-I", headers, "-L", build,
                                "-Xlinker", "-rpath", "-Xlinker", build, "-lhone"));
    g_autofree char *printed = outcome_text(run_program(folder, "./a.out"));
    assert_string_equal(printed, "TILE=32\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_finds_the_least_cost_and_then_runs_out),
        cmocka_unit_test(bad_options_are_refused),
        cmocka_unit_test(the_example_in_the_header_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
