#include "tests/support/testing.h"

static const char CLEAN[] = "tile,order,time_ms\n16,ij,2.5\n4,ij,\n8,ji,1.25\n8,ij,5\n";

static Outcome replay(const char *text, const char *strategy, const char *seed) {
    g_autoptr(Scratch) folder = scratch_new();
    g_free(scratch_write(folder, "space.csv", text));
    return run_hone(folder, "replay", "space.csv", "--search", strategy, "--seed", seed, "--trials",
                    "30", "--json");
}

static void assert_field(const json_t *answer, const char *name, const char *expected) {
    g_autofree char *text =
        json_dumps(json_object_get(answer, name), JSON_COMPACT | JSON_ENCODE_ANY);
    assert_string_equal(text, expected);
}

static void it_reports_the_rows_and_the_best(G_GNUC_UNUSED void **state) {
    g_autoptr(json_t) answer = outcome_json(replay(CLEAN, "grid", "0"));
    assert_field(answer, "rows", "[0,1,2,3]");
    assert_field(answer, "shares", "[0.5,0.5,1.0,1.0]");
    assert_field(answer, "failures", "1");
    assert_field(answer, "best",
                 "{\"row\":2,\"time\":1.25,\"share\":1.0,\"knobs\":{\"tile\":8,\"order\":\"ji\"}}");
}

static void files_as_people_save_them_read_alike(G_GNUC_UNUSED void **state) {
    static const char *const VARIANTS[] = {
        "\xEF\xBB\xBFtile,order,time_ms\r\n16,ij,2.5\r\n4,ij,\r\n\r\n8,ji,1.25\r\n8,ij,5\r\n,,\r\n",
        "tile;order;time_ms\r16;ij;2,5\r4;ij\r8;ji;1,25\r8,0;ij;5",
        "time_ms\ttile\torder\n2.5\t16\tij\nNaN\t4\tij\n125e-2\t8\tji\n5\t8\tij\n",
        ",\"tile\", \"order\" ,time_ms\n0, 16 ,\"ij\",2.5\n1,4,ij,failed\n2,8,ji,1.25\n3,8,ij,5\n",
        "\n\torder\ttime_ms\ttile\n\tij\t2.5\t16\n\tij\t\t4\n \n\tji\t1.25\t8\n\tij\t\"5\"\t\"8\"",
        "tile,order,time_ms\n16,ij,2.5\n4,ij,\n8,ji,1.25\n8,ij,5\n16,ij,0.1\n",
    };
    g_autoptr(json_t) expected = outcome_json(replay(CLEAN, "random", "3"));
    for (size_t i = 0; i < G_N_ELEMENTS(VARIANTS); i++) {
        g_autoptr(json_t) answer = outcome_json(replay(VARIANTS[i], "random", "3"));
        assert_true(json_equal(answer, expected));
    }
}

static void cells_may_hold_separators_and_quotes(G_GNUC_UNUSED void **state) {
    g_autoptr(json_t) answer = outcome_json(
        replay("\"a;b\",flags,disk,time\n1,\"-O2,-g \"\"x\"\"\ny\",5\",3\n", "grid", "0"));
    assert_field(json_object_get(answer, "best"), "knobs",
                 "{\"a;b\":1,\"flags\":\"-O2,-g \\\"x\\\"\\ny\",\"disk\":\"5\\\"\"}");
}

static void write_own_table(Scratch *folder, const char *name, const char *workload) {
    g_autoptr(GString) text =
        g_string_new("workload,template,threads,tile_rows,tile_vectors,block_tiles,cost\n");
    for (int rows = 6; rows >= 4; rows--)
        for (int tiles = 1; tiles <= 16; tiles *= 2)
            g_string_append_printf(text, "%s,gemm,1,%d,2,%d,%d\n", workload, rows, tiles,
                                   rows * 20 - tiles);
    g_free(scratch_write(folder, name, text->str));
}

static void a_prior_leads_to_its_best_first(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    write_own_table(folder, "own.csv", "dense m=64 n=64 k=64");
    write_own_table(folder, "other.csv", "dense m=96 n=128 k=32");
    g_free(scratch_write(folder, "foreign.csv", CLEAN));
    g_autoptr(json_t) answer =
        outcome_json(run_hone(folder, "replay", "own.csv", "--prior", "other.csv", "--target",
                              "x86-64-v3", "--trials", "1", "--json"));
    assert_field(answer, "shares", "[1.0]");
    g_auto(Outcome) refused =
        run_hone(folder, "replay", "own.csv", "--prior", "foreign.csv", "--target", "x86-64-v3");
    assert_contains(refused.err, "must be of one template");
}

static void bad_tables_name_the_line_and_the_cause(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"", "space.csv is empty"},
        {"a,time\n", "no rows"},
        {"1,2.5\n2,3\n", "space.csv:1: the first line must name"},
        {"a,a,time\n1,2,3\n", "space.csv:1: two columns are named 'a'"},
        {"a,time\n\n1,2\n1,2,3\n", "space.csv:4: this row has 3 cells"},
        {"a,time\n1,-2\n", "space.csv:2: time is '-2'"},
        {"a,time\n1,2 ms\n", "space.csv:2: time is '2 ms'"},
        {"a,time\n\"1,2\n", "space.csv:2: a quote is never closed"},
        {"a,time\r\n\"two\r\nlines\",1\r\n\r\n2,x", "space.csv:5: time is 'x'"},
        {"a,time\r1,2\r\"b\"c,3\r", "space.csv:3: a quote is never closed"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_auto(Outcome) outcome = replay(CASES[i][0], "xgboost", "0");
        assert_int_equal(outcome.status, 1);
        assert_contains(outcome.err, CASES[i][1]);
    }
}

static json_t *rows_measured(const double *times, const char *seed) {
    g_autoptr(GString) text = g_string_new("a,b,time\n");
    for (int row = 0; row < 900; row++)
        g_string_append_printf(text, "%d,%d,%g\n", row / 30, row % 30, times[row]);
    g_autoptr(json_t) answer = outcome_json(replay(text->str, "xgboost", seed));
    return json_incref(json_object_get(answer, "rows"));
}

static void only_the_seed_and_the_measured_rows_steer_it(G_GNUC_UNUSED void **state) {
    double times[900];
    double altered[900];
    for (int row = 0; row < 900; row++) {
        times[row] = 1 + row % 30 + row % 7;
        altered[row] = 0.001 * (1 + row);
    }
    g_autoptr(json_t) rows = rows_measured(times, "5");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_int_t row = json_integer_value(json_array_get(rows, i));
        altered[row] = times[row];
    }
    g_autoptr(json_t) again = rows_measured(altered, "5");
    g_autoptr(json_t) other = rows_measured(times, "6");
    assert_int_equal(json_array_size(rows), 30);
    assert_true(json_equal(rows, again));
    assert_false(json_equal(rows, other));
}

static void a_table_of_failures_has_no_best(G_GNUC_UNUSED void **state) {
    g_autoptr(json_t) answer = outcome_json(replay("a,time\n1,\n2,\n", "xgboost", "0"));
    assert_field(answer, "best", "null");
    assert_field(answer, "trials", "2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_reports_the_rows_and_the_best),
        cmocka_unit_test(files_as_people_save_them_read_alike),
        cmocka_unit_test(cells_may_hold_separators_and_quotes),
        cmocka_unit_test(a_prior_leads_to_its_best_first),
        cmocka_unit_test(bad_tables_name_the_line_and_the_cause),
        cmocka_unit_test(only_the_seed_and_the_measured_rows_steer_it),
        cmocka_unit_test(a_table_of_failures_has_no_best),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
