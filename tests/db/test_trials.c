#include "db/analysis.h"
#include "tests/support/sample_records.h"

static const RecordKey KEY = {SAMPLE_KERNEL, SAMPLE_TARGET, 1};

static bool note_seconds(void *text, const Trial *trial) {
    g_string_append_printf(text, "%g ", trial->seconds);
    return trial->seconds != 7;
}

static bool compare_with(void *context, const Trial *got) {
    Trial *sent = context;
    const char *const texts[][2] = {{got->key.workload, sent->key.workload},
                                    {got->key.target, sent->key.target},
                                    {got->template, sent->template},
                                    {got->template_version, sent->template_version},
                                    {got->compiler, sent->compiler},
                                    {got->flags, sent->flags},
                                    {got->status, sent->status}};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_string_equal(texts[i][0], texts[i][1]);
    assert_true(json_equal(got->knobs, sent->knobs));
    assert_true(got->flops == sent->flops && got->bytes == sent->bytes && got->cold);
    assert_true(got->seconds == sent->seconds && got->speedup == sent->speedup);
    assert_true(isnan(got->predicted) && !got->message && got->job == sent->job);
    assert_int_equal(got->sample_count, sent->sample_count);
    assert_memory_equal(got->samples, sent->samples, sent->sample_count * sizeof(double));
    sent->key.threads++;
    return true;
}

static void a_trial_and_a_best_come_back_as_they_went_in(G_GNUC_UNUSED void **state) {
    g_autoptr(Db) db = db_open_temporary("test", NULL);
    g_autoptr(json_t) knobs = json_pack("{si ss}", "TILE", 8, "ORDER", "rows");
    Trial trial = sample_trial(SAMPLE_KERNEL, knobs, 0.125);
    trial.cold = true;
    assert_true(db_begin_job(db, NULL, &trial.job, NULL));
    assert_true(db_add_trial(db, &trial, NULL) && db_set_best(db, &trial, NULL));
    assert_true(db_each_recent_trial(db, &KEY, trial.template, 9, compare_with, &trial, NULL));
    assert_true(db_each_best(db, &KEY, compare_with, &trial, NULL));
    assert_int_equal(trial.key.threads, 3); /* each visit added one */
    assert_int_equal(sample_count(db, "SELECT gflops = 16 AND speedup = 8 AND trials = 1 AND"
                                      " knobs ->> 'ORDER' = 'rows' FROM best"),
                     1);
}

static void a_failure_has_no_time_and_any_message(G_GNUC_UNUSED void **state) {
    g_autoptr(Db) db = db_open_temporary("test", NULL);
    Trial trial = sample_trial(SAMPLE_KERNEL, NULL, 1);
    trial.status = "build_error";
    trial.message = "'); DROP TABLE trial; -- \xFF";
    assert_true(db_add_trial(db, &trial, NULL));
    g_autoptr(json_t) row = sql_row(db, "SELECT * FROM trials", NULL, NULL);
    assert_true(json_is_null(json_object_get(row, "seconds")));
    assert_string_equal(row_text(row, "message"), "'); DROP TABLE trial; -- \uFFFD");
}

static void visits_keep_their_order_and_stop_when_asked(G_GNUC_UNUSED void **state) {
    g_autoptr(Db) db = db_open_temporary("test", NULL);
    for (int seconds = 5; seconds <= 9; seconds++)
        sample_add(db, SAMPLE_KERNEL, 0, "{}", seconds, seconds < 7);
    sample_add(db, "kernel other", 0, "{}", 1, true);
    g_autoptr(GString) seen = g_string_new(NULL);
    assert_true(db_each_recent_trial(db, &KEY, "user", 9, note_seconds, seen, NULL));
    assert_true(db_each_recent_trial(db, &KEY, "user", 2, note_seconds, seen, NULL));
    assert_true(db_each_recent_trial(db, &KEY, "another", 2, note_seconds, seen, NULL));
    assert_string_equal(seen->str, "9 8 7 9 8 ");

    g_string_truncate(seen, 0);
    const RecordKey patterns[] = {
        {0}, {SAMPLE_KERNEL, NULL, 0}, {NULL, "elsewhere", 0}, {NULL, SAMPLE_TARGET, 2}};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        assert_true(db_each_best(db, &patterns[i], note_seconds, seen, NULL));
    assert_string_equal(seen->str, "6 1 6 ");
}

static int count_step(void *steps) {
    ++*(int *)steps;
    return 0;
}

/* Counts the steps of SQLite's virtual machine, which unlike time are the same on every run. */
static int steps_of_look_ups(Db *db) {
    int steps = 0;
    g_autoptr(GString) seen = g_string_new(NULL);
    sqlite3_progress_handler(db->handle, 1, count_step, &steps);
    json_decref(db_list_rows(db, &(Listing){.limit = -1}, NULL));
    json_decref(db_jobs(db, NULL));
    assert_true(db_each_best(db, &KEY, note_seconds, seen, NULL));
    assert_true(db_each_recent_trial(db, &KEY, "user", 3, note_seconds, seen, NULL));
    sqlite3_progress_handler(db->handle, 0, NULL, NULL);
    return steps;
}

static void look_ups_do_not_grow_with_the_trials(G_GNUC_UNUSED void **state) {
    g_autoptr(Db) db = db_open_temporary("test", NULL);
    int few = 0;
    for (int i = 0; i < 500; i++) {
        sample_add(db, SAMPLE_KERNEL, 0, "{}", 1, i == 0);
        few = i == 5 ? steps_of_look_ups(db) : few;
    }
    assert_in_range(steps_of_look_ups(db), 1, few);
}

static void failures_share_a_cause_whatever_their_numbers(G_GNUC_UNUSED void **state) {
    const char *const messages[] = {"element 1 is wrong", "element 234567890 is wrong\nmore",
                                    "a.c: In function 'f':\na.c:1:2: error: no\n  here"};
    g_autoptr(Db) db = db_open_temporary("test", NULL);
    Trial trial = sample_trial(SAMPLE_KERNEL, NULL, 1);
    trial.status = "wrong";
    for (size_t i = 0; i < G_N_ELEMENTS(messages); i++) {
        trial.message = messages[i];
        assert_true(db_add_trial(db, &trial, NULL));
    }
    g_autoptr(json_t) causes = db_failures(db, NULL, 9, NULL);
    assert_int_equal(row_integer(json_array_get(causes, 0), "trials"), 2);
    assert_string_equal(row_text(json_array_get(causes, 1), "cause"), "error: no");
}

static void the_highest_peaks_stay(G_GNUC_UNUSED void **state) {
    g_autoptr(Db) db = db_open_temporary("test", NULL);
    assert_true(db_set_peaks(db, "t", 1, 100, 10, false, NULL) &&
                db_set_peaks(db, "t", 1, 50, 20, true, NULL));
    assert_int_equal(sample_count(db, "SELECT gflops = 100 AND gbytes = 20 FROM peak"), 1);
}

static void targets_are_found_by_name(G_GNUC_UNUSED void **state) {
    g_autoptr(Db) db = db_open_temporary("test", NULL);
    Target stored = {.name = "far",
                     .cpu = "Far CPU",
                     .isa = isa_find("neon"),
                     .cores = 8,
                     .l1 = 1 << 16,
                     .l2 = 1 << 20};
    Target found;
    assert_true(db_add_target(db, &stored, NULL));
    assert_true(db_find_target(db, "far", &found, NULL));
    assert_true(found.isa == stored.isa && found.cores == 8 && found.l2 == stored.l2);
    g_autoptr(GError) error = NULL;
    assert_false(db_find_target(db, "near", &found, &error));
    assert_contains(error->message, "records far");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trial_and_a_best_come_back_as_they_went_in),
        cmocka_unit_test(a_failure_has_no_time_and_any_message),
        cmocka_unit_test(visits_keep_their_order_and_stop_when_asked),
        cmocka_unit_test(look_ups_do_not_grow_with_the_trials),
        cmocka_unit_test(failures_share_a_cause_whatever_their_numbers),
        cmocka_unit_test(the_highest_peaks_stay),
        cmocka_unit_test(targets_are_found_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
