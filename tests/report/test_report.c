/* Explaining, comparing and plotting winners. */
#include "tests/support/sample_records.h"

#include <stdlib.h>
#include <string.h>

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
    assert_diff(run_hone(folder, "diff", "1", "2", "--json"), 1, 1, 4.0 / 3);
    assert_diff(run_hone(folder, "diff", "3", "last", "--json"), 1, 1, 10.0 / 6);
    assert_diff(run_hone(folder, "diff", "2", "3", "--json"), 2, 0, 0);
    assert_succeeds(run_hone(folder, "export", "--best", "-o", "before.jsonl"));
    g_autoptr(Db) db = sample_open(folder);
    assert_true(sample_job(db, SAMPLE_DENSE, 1, 3, 5e-4 * 8, NULL));
    assert_diff(run_hone(folder, "diff", "before.jsonl", "hone.db", "--json"), 3, 3, cbrt(0.5));

    Trial trial = sample_trial(SAMPLE_DENSE, NULL, 1e-3);
    trial.key.target = "aarch64";
    trial.template_version = "old";
    assert_true(db_set_best(db, &trial, NULL));
    g_autofree char *text = outcome_text(run_hone(folder, "diff", SAMPLE_TARGET, "aarch64"));
    assert_contains(text, "only in A");
    assert_contains(text, "B has 4.00x the speed of A (geometric mean of 1): 1 faster, 0 slower");
    assert_refused(run_hone(folder, "diff", "1", "nowhere"), 2, "'nowhere' is not a job");
}

typedef struct {
    const char *knobs;
    double seconds, speedup, noise;
    bool busy;
    const char *compiler, *metrics;
} Winner;

static void add_winner(Db *db, const char *workload, int64_t job, Winner winner) {
    g_autoptr(json_t) knobs = json_loads(winner.knobs, 0, NULL);
    g_autoptr(json_t) metrics = winner.metrics ? json_loads(winner.metrics, 0, NULL) : NULL;
    Trial trial = sample_trial(workload, knobs, winner.seconds);
    trial.job = job;
    trial.speedup = winner.speedup;
    trial.noise = winner.noise;
    trial.busy = winner.busy;
    trial.compiler = winner.compiler ?: trial.compiler;
    trial.metrics = metrics;
    trial.chosen_by = winner.speedup == 1 ? "default" : "model";
    assert_true(db_add_trial(db, &trial, NULL) && db_set_best(db, &trial, NULL));
}

static Db *open_with_two_jobs(const Scratch *folder) {
    Db *db = sample_open(folder);
    g_autoptr(json_t) command = json_object();
    for (int64_t job = 0; job < 2;)
        assert_true(db_begin_job(db, command, &job, NULL));
    return db;
}

#define ONE "{\"K\": 1}"
#define TWO "{\"K\": 2}"

/* The machine is 1.5 times as fast for the second job. */
static void diff_leaves_out_drift_and_knows_its_noise(G_GNUC_UNUSED void **state) {
    static const struct {
        Winner b; /* against ONE, with 3 seconds, a speed-up of 2 and 0.5% of noise */
        const char *basis, *verdict;
        double ratio;
    } CASES[] = {
        {{ONE, 2, 2.1, .noise = 0.005}, "same schedule", "no change", 1},
        {{TWO, 2 / 1.05, 2.1, .noise = 0.005}, "speed-ups", "faster", 1.05},
        {{TWO, 2 / 0.9, 1.8, .noise = 0.005}, "speed-ups", "slower", 0.9},
        {{TWO, 2 / 1.05, 2.1, .noise = 0.04}, "speed-ups", "within noise", 1.05},
        {{TWO, 2 / 1.04, 2.08, .noise = NAN}, "speed-ups", "within noise", 1.04},
        {{TWO, 9, 2.1, 0.005, .busy = true}, "speed-ups", "within noise", 1.05},
        {{ONE, 2, 4, 0.005, .compiler = "cc 13"}, "times", "within noise", 1.5},
        {{ONE, 1, 2, 0.005, .compiler = "cc 13"}, "times", "faster", 3},
        {{TWO, 9, 3, 0.005, .metrics = "{\"bytes\": 1}"}, "speed-ups", "faster", 1.5},
        {{TWO, 1, 3, 0.005, .compiler = "cc 13", .metrics = "{\"bytes\": 1}"}, NULL, NULL, NAN},
    };
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(Db) db = open_with_two_jobs(folder);
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *workload = g_strdup_printf("kernel k N=%zu", 10 + i);
        add_winner(db, workload, 1, (Winner){ONE, 3, 2, .noise = 0.005});
        add_winner(db, workload, 2, CASES[i].b);
    }
    g_autoptr(json_t) answer = outcome_json(run_hone(folder, "diff", "1", "2", "--json"));
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        const json_t *row = json_array_get(json_object_get(answer, "rows"), i);
        assert_string_equal(row_text(row, "basis") ?: "-", CASES[i].basis ?: "-");
        assert_string_equal(row_text(row, "verdict") ?: "-", CASES[i].verdict ?: "-");
        assert_true(!CASES[i].basis || fabs(row_number(row, "ratio") - CASES[i].ratio) < 1e-6);
    }
    assert_float_equal(row_number(answer, "drift"), 1.5, 1e-6);
    assert_true(row_integer(answer, "compared") == 9 && row_integer(answer, "unpaired") == 2);
    assert_true(row_integer(answer, "faster") == 3 && row_integer(answer, "slower") == 1);
    g_autofree char *all = outcome_text(run_hone(folder, "diff", "1", "2"));
    assert_contains(all, "faster*");
    assert_contains(all, "bytes=1");
    assert_contains(all, "beyond the noise");
    g_autofree char *some = outcome_text(
        run_hone(folder, "diff", "1", "2", "--input", "kernel k N=10", "--input", "kernel k N=13"));
    assert_contains(some, "within the noise");
    assert_contains(some, "The machine itself ran at 1.50x");
}

static char *report_of(const Scratch *folder) {
    assert_succeeds(run_hone(folder, "report", "-o", "report.html"));
    return outcome_text(run_program(folder, "cat", "report.html"));
}

static void busy_and_stale_winners_are_marked_everywhere(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = sample_folder();
    g_autofree char *path = g_build_filename(folder, "hone.db", NULL);
    g_autofree char *clean = outcome_text(run_hone(folder, "best"));
    assert_null(strstr(clean, "note"));
    run_sql(path, "UPDATE winner SET busy = 1 WHERE job IN (2, 3);"
                  "INSERT INTO build VALUES (99, 'old', '', '');"
                  "UPDATE winner SET build = 99 WHERE job = 2");
    g_auto(Outcome) table = run_hone(folder, "best");
    assert_true(
        g_regex_match_simple("x +busy +\\d.*\n.*x +\\d.*\ndense.*x +busy,stale ", table.out, 0, 0));
    assert_contains(table.err, "busy: 2 of these");
    g_autofree char *csv = outcome_text(run_hone(folder, "best", SAMPLE_DENSE, "--csv"));
    assert_true(
        g_regex_match_simple("busy,noise,stale,changed\n.*,true,.*,true,template\n", csv, 0, 0));
    g_autofree char *text = outcome_text(run_hone(folder, "explain", SAMPLE_DENSE));
    assert_contains(text, "\nstale: its template has changed");
    assert_contains(text, "\nbusy: other programs");
    g_autofree char *page = report_of(folder);
    assert_contains(page, SAMPLE_DENSE " <mark>stale</mark> <mark>busy</mark>");
    assert_contains(page, "<circle class=busy");
}

static void another_compiler_makes_this_machines_winners_stale(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    assert_succeeds(run_hone(folder, "tune", "softmax m=1 n=9", "--threads", "1", "--trials", "1"));
    static const char *const CASES[][2] = {{"UNUSED=", "\"changed\": null"},
                                           {"CC=echo", "\"changed\": \"compiler\""},
                                           {"CC=no-such-compiler", "\"changed\": null"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *rows = outcome_text(
            run_program(folder, "env", CASES[i][0], g_getenv("HONE"), "best", "--json"));
        assert_contains(rows, CASES[i][1]);
    }
}

/* The sample's probe says 100 GFLOP/s and 10 GB/s. Pixels count downwards. */
static void no_winner_lies_above_the_roof(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(Db) db = sample_open(folder);
    assert_true(sample_job(db, "dense m=1 n=256 k=256", 1, 3, 2e-6, NULL)); /* in cache */
    assert_true(sample_job(db, "dense m=1 n=16 k=16", 1, 3, 3.5e-9, NULL)); /* past the estimate */
    assert_true(sample_job(db, SAMPLE_DENSE, 1, 3, 1e-5, NULL));            /* 157 GFLOP/s */
    g_autofree char *page = report_of(folder);
    assert_contains(page, "157 GFLOP/s, 10.0 GB/s from memory. The roof is the fastest winner");
    g_auto(GStrv) roof =
        g_regex_split_simple("class=roof points='(\\d+),(\\d+) (\\d+),(\\d+) ", page, 0, 0);
    g_auto(GStrv) dots =
        g_regex_split_simple("<circle class=after cx=(\\d+) cy=(\\d+)", page, 0, 0);
    assert_true(g_strv_length(roof) == 6 && g_strv_length(dots) == 10);
    double x0 = strtod(roof[1], NULL), y0 = strtod(roof[2], NULL);
    double x1 = strtod(roof[3], NULL), y1 = strtod(roof[4], NULL);
    for (int i = 1; i < 10; i += 3) {
        double slope = y0 + (y1 - y0) * (strtod(dots[i], NULL) - x0) / (x1 - x0);
        assert_true(strtod(dots[i + 1], NULL) >= fmax(slope, y1) - 1.5);
    }
    g_autofree char *text = outcome_text(run_hone(folder, "explain", "dense m=1 n=256 k=256"));
    assert_contains(text, "peak of 157.3 GFLOP/s");
    assert_contains(text, "the winner's were in a cache");
}

/* The winner is slower than the default, and a third of its size. */
static void a_gain_in_a_metric_is_not_taken_for_time(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(Db) db = open_with_two_jobs(folder);
    static const char *const WORKLOADS[] = {"command pack N=1", "command pack N=2"};
    for (size_t i = 0; i < G_N_ELEMENTS(WORKLOADS); i++) {
        add_winner(db, WORKLOADS[i], 1,
                   (Winner){ONE, 0.5, 1, .metrics = "{\"seconds\": 0.5, \"bytes\": 3703701}"});
        add_winner(
            db, WORKLOADS[i], 1,
            (Winner){"{\"K\": \"<i> \\u001b[2J\\u009b\"}", 2, 3,
                     .metrics = "{\"seconds\": 2, \"bytes\": 1234567, \"<u>\\u001b\": 0.25}"});
        assert_true(db_add_job_task(db, 1, "pack.sh", &(RecordKey){WORKLOADS[i], SAMPLE_TARGET, 1},
                                    1, NULL));
    }
    static const char *const COMMANDS[][2] = {
        {"best", "K='<i>  [2J '"}, {"trials", "model"}, {"explain", "default    500 ms"}};
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++) {
        g_autofree char *text = outcome_text(run_hone(folder, COMMANDS[i][0]));
        assert_contains(text, "bytes=1234567 <u> =0.25");
        assert_contains(text, COMMANDS[i][1]);
        assert_null(strpbrk(text, "\x1B\x9B"));
    }
    g_autofree char *page = report_of(folder);
    assert_contains(page, "Metrics: bytes=1234567 &lt;u&gt;");
    assert_null(strstr(page, "Time by layer"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(explain_ranks_rivals_and_knobs),
        cmocka_unit_test(diff_compares_jobs_targets_and_files),
        cmocka_unit_test(diff_leaves_out_drift_and_knows_its_noise),
        cmocka_unit_test(busy_and_stale_winners_are_marked_everywhere),
        cmocka_unit_test(another_compiler_makes_this_machines_winners_stale),
        cmocka_unit_test(no_winner_lies_above_the_roof),
        cmocka_unit_test(a_gain_in_a_metric_is_not_taken_for_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
