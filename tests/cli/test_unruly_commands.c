/* Scripts that are miswritten or misbehave. */
#include "measure/process.h"
#include "tests/support/scripts.h"

#include <signal.h>
#include <string.h>

/* Three processes that would stay for ever: in another session, orphaned, and waited for. */
#define HANG                                                                                       \
    "setsid sleep 600 & a=$!; b=$(sleep 600 >&- 2>&- & echo $!); sleep 600 & "                     \
    "echo $$ $a $b $! >pids.new; mv pids.new pids; wait"

/* -1 until the script has listed them. */
static int count_survivors(const Scratch *folder) {
    g_autofree char *path = g_build_filename(folder, "pids", NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return -1;
    g_auto(GStrv) pids = g_strsplit(text, " ", -1);
    int count = 0;
    for (char **pid = pids; *pid; pid++)
        count += kill((pid_t)g_ascii_strtoll(*pid, NULL, 10), 0) == 0;
    return count;
}

static void await_survivors(const Scratch *folder, int count) {
    for (int i = 0; i < 3000 && count_survivors(folder) != count; i++)
        g_usleep(10000);
    assert_int_equal(count_survivors(folder), count);
}

static void bad_runs_are_recorded_and_never_win(G_GNUC_UNUSED void **state) {
    static const char *const FAULTS[][3] = {
        {"none", "no_metric", "did not report v"},
        {"word", "no_metric", "v is 'fast'"},
        {"comma", "no_metric", "v is '9,5'"},
        {"nan", "no_metric", "not a finite number"},
        {"prose", "no_metric", "write NAME=NUMBER"},
        {"fails", "crash", "last words"},
        {"signal", "crash", "Segmentation fault"},
        {"differs", "wrong", "it printed \"4\\n\", but the default \"\""},
        {"floods", "overrun", "printed more than 1 GiB"},
        {"chatters", "overrun", "$HONE_METRICS"},
    };
    g_autoptr(Scratch) folder = scratch_new();
    write_job(folder,
              "@knob X = fine, tidy, none, word, comma, nan, prose, fails, signal, differs, "
              "floods, chatters\n@maximize v\n@timeout 60\nv=9\ncase $X in\n"
              "fine) v=1;; tidy) v=$(printf ' 2 \\r');; none) exit;; word) v=fast;;\n"
              "comma) v=9,5;; nan) v=nan;; prose) echo done >>$HONE_METRICS;;\n"
              "fails) seq 9999 >&2; printf '\\377\\0' >&2; echo last words >&2; exit 3;;\n"
              "signal) kill -SEGV $$;; differs) echo 4;; floods) cat /dev/zero >&2;;\n"
              "chatters) yes v=9 >>$HONE_METRICS;;\nesac\necho \"v=$v\" >>$HONE_METRICS\n");
    assert_succeeds(run_hone(folder, "tune", "job.sh"));
    g_autoptr(json_t) trials = outcome_json(run_hone(folder, "trials", "--json"));
    for (size_t i = 0; i < G_N_ELEMENTS(FAULTS); i++) {
        const json_t *trial = trial_with(trials, "X", FAULTS[i][0]);
        assert_string_equal(row_text(trial, "status"), FAULTS[i][1]);
        assert_contains(row_text(trial, "message"), FAULTS[i][2]);
    }
    g_autofree char *winner = outcome_text(run_hone(folder, "best", "job.sh", "--format", "env"));
    assert_string_equal(winner, "X='tidy'\n");
}

/* It passes its trial, and fails from then on. */
static void a_finalist_that_fails_leaves_the_race_to_the_others(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    write_job(folder, "@knob X = 100, 101, 102\n@maximize v\n"
                      "[ $X != 102 ] || mkdir once || exit 1\necho v=$X >>$HONE_METRICS\n");
    assert_succeeds(run_hone(folder, "tune", "job.sh"));
    g_autofree char *winner = outcome_text(run_hone(folder, "best", "job.sh", "--format", "env"));
    assert_string_equal(winner, "X='101'\n");
}

static void a_run_that_hangs_is_ended_with_all_its_children(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    write_job(folder, "@knob X = 1, 2\n@timeout 1.5\n[ $X = 1 ] || { " HANG "; }\n");
    assert_succeeds(run_hone(folder, "tune", "job.sh", "--trials", "2"));
    assert_int_equal(count_survivors(folder), 0);
    g_autoptr(json_t) trials = outcome_json(run_hone(folder, "trials", "--json"));
    assert_string_equal(row_text(trial_with(trials, "X", "2"), "status"), "timeout");
}

static void nothing_outlives_a_job_that_is_killed(G_GNUC_UNUSED void **state) {
    static const int SIGNALS[] = {SIGINT, SIGKILL};
    for (size_t i = 0; i < G_N_ELEMENTS(SIGNALS); i++) {
        g_autoptr(Scratch) folder = scratch_new();
        write_job(folder, "@knob X = 1, 2\n" HANG "\n");
        Process job;
        const char *argv[] = {g_getenv("HONE"), "tune", "job.sh", NULL};
        assert_true(process_start(&job, &(Launch){.argv = argv, .folder = folder}, NULL));
        await_survivors(folder, 4);
        kill(job.pid, SIGNALS[i]);
        process_finish(&job, false);
        await_survivors(folder, 0);
    }
}

static void mistakes_name_their_line_or_cause(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"@input x f32[4]\n", "job.sh:3: unknown pragma 'input'"},
        {"@limit size < big\n", "job.sh:3: malformed pragma"},
        {"@minimize a\n@maximize b\n", "job.sh:4: a command has one objective"},
        {"@build Y\n", "job.sh:3: Y is not a knob"},
        {"@depends gone.c\n", "job.sh:3: there is no file gone.c"},
        {"@depends .\n", "is a folder"},
        {"@knob T = \"open\n", "job.sh:3: put \"open between a pair of quotes"},
        {"@knob HONE_WORK = 1\n", "job.sh:3: variables that start with HONE_"},
        {"@knob T = a\n@require T != 'b'\n", "job.sh:4: no knob has the value 'b'"},
        {"echo no such data >&2; exit 2\n", "exited with status 2: no such data"},
        {"@minimize loss\n", "did not report loss"},
        {"@build\ntest $1 = run\n", "build_error"},
        {"echo $$\n", "check none"},
    };
    g_autoptr(Scratch) folder = scratch_new();
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        write_job(folder, CASES[i][0]);
        assert_fails_with(run_hone(folder, "tune", "job.sh"), CASES[i][1]);
    }
    assert_succeeds(run_program(folder, "cp", "job.sh", "other.sh"));
    write_job(folder, "");
    assert_fails_with(run_hone(folder, "tune", "job.sh", "other.sh"),
                      "other.sh:2: command job is declared at job.sh:2 too");
}

static void a_script_that_cannot_start_says_why(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][3] = {
        {"#!/bin/sh\n#pragma hone command job\n", "-x", "job.sh:1: the script is not executable"},
        {"#!/bin/sh\r\n#pragma hone command job\r\n", "+x",
         "job.sh:1: the #! line ends with a carriage"},
        {"\xEF\xBB\xBF#!/bin/sh\n#pragma hone command job\n", "+x", "job.sh:1: a byte-order mark"},
        {"# pragma hone command job\n", "+x", "job.sh:1: a command must start with"},
        {"#!/bin/sh\n", "+x", "job.sh:1: to tune a script, name it"},
        {"#!/no/such/shell\n#pragma hone command job\n", "+x", "the interpreter on its #! line"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Scratch) folder = scratch_new();
        g_free(scratch_write(folder, "job.sh", CASES[i][0]));
        assert_succeeds(run_program(folder, "chmod", CASES[i][1], "job.sh"));
        assert_fails_with(run_hone(folder, "tune", "job.sh"), CASES[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_runs_are_recorded_and_never_win),
        cmocka_unit_test(a_finalist_that_fails_leaves_the_race_to_the_others),
        cmocka_unit_test(a_run_that_hangs_is_ended_with_all_its_children),
        cmocka_unit_test(nothing_outlives_a_job_that_is_killed),
        cmocka_unit_test(mistakes_name_their_line_or_cause),
        cmocka_unit_test(a_script_that_cannot_start_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
