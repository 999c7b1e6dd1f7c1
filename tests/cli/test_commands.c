/* Scripts as inputs, from end to end. Their objectives are sums, so no result depends on a clock.
 */
#include "tests/support/scripts.h"

#include <string.h>

#define REPORT(lines) "printf '%s\\n' " lines " >>\"$HONE_METRICS\"\n"

static json_t *tune_and_list(const Scratch *folder) {
    assert_succeeds(run_hone(folder, "tune", "job.sh"));
    return outcome_json(run_hone(folder, "trials", "--json"));
}

static void assert_winner(const Scratch *folder, const char *lines) {
    g_autofree char *printed = outcome_text(run_hone(folder, "best", "job.sh", "--format", "env"));
    assert_string_equal(printed, lines);
}

static void objectives_of_any_sign_keep_their_order(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *direction, *value, *winner;
    } CASES[] = {
        {"minimize", "1000 + (X - 4) * (X - 4)", "X='4'\n"}, {"maximize", "1000 + X", "X='6'\n"},
        {"minimize", "(X - 3) * (X - 3) - 2", "X='3'\n"},    {"minimize", "-X", "X='6'\n"},
        {"maximize", "-(X - 5) * (X - 5)", "X='5'\n"},       {"maximize", "2 - X", "X='0'\n"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Scratch) folder = scratch_new();
        g_autofree char *lines =
            g_strdup_printf("@knob X = 0..6\n@%s v\necho v=$((%s)) >>$HONE_METRICS\n",
                            CASES[i].direction, CASES[i].value);
        write_job(folder, lines);
        g_autoptr(json_t) trials = tune_and_list(folder);
        assert_int_equal(json_array_size(trials), 7);
        assert_winner(folder, CASES[i].winner);
    }
}

#define LIMITED(bound)                                                                             \
    "@knob X = 1..8\n@minimize cost\n@limit size <= " bound                                        \
    "\n" REPORT("cost=9 cost=$((10 * X)) size=$((10 - X))")

static void nothing_past_a_limit_wins_not_even_the_default(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    write_job(folder, LIMITED("6"));
    g_autoptr(json_t) trials = tune_and_list(folder);
    assert_string_equal(row_text(trial_with(trials, "X", "1"), "status"), "over_limit");
    assert_string_equal(row_text(trial_with(trials, "X", "3"), "message"),
                        "size is 7, and must be at most 6");
    assert_true(metric_of(trial_with(trials, "X", "3"), "cost") == 30);
    assert_true(row_number(trial_with(trials, "X", "4"), "speedup") == 0.25);
    assert_winner(folder, "X='4'\n");

    g_autoptr(json_t) resumed = tune_and_list(folder);
    assert_int_equal(json_array_size(resumed), 8);
    assert_winner(folder, "X='4'\n");

    write_job(folder, LIMITED("5"));
    assert_fails_with(run_hone(folder, "best", "job.sh", "--format", "env"), "over_limit");
    json_decref(tune_and_list(folder));
    assert_winner(folder, "X='5'\n");

    write_job(folder, LIMITED("1"));
    assert_fails_with(run_hone(folder, "tune", "job.sh"),
                      "no setting that was tried keeps the limits");
    assert_fails_with(run_hone(folder, "best", "job.sh", "--format", "env"), "over_limit");
}

/* One setting in 400 keeps the limit, so the search must follow how near the others come. */
static void the_search_finds_its_way_inside_a_limit(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    write_job(folder, "@knob X = 0..99\n@knob Y = 0..99\n@minimize x\n@limit far <= 108\n" REPORT(
                          "x=$((X + 1)) far=$((100 + (X - 71) * (X - 71) + (Y - 38) * (Y - 38)))"));
    assert_succeeds(run_hone(folder, "tune", "job.sh", "--trials", "120"));
}

static void a_build_serves_all_the_settings_that_share_it(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    write_job(folder,
              "@size N = 1\n@knob B = 1, 2, 3\n@knob R = 1..4\n@build B\n@maximize v\n"
              "if [ $1 = build ]; then\n"
              "    echo $N$B$R >>builds; echo $B >\"$HONE_WORK/b\"; echo broken\n"
              "    test $B != 3; exit\nfi\n" REPORT("v=$(($(cat \"$HONE_WORK/b\") * 10 + R))"));
    assert_succeeds(run_program(folder, "env", "CC=false", g_getenv("HONE"), "tune", "job.sh",
                                "--size", "N=5,6"));
    g_autofree char *builds = outcome_text(run_program(folder, "sort", "builds"));
    assert_string_equal(builds, "511\n521\n531\n611\n621\n631\n");
    g_autoptr(json_t) trials = outcome_json(run_hone(folder, "trials", "--json"));
    assert_int_equal(json_array_size(trials), 24);
    assert_string_equal(row_text(trial_with(trials, "B", "3"), "status"), "build_error");
    assert_contains(row_text(trial_with(trials, "B", "3"), "message"), "broken");
    g_autofree char *winner =
        outcome_text(run_hone(folder, "best", "job.sh", "--size", "N=6", "--format", "env"));
    assert_string_equal(winner, "N='6'\nB='2'\nR='4'\n");
}

static void values_stay_text_all_the_way_to_a_build(G_GNUC_UNUSED void **state) {
    static const char NASTY[] = "it's $(touch x), `y` \"q\" \\d # ;é";
    g_autoptr(Scratch) folder = scratch_new();
    write_job(folder,
              "@knob T = -O2, \"\", 'a,b', \"it's $(touch x), `y` \\\"q\\\" \\d # ;é\" # note\n"
              "@require T != 'a,b'\n@maximize length\n" REPORT("length=${#T}"));
    g_autoptr(json_t) trials = tune_and_list(folder);
    assert_int_equal(json_array_size(trials), 3);
    assert_succeeds(run_hone(folder, "export", "--best", "-o", "best.jsonl"));
    assert_succeeds(run_hone(folder, "export", "-o", "all.jsonl"));
    assert_succeeds(run_hone(folder, "import", "all.jsonl", "--db", "copy.db"));
    g_autoptr(json_t) copied =
        outcome_json(run_hone(folder, "trials", "--json", "--db", "copy.db"));
    assert_true(
        row_same(trial_with(copied, "T", NASTY), trial_with(trials, "T", NASTY), "metrics"));
    g_autofree char *seen = outcome_text(run_program(
        folder, "sh", "-c",
        "rm hone.db; eval \"$($HONE best job.sh --format env --schedules best.jsonl)\"; "
        "test ! -e x && test ! -e hone.db && printf %s \"$T\""));
    assert_string_equal(seen, NASTY);
    assert_fails_with(run_hone(folder, "best", "--format", "cflags", "--schedules", "best.jsonl"),
                      "--format env");
    assert_fails_with(run_hone(folder, "compile", "job.sh", "-o", "out"), "nothing to compile");
}

static void an_edit_to_a_dependency_has_the_winner_checked_again(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_free(scratch_write(folder, "a b.txt", "0"));
    write_job(folder, "@knob X = 1..3\n@maximize x\n@depends \"a b.txt\"\n"
                      "test $X != $(cat 'a b.txt') || echo different\n" REPORT("x=$X"));
    json_decref(tune_and_list(folder));
    assert_winner(folder, "X='3'\n");
    g_free(scratch_write(folder, "a b.txt", "3"));
    assert_winner(folder, "X='1'\n");
    g_autoptr(json_t) trials = tune_and_list(folder);
    assert_int_equal(json_array_size(trials), 6);
    assert_winner(folder, "X='2'\n");
}

/* They are sorted for the search, which must not change the default or how they are spelt. */
static void decimals_stay_as_they_were_written(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    write_job(folder, "@knob X = 0.50, 2, 1e-3, 0.1\n@minimize x\n" REPORT("x=$X"));
    g_autoptr(json_t) trials = tune_and_list(folder);
    assert_string_equal(row_text(trial_with(trials, "X", "0.50"), "chosen_by"), "default");
    assert_winner(folder, "X='1e-3'\n");
}

static void a_run_may_time_itself(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    write_job(folder,
              "@knob X = 8, 1..4\n@check none\necho $$\n[ $X = 1 ] || " REPORT("seconds=$X"));
    g_autoptr(json_t) trials = tune_and_list(folder);
    assert_string_equal(row_text(trial_with(trials, "X", "1"), "status"), "no_metric");
    assert_true(row_number(trial_with(trials, "X", "4"), "seconds") == 4);
    assert_true(row_number(trial_with(trials, "X", "4"), "speedup") == 2);
    assert_winner(folder, "X='2'\n");
}

static void a_setting_of_the_users_is_measured_first(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    write_job(
        folder,
        "@knob X = 1..500\n@knob T = a, \"a,X=2\"\n@require X != 9\n@maximize x\n" REPORT("x=$X"));
    for (int job = 1; job <= 2; job++) {
        g_autoptr(json_t) summary = outcome_json(
            run_hone(folder, "tune", "job.sh", "--try", "T=a,X=2,X=77", "--trials", "1", "--json"));
        assert_true(metric_of(json_array_get(json_object_get(summary, "tried"), 0), "x") == 77);
        g_autoptr(json_t) trials = outcome_json(run_hone(folder, "trials", "--json"));
        assert_int_equal(json_array_size(trials), job + 1);
        assert_string_equal(row_text(json_array_get(trials, job), "chosen_by"), "user");
    }
    assert_winner(folder, "X='77'\nT='a,X=2'\n");
    assert_fails_with(run_hone(folder, "tune", "job.sh", "--try", "X=501"), "its values are 1, 2");
    assert_fails_with(run_hone(folder, "tune", "job.sh", "--try", "Y=1"), "the knobs are: X T");
    assert_fails_with(run_hone(folder, "tune", "job.sh", "--try", "X=9"), "constraint");

    assert_succeeds(run_hone(folder, "tune", "dense m=16 n=64 k=64", "--threads", "1", "--try",
                             "template=gemm,tile_rows=4", "--trials", "2", "--db", "dense.db"));
    g_autoptr(json_t) dense =
        outcome_json(run_hone(folder, "trials", "--json", "--db", "dense.db"));
    assert_string_equal(row_text(trial_with(dense, "tile_rows", "4"), "chosen_by"), "user");
}

static void the_examples_tune(G_GNUC_UNUSED void **state) {
    static const char *const EXAMPLES[][2] = {
        {"examples/commands/sort.sh", "N=5000"},
        {"examples/commands/compress.sh", "LINES_OF_LOG=60000"}};
    for (size_t i = 0; i < G_N_ELEMENTS(EXAMPLES); i++) {
        g_autoptr(Scratch) folder = scratch_new();
        g_autofree char *path = g_canonicalize_filename(EXAMPLES[i][0], NULL);
        assert_succeeds(run_hone(folder, "tune", path, "--size", EXAMPLES[i][1], "--trials", "2",
                                 "--try", i ? "STRATEGY=1" : "PARTITION=branchless,CUTOFF=1"));
        g_autoptr(json_t) trials = outcome_json(run_hone(folder, "trials", "--json"));
        assert_string_equal(row_text(json_array_get(trials, 1), "status"), i ? "over_limit" : "ok");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objectives_of_any_sign_keep_their_order),
        cmocka_unit_test(nothing_past_a_limit_wins_not_even_the_default),
        cmocka_unit_test(the_search_finds_its_way_inside_a_limit),
        cmocka_unit_test(a_build_serves_all_the_settings_that_share_it),
        cmocka_unit_test(values_stay_text_all_the_way_to_a_build),
        cmocka_unit_test(an_edit_to_a_dependency_has_the_winner_checked_again),
        cmocka_unit_test(decimals_stay_as_they_were_written),
        cmocka_unit_test(a_run_may_time_itself),
        cmocka_unit_test(a_setting_of_the_users_is_measured_first),
        cmocka_unit_test(the_examples_tune),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
