/* hone tune, as users run it. */
#include "tests/support/testing.h"

#include <glib/gstdio.h>
#include <string.h>

#define DENSE "dense m=9 n=24 k=70 bias=1 act=relu"

static const char *text_at(const json_t *rows, size_t row, const char *field) {
    return json_string_value(json_object_get(json_array_get(rows, row), field));
}

static size_t count_where(const json_t *rows, const char *field, const char *value) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        count += g_strcmp0(text_at(rows, i, field), value) == 0;
    return count;
}

static json_t *stored(const Scratch *folder, const char *what) {
    return outcome_json(run_hone(folder, what, "--json"));
}

static void assert_no_repeats(const json_t *trials) {
    for (size_t i = 0; i < json_array_size(trials); i++)
        for (size_t j = 0; j < i; j++)
            assert_false(json_equal(json_object_get(json_array_get(trials, i), "knobs"),
                                    json_object_get(json_array_get(trials, j), "knobs")));
}

static void test_a_second_run_carries_on(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    for (int run = 1; run <= 2; run++) {
        g_autoptr(json_t) summary = outcome_json(
            run_hone(folder, "tune", DENSE, "--trials", "11", "--threads", "1", "--json"));
        assert_int_equal(json_integer_value(json_object_get(summary, "trials")), 11);
        g_autoptr(json_t) trials = stored(folder, "trials"), best = stored(folder, "best");
        assert_int_equal(count_where(trials, "status", "ok"), 11 * run);
        assert_no_repeats(trials);
        assert_int_equal(json_array_size(best), 1);
        assert_true(json_number_value(json_object_get(json_array_get(best, 0), "speedup")) >= 1);
    }
    g_auto(Outcome) compiled =
        run_hone(folder, "compile", DENSE, "--threads", "1", "--strict", "-o", "out");
    assert_int_equal(compiled.status, 0);
}

static void test_a_small_space_ends_by_itself(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(json_t) summary =
        outcome_json(run_hone(folder, "tune", "softmax m=3 n=9", "--threads", "1,2", "--json"));
    assert_int_equal(json_array_size(json_object_get(summary, "inputs")), 2);
    g_autoptr(json_t) trials = stored(folder, "trials");
    assert_int_equal(count_where(trials, "status", "ok"), 2 * 3); /* block_rows is 1, 2 or 3 */
}

/* A compiler that first runs `mischief` on the source of each candidate but the default's. */
static char *write_compiler(const Scratch *folder, const char *version, const char *mischief) {
    g_autofree char *script = g_strdup_printf("#!/bin/sh\n[ \"$1\" = --version ] && exec echo %s\n"
                                              "if grep -qs 'call->knobs' source.c; then %s; fi\n"
                                              "exec cc \"$@\"\n",
                                              version, mischief);
    g_autofree char *path = scratch_write(folder, "compiler", script);
    g_chmod(path, 0700);
    return g_strconcat("CC=", path, NULL);
}

static Outcome tune_with(const Scratch *folder, const char *compiler, const char *trials) {
    return run_program(folder, "env", compiler, g_getenv("HONE"), "tune", DENSE, "--trials", trials,
                       "--threads", "1", "--json");
}

static void test_wrong_candidates_never_win(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *compiler =
        write_compiler(folder, "one", "sed -i 's/vec_relu(v)/(v)/' source.c");
    g_autoptr(json_t) summary = outcome_json(tune_with(folder, compiler, "5"));
    assert_string_equal(text_at(json_object_get(summary, "failures"), 0, "status"), "wrong");
    g_autoptr(json_t) trials = stored(folder, "trials"), best = stored(folder, "best");
    assert_int_equal(count_where(trials, "status", "wrong"), 4);
    assert_true(json_number_value(json_object_get(json_array_get(best, 0), "speedup")) == 1);

    /* Another compiler makes those results stale, and this one cannot build candidates at all. */
    g_autofree char *other = write_compiler(folder, "two", "echo 'error: no'; exit 1");
    g_auto(Outcome) second = tune_with(folder, other, "4");
    assert_int_equal(second.status, 0);
    assert_contains(second.err, "stale");
    g_autoptr(json_t) more = stored(folder, "trials");
    assert_int_equal(count_where(more, "status", "build_error"), 3);
    assert_int_equal(count_where(more, "status", "ok"), 2);
}

/* Calls this long may have their checks counted as rounds. */
static void test_a_first_call_is_not_held_against_a_setting(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_free(scratch_write(folder, "k.c",
                         "#pragma hone kernel f\n#pragma hone output y f32[1]\n"
                         "#pragma hone knob K = 0, 1\n#include <unistd.h>\n"
                         "static volatile char table[1 << 20];\n"
                         "void f(float *y) {\n"
                         "    if (K && !table[1 << 19])\n"
                         "        usleep(300000), table[1 << 19] = 1;\n"
                         "    usleep(K ? 6000 : 30000), *y = 1;\n"
                         "}\n"));
    json_decref(outcome_json(run_hone(folder, "tune", "k.c", "--threads", "1", "--json")));
    g_autoptr(json_t) rows = outcome_json(run_hone(folder, "best", "--json"));
    const json_t *knobs = json_object_get(json_array_get(rows, 0), "knobs");
    assert_int_equal(json_integer_value(json_object_get(knobs, "K")), 1);
}

static void assert_lacks_a_best(const Scratch *folder, Outcome outcome, const char *words) {
    assert_contains(outcome.err, words);
    assert_int_equal(outcome.status, 1);
    outcome_clear(&outcome);
    g_autoptr(json_t) jobs = stored(folder, "jobs");
    assert_string_equal(text_at(jobs, json_array_size(jobs) - 1, "status"), "failed");
}

static void test_a_job_too_slow_for_any_best_fails(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = scratch_write(folder, "slow", "sleep 0.2; exec cc \"$@\"\n");
    g_autofree char *slow = g_strconcat("CC=sh ", path, NULL);
    const char *const hurried[] = {"env",    slow,   g_getenv("HONE"), "tune", DENSE,
                                   "--time", "0.1s", "--threads",      "1",    NULL};
    assert_lacks_a_best(folder, run_argv(folder, hurried), "--time ran out with no best");

    /* An earlier job's best is still a best. */
    json_decref(outcome_json(tune_with(folder, "CC=cc", "1")));
    g_auto(Outcome) again = run_argv(folder, hurried);
    assert_int_equal(again.status, 0);
}

static void test_too_few_trials_for_every_best_say_so(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    const char *const command[] = {g_getenv("HONE"),  "tune",     DENSE,
                                   "softmax m=3 n=9", "--trials", "1",
                                   "--threads",       "1",        NULL};
    g_auto(Outcome) first = run_argv(folder, command);
    assert_contains(first.err, "before 1 of the 2 workloads were measured");
    assert_int_equal(first.status, 0);
    g_auto(Outcome) again = run_argv(folder, command);
    assert_int_equal(again.status, 0);
    g_autoptr(json_t) best = stored(folder, "best");
    assert_int_equal(json_array_size(best), 2);
}

static void test_refusals_store_nothing(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *variable, *input, *option, *value, *message;
        int status;
    } CASES[] = {
        {"CC=no-such-compiler", DENSE, "--trials", "1",
         "cannot run the C compiler 'no-such-compiler'", 1},
        {"CC=false", DENSE, "--trials", "1", "the C compiler 'false' cannot", 1},
        {"CC=cc -include no-such.h", DENSE, "--trials", "1", "no-such.h", 1},
        {"CC=cc", "dense m=1 n=1 z=1", "--trials", "1", "unknown key 'z'", 1},
        {"CC=cc", "layers.txt", "--trials", "1", "neither a file nor a workload", 1},
        {"CC=cc", DENSE, "--time", "soon", "--time takes", 2},
        {"CC=cc", DENSE, "--threads", "1,0", "--threads takes", 2},
        {"CC=cc", DENSE, "--search", "luck", "xgboost", 2},
        {"CC=cc", DENSE, "--target", "other", "cannot tune for other", 2},
    };
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *database = g_build_filename(folder, "hone.db", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_auto(Outcome) outcome =
            run_program(folder, "env", CASES[i].variable, g_getenv("HONE"), "tune", CASES[i].input,
                        CASES[i].option, CASES[i].value);
        assert_contains(outcome.err, CASES[i].message);
        assert_int_equal(outcome.status, CASES[i].status);
        assert_false(g_file_test(database, G_FILE_TEST_EXISTS));
    }
}

static void test_tasks_are_counted(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_free(
        scratch_write(folder, "a.txt", "dense m=1 n=2 k=3\nsoftmax m=1 n=2\ndense k=3 n=2 m=1\n"));
    g_autoptr(json_t) tasks = outcome_json(run_hone(folder, "tasks", "a.txt", "--json"));
    assert_int_equal(json_array_size(tasks), 2);
    assert_string_equal(text_at(tasks, 0, "workload"), "dense m=1 n=2 k=3");
    assert_int_equal(json_integer_value(json_object_get(json_array_get(tasks, 0), "count")), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_second_run_carries_on),
        cmocka_unit_test(test_a_small_space_ends_by_itself),
        cmocka_unit_test(test_wrong_candidates_never_win),
        cmocka_unit_test(test_a_first_call_is_not_held_against_a_setting),
        cmocka_unit_test(test_a_job_too_slow_for_any_best_fails),
        cmocka_unit_test(test_too_few_trials_for_every_best_say_so),
        cmocka_unit_test(test_refusals_store_nothing),
        cmocka_unit_test(test_tasks_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
