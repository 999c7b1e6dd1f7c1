#include "db/plan_store.h"
#include "tests/support/sample_plans.h"

static void assert_speedups(Db *db, const char *model, const char *target, int threads,
                            const char *expected) {
    g_autoptr(json_t) plans = sample_read_plans(db, model, target, threads);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(plans); i++)
        g_string_append_printf(text, "%s%g", i ? " " : "",
                               row_number(json_array_get(plans, i), "speedup"));
    assert_string_equal(text->str, expected);
}

static void a_plan_reads_back_whole(G_GNUC_UNUSED void **state) {
    g_autoptr(Db) db = db_open_temporary("plans", NULL);
    PlanRecord given = sample_rounded_plan("a", "won", 2, 0.5, 100);
    given.busy = true;
    g_autoptr(json_t) plan = json_deep_copy(given.plan);
    assert_true(db_add_plan(db, &given, NULL));
    assert_true(json_equal(given.plan, plan));
    json_decref(given.plan);
    sample_add_plan(db, sample_plan("a", "tuned", "lost", 1));

    g_autoptr(json_t) plans = sample_read_plans(db, "a", SAMPLE_TARGET, 1);
    g_autoptr(json_t) expected = json_loads(
        "{\"model\": \"a\", \"weights\": \"5eed\", \"input\": \"net.onnx\", \"threads\": 1,"
        " \"target\": \"" SAMPLE_TARGET "\", \"compiler\": \"cc 1.0\", \"status\": \"won\","
        " \"kind\": \"rounded\", \"seconds\": 0.005, \"speedup\": 2.0, \"noise\": 0.004,"
        " \"busy\": true, \"error\": 0.5, \"error_bound\": 0.625, \"top1\": 0.96875,"
        " \"samples\": 16}",
        0, NULL);
    json_object_set(expected, "plan", plan);
    assert_true(json_equal(json_array_get(plans, 1), expected));
    const json_t *exact = json_array_get(plans, 0);
    assert_null(row_text(exact, "weights"));
    assert_true(isnan(row_number(exact, "error")) && !row_integer(exact, "samples"));
    assert_int_equal(sample_count(db, "SELECT count(*) FROM trials"), 0);
    assert_int_equal(sample_count(db, "SELECT count(*) FROM plans WHERE plan LIKE '%ranges%'"), 0);
}

static void plans_come_newest_first_whatever_the_clock(G_GNUC_UNUSED void **state) {
    g_autoptr(Db) db = db_open_temporary("plans", NULL);
    sample_add_plan(db, sample_plan("b", "tuned", "won", 1));
    PlanRecord other = sample_plan("a", "tuned", "won", 2);
    other.threads = 2;
    sample_add_plan(db, other);
    sample_add_plan(db, sample_plan("a", "tuned", "won", 3));
    assert_true(sql_script(db, "UPDATE plan SET instant = instant + id * 3600000000", NULL));
    sample_add_plan(db, sample_plan("a", "tuned", "won", 4));
    assert_speedups(db, "a", SAMPLE_TARGET, 1, "4 3");
    assert_speedups(db, "a", NULL, 0, "4 3 2");
    assert_speedups(db, NULL, NULL, 1, "4 3 1");
    assert_speedups(db, "a", "armv8", 1, "");
}

static void plans_share_a_calibration(G_GNUC_UNUSED void **state) {
    static const int NUMBERS[] = {5, 5, 7, 5};
    g_autoptr(Db) db = db_open_temporary("plans", NULL);
    for (int i = 0; i < 4; i++)
        sample_add_plan(db, sample_rounded_plan("a", "won", 1 + i, 0.5, NUMBERS[i]));
    assert_int_equal(sample_count(db, "SELECT count(*) FROM calibration"), 2);
    g_autoptr(json_t) plans = sample_read_plans(db, "a", NULL, 0);
    for (int i = 0; i < 4; i++) {
        g_autoptr(json_t) plan = sample_rounded_plan("a", "won", 1, 0.5, NUMBERS[3 - i]).plan;
        assert_true(json_equal(json_object_get(json_array_get(plans, i), "plan"), plan));
    }
}

static void a_database_of_format_1_has_no_plans(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
    assert_succeeds(run_program(NULL, "install", "-m", "644", "tests/db/data/format1.db", path));
    Db *reader = db_open(path, DB_READ, NULL);
    assert_speedups(reader, "a", SAMPLE_TARGET, 1, "");
    assert_int_equal(sample_count(reader, "SELECT count(*) FROM plans"), 0);
    db_close(reader);
    g_autoptr(Db) db = sample_open(folder);
    sample_add_plan(db, sample_plan("a", "tuned", "won", 2));
    assert_speedups(db, "a", SAMPLE_TARGET, 1, "2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_reads_back_whole),
        cmocka_unit_test(plans_come_newest_first_whatever_the_clock),
        cmocka_unit_test(plans_share_a_calibration),
        cmocka_unit_test(a_database_of_format_1_has_no_plans),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
