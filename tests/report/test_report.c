/* Explaining and comparing winners. */
#include "tests/support/sample_records.h"

/* Speeds are 1, 1.25, 4 and 5: Z decides nearly all, and B nothing beyond chance. */
static void explain_ranks_rivals_and_knobs(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = sample_folder();
    g_autoptr(Db) db = sample_open(folder);
    sample_add(db, SAMPLE_KERNEL, 0, "{\"B\": 1, \"Z\": 1}", 1, false);
    sample_add(db, SAMPLE_KERNEL, 0, "{\"B\": 2, \"Z\": 1}", 0.8, false);
    sample_add(db, SAMPLE_KERNEL, 0, "{\"B\": 1, \"Z\": 2}", 0.25, false);
    sample_add(db, SAMPLE_KERNEL, 0, "{\"B\": 2, \"Z\": 2}", 0.2, true);
    g_autoptr(json_t) answers = outcome_json(run_hone(folder, "explain", SAMPLE_KERNEL, "--json"));
    double untuned, second, share, most, least;
    const char *knob;
    assert_int_equal(json_unpack(answers, "[{s{sF} s[{sF}{}{}!] s{sF} s[{ss sF}{sF}!]}!]",
                                 "default", "seconds", &untuned, "runners_up", "seconds", &second,
                                 "peak", "share", &share, "knobs", "knob", &knob, "importance",
                                 &most, "importance", &least),
                     0);
    assert_true(untuned == 1 && second == 0.25 && share == 0.1 && least == 0);
    assert_string_equal(knob, "Z");
    const double between = 11.390625, within = 0.53125;
    assert_float_equal(most, (between - within / 2) / (between + within + within / 2), 1e-6);

    g_autofree char *text = outcome_text(run_hone(folder, "explain", SAMPLE_DENSE));
    assert_contains(text, "default    2.00 ms");
    assert_contains(text, "3.1% of the machine's peak of 100.0 GFLOP/s");
    assert_refused(run_hone(folder, "explain", "dense m=1 n=1 k=1"), 1, "no winner");
}

static void assert_diff(Outcome outcome, int rows, int compared, double ratio) {
    g_autoptr(json_t) answer = outcome_json(outcome);
    assert_int_equal(json_array_size(json_object_get(answer, "rows")), rows);
    assert_int_equal(row_integer(answer, "compared"), compared);
    assert_true(!compared || fabs(row_number(answer, "ratio") - ratio) < 1e-6);
}

static void diff_compares_jobs_targets_and_files(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = sample_folder();
    assert_diff(run_hone(folder, "diff", "1", "2", "--json"), 1, 1, 4);
    assert_diff(run_hone(folder, "diff", "3", "last", "--json"), 1, 1, 10.0 / 6);
    assert_diff(run_hone(folder, "diff", "2", "3", "--json"), 2, 0, 0);
    assert_succeeds(run_hone(folder, "export", "--best", "-o", "before.jsonl"));
    g_autoptr(Db) db = sample_open(folder);
    assert_true(sample_job(db, SAMPLE_DENSE, 1, 3, 5e-4 * 8, NULL));
    assert_diff(run_hone(folder, "diff", "before.jsonl", "hone.db", "--json"), 3, 3, 0.5);

    Trial trial = sample_trial(SAMPLE_DENSE, NULL, 1e-3);
    trial.key.target = "aarch64";
    trial.template_version = "old";
    assert_true(db_set_best(db, &trial, NULL));
    g_autofree char *text = outcome_text(run_hone(folder, "diff", SAMPLE_TARGET, "aarch64"));
    assert_contains(text, "only in A");
    assert_contains(text, "B has 4.00x the speed of A (geometric mean of 1): 1 faster, 0 slower");
    assert_refused(run_hone(folder, "diff", "1", "nowhere"), 2, "'nowhere' is not a job");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(explain_ranks_rivals_and_knobs),
        cmocka_unit_test(diff_compares_jobs_targets_and_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
