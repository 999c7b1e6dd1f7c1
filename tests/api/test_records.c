/* The commands that query the records. */
#include "hone.h"
#include "measure/backends/cpu/host.h"
#include "tests/support/sample_records.h"

#include <string.h>

static void assert_column(Outcome outcome, const char *field, const char *expected) {
    g_autoptr(json_t) rows = outcome_json(outcome);
    g_autoptr(GString) column = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        g_string_append_printf(column, "%s%g", i ? " " : "",
                               row_number(json_array_get(rows, i), field));
    assert_string_equal(column->str, expected);
}

#define assert_trials(expected, ...)                                                               \
    assert_column(run_hone(folder, "trials", "--json", __VA_ARGS__), "id", expected)
#define assert_bests(expected, ...)                                                                \
    assert_column(run_hone(folder, "best", "--json", __VA_ARGS__), "seconds", expected)

static void trials_are_filtered_sorted_and_limited(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = sample_folder();
    g_autofree char *layers =
        scratch_write(folder, "layers.txt", SAMPLE_CONV "\ndense m=1 n=1 k=1\n");
    assert_trials("1 2 3 4 5 6 7 8 9", "DENSE k=128 n=96 m=64");
    assert_trials("13 14 15", layers, "--threads", "2,4");
    assert_trials("12 15", "--operator", "conv2d", "--status", "failed");
    assert_trials("4 9", "--status", "crash", "--limit", "2");
    assert_trials("13 14", "--job", "last", "--status", "ok");
    assert_trials("8 7 6 5 9", "--job", "2", "--sort", "seconds");
    assert_trials("5 6 7 8 9", "--job", "2", "--sort", "speedup", "--reverse");
    assert_trials("15 14", "--sort", "date", "-n", "2", "--since", "1h");
    assert_trials("", "--target", "elsewhere");
    assert_trials("", "--source", "tvm");
    assert_trials("", "--operator", "conv");

    g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
    run_sql(path, "UPDATE trial SET instant = unixepoch('2025-03-01 12:00', id || ' days') * 1e6");
    g_setenv("TZ", "UTC-2", TRUE);
    assert_trials("2 3", "--since", "2025-03-03", "--until", "2025-03-04");
    assert_trials("3", "--since", "2025-03-03 14:01", "--until", "2025-03-04T12:01:00Z");
    g_unsetenv("TZ");
}

static void bests_are_filtered_and_follow_the_latest_race(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = sample_folder();
    assert_bests("0.0001 6e-05 0.0005", "--status", "ok");
    assert_bests("0.002", "--job", "1");
    assert_bests("0.0005 0.0001", "--threads", "1", "--sort", "gflops");
    assert_bests("", "--status", "failed");
    assert_bests("", "--db", "absent.db");
    assert_column(run_hone(folder, "jobs", "--json", "-n", "3"), "trials", "5 3 3");
    assert_column(run_hone(folder, "jobs", "--json", "--status", "running"), "id", "");
    g_autofree char *table = outcome_text(run_hone(folder, "best", SAMPLE_DENSE));
    assert_contains(table, "workload               target     threads    time  GFLOP/s  speed-up");
    assert_contains(table, "dense m=64 n=96 k=128  x86-64-v3        1  500 us      3.1     4.00x");

    g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
    run_sql(path, "UPDATE build SET template_version = 'old' || id");
    assert_refused(run_hone(folder, "best"), 0, "stale: 3 of these");
}

static void wrong_options_are_named(G_GNUC_UNUSED void **state) {
    static const char *const WRONG[][3] = {
        {"--sort", "1; DROP", "--sort takes one of"},
        {"--format", "xml", "--format takes"},
        {"--since", "01/02/2025", "--since takes"},
        {"--until", "2025", "--until takes"},
        {"--job", "9", "has no job '9'"},
        {"--threads", "1,x", "--threads takes"},
        {"--limit", "-1", "--limit takes"},
        {"--source", "x", "hone, tvm or kernel_tuner"},
    };
    g_autoptr(Scratch) folder = sample_folder();
    for (size_t i = 0; i < G_N_ELEMENTS(WRONG); i++)
        assert_refused(run_hone(folder, "trials", WRONG[i][0], WRONG[i][1]), 2, WRONG[i][2]);
}

static int take_two(void *count, G_GNUC_UNUSED const char *row) {
    return ++*(int *)count == 2;
}

static void the_library_lists_all_at_once_or_row_by_row(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = sample_folder();
    g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
    hone *h = hone_new();
    hone_option options[] = {{"db", path}, {0}};
    g_autofree char *text = NULL;
    assert_int_equal(hone_trials(h, options, &text), HONE_OK);
    g_autoptr(json_t) rows = json_loads(text, 0, NULL);
    g_autoptr(json_t) printed = outcome_json(run_hone(folder, "trials", "--json"));
    assert_true(json_array_size(rows) == 15 && json_equal(rows, printed));
    int trials = 0, lines = 0;
    assert_int_equal(hone_trials_each(h, options, take_two, &trials), HONE_OK);
    assert_int_equal(hone_export_each(h, options, take_two, &lines), HONE_OK);
    assert_true(trials == 2 && lines == 2);
    hone_free(h);
}

static void stored_text_stays_text(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(Db) db = sample_open(folder);
    g_autoptr(json_t) knobs = json_pack("{ss}", "<b>", "'\"><b>");
    Trial trial = sample_trial("=1+<b>\x1B[2J", knobs, 0.5);
    trial.key.target = "@<b>";
    trial.template = " -<b>";
    assert_true(db_begin_job(db, knobs, &trial.job, NULL));
    assert_true(db_add_trial(db, &trial, NULL) && db_set_best(db, &trial, NULL));
    trial.status = "<b>";
    trial.message = "+a,\"<b>\"\nc";
    assert_true(db_add_trial(db, &trial, NULL));
    assert_true(db_add_job_task(db, trial.job, "<b>", &trial.key, 1, NULL));
    trial.key.workload = "other";
    assert_true(db_add_job_task(db, trial.job, "<b>", &trial.key, 1, NULL));

    g_autofree char *csv = outcome_text(run_hone(folder, "trials", "--csv"));
    assert_contains(csv, "\n1,'=1+<b>\x1B[2J,'@<b>,1,' -<b>,\"{\"\"<b>\"\":");
    assert_contains(csv, ",\"'+a,\"\"<b>\"\"\nc\",");
    g_autofree char *table = outcome_text(run_hone(folder, "trials"));
    assert_null(strchr(table, '\x1B'));
    g_autofree char *page = outcome_text(run_hone(folder, "report", "-o", "report.html"));
    g_autofree char *path = g_build_filename(folder, "report.html", NULL);
    g_clear_pointer(&page, g_free);
    assert_true(g_file_get_contents(path, &page, NULL, NULL));
    assert_contains(page, "<h3>&lt;b&gt;</h3>");
    assert_false(g_regex_match_simple("<b>[^\\d]", page, 0, 0));
}

static void knobs_are_printed_for_a_build(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = sample_folder();
    g_autoptr(Db) db = sample_open(folder);
    sample_add(db, SAMPLE_KERNEL, 0,
               "{\"TILE\": -8, \"OPT\": \"-O3 --param a-b=2\", \"ORDER\": \"rows\"}", 1, true);
    sample_add(db, "kernel bad", 0, "{\"TILE\": \"1\\n#include <x>\"}", 1, true);
#define BEST(...) run_hone(folder, "best", "--target", SAMPLE_TARGET, "--format", __VA_ARGS__)
    g_autofree char *flags = outcome_text(BEST("cflags", SAMPLE_KERNEL));
    assert_string_equal(flags, "-DN=64 -DTILE=-8 -O3 --param a-b=2 -DORDER=rows\n");
    g_autofree char *header = outcome_text(BEST("header", SAMPLE_KERNEL));
    assert_string_equal(header, "#define N 64\n#define TILE -8\n#define ORDER rows\n");
    assert_refused(BEST("header", "kernel bad"), 1, "not a number, a word");
    assert_refused(BEST("cflags"), 2, "several match");
    assert_refused(BEST("cflags", "kernel absent"), 1, "no winner");
    assert_refused(run_hone(folder, "best", "--format", "cflags", SAMPLE_KERNEL), 1, "no winner");
}

static void a_kernels_file_decides_what_its_winner_may_hold(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = scratch_write(
        folder, "blur.c",
        "#pragma hone kernel blur\n#pragma hone size N = 32\n#pragma hone output y f32[N]\n"
        "#pragma hone knob GAIN = 0.5, -1.5f\n#pragma hone knob OPT = \"-O3\", \"\"\n"
        "#pragma hone knob NEW = 2, 4\nvoid blur(float *y) { y[N - 1] = GAIN / GAIN * NEW; }\n");
    g_autoptr(Db) db = sample_open(folder);
    sample_add(db, SAMPLE_KERNEL, 0, "{\"GAIN\": \"-1.5f\", \"OPT\": \"\"}", 0.5, true);
    g_auto(Outcome) outcome = BEST("cflags", path, "--size", "N=64");
    assert_string_equal(outcome.out, host_runs(isa_find("avx2")) /* where it is checked again */
                                         ? "-DN=64 -DGAIN=-1.5f -DNEW=2\n"
                                         : "-DN=64 -DGAIN=0.5 -O3 -DNEW=2\n");
    assert_contains(outcome.err, "stale");
    assert_succeeds(run_hone(folder, "import", "hone.db", "--db", "copy.db"));
    g_autofree char *text = outcome_text(run_hone(folder, "explain", path, "--size", "N=64"));
    assert_contains(text, "GAIN=0.5 OPT=-O3 NEW=2");
    sample_add(db, SAMPLE_KERNEL, 0, "{\"OPT\": \"-O1\"}", 0.5, true);
    assert_refused(BEST("cflags", path, "--size", "N=64"), 1, "knob OPT cannot be");
}

static void prune_keeps_the_best_trials_and_every_winner(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = sample_folder();
    assert_refused(run_hone(folder, "prune"), 2, "--keep");
    g_autofree char *said = outcome_text(run_hone(folder, "prune", "--keep", "0", "--dry-run"));
    assert_string_equal(said, "trials that would be removed: 15\n");
    assert_succeeds(run_hone(folder, "prune", "--keep", "2", SAMPLE_DENSE));
    assert_trials("3 8 10 11 12", "--threads", "1");
    assert_succeeds(run_hone(folder, "prune", "--keep", "1"));
    assert_trials("8 11 14", "--source", "hone");
    assert_bests("0.0001 6e-05 0.0005", "--source", "hone");
    assert_intact(folder);
}

static bool read_default_only(void *flag, const Trial *best) {
    *(int *)flag = best->default_only;
    return true;
}

/* The default takes a second, and wins. Its time in the race may be that of its trial, or not. */
static void prune_leaves_a_default_tuned_only_if_it_had_rivals(G_GNUC_UNUSED void **state) {
    static const struct {
        int rivals, repeats, left;
        const char *keep;
    } CASES[] = {{2, 0, 2, "1"}, {2, 1, 3, "2"}, {2, 2, 4, "3"}, {2, 0, 1, "0"},
                 {1, 0, 2, "2"}, {0, 0, 1, "0"}, {0, 2, 3, "1"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Scratch) folder = scratch_new();
        g_autoptr(Db) db = sample_open(folder);
        for (int k = 0; k < CASES[i].rivals; k++)
            sample_add(db, SAMPLE_KERNEL, 0, k ? "{\"K\": 2}" : "{\"K\": 1}", 2 + k, false);
        for (int k = 0; k < CASES[i].repeats; k++)
            sample_add(db, SAMPLE_KERNEL, 0, "{\"K\": 0}", 0.9 - 0.1 * k, false);
        sample_add(db, SAMPLE_KERNEL, 0, "{\"K\": 0}", 1, true);
        assert_succeeds(run_hone(folder, "prune", "--keep", CASES[i].keep));
        int default_only = -1;
        assert_true(db_each_best(db, &(RecordKey){0}, read_default_only, &default_only, NULL));
        assert_int_equal(default_only, CASES[i].rivals == 0);
        assert_int_equal(sample_count(db, "SELECT count(*) FROM trials"), CASES[i].left);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trials_are_filtered_sorted_and_limited),
        cmocka_unit_test(bests_are_filtered_and_follow_the_latest_race),
        cmocka_unit_test(wrong_options_are_named),
        cmocka_unit_test(the_library_lists_all_at_once_or_row_by_row),
        cmocka_unit_test(stored_text_stays_text),
        cmocka_unit_test(knobs_are_printed_for_a_build),
        cmocka_unit_test(a_kernels_file_decides_what_its_winner_may_hold),
        cmocka_unit_test(prune_keeps_the_best_trials_and_every_winner),
        cmocka_unit_test(prune_leaves_a_default_tuned_only_if_it_had_rivals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
