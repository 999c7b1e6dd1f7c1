/* What hone shows on a terminal, which here is a pseudo-terminal. */
#include "tests/support/sample_records.h"

#include <pty.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* All that a shell command writes to a terminal so wide. `columns` may be empty. */
static char *on_terminal(const Scratch *folder, int width, const char *columns,
                         const char *command) {
    g_autofree char *script =
        g_strdup_printf("export TERM=xterm COLUMNS=%s; exec \"$HONE\" %s", columns, command);
    int terminal, status;
    pid_t child = forkpty(&terminal, NULL, NULL, &(struct winsize){.ws_row = 24, .ws_col = width});
    assert_true(child >= 0);
    if (child == 0)
        _exit(chdir(folder) || execlp("sh", "sh", "-c", script, NULL));
    GString *shown = g_string_new(NULL);
    char block[4096];
    for (ssize_t got; (got = read(terminal, block, sizeof block)) > 0;)
        g_string_append_len(shown, block, got);
    close(terminal);
    assert_true(waitpid(child, &status, 0) == child && status == 0);
    g_string_replace(shown, "\033[K", "", 0);
    return g_string_free(shown, FALSE);
}

static size_t widest_line(const char *text) {
    size_t widest = 0;
    for (; *text; text += strcspn(text, "\r\n"), text += strspn(text, "\r\n"))
        widest = MAX(widest, strcspn(text, "\r\n"));
    return widest;
}

/* With its name, and its unit if it has one. */
static void assert_has_every_number(const char *shown, const char *whole) {
    g_auto(GStrv) parts =
        g_regex_split_simple("([\\w=]*\\d[\\w.%-]*(?: [mun]?s\\b)?)", whole, 0, 0);
    assert_true(g_strv_length(parts) > 10);
    for (char **part = parts; part[0] && part[1]; part += 2)
        assert_contains(shown, part[1]);
}

static void tables_fit_and_keep_every_number(G_GNUC_UNUSED void **state) {
    static const char *const COMMANDS[] = {"best", "trials", "jobs", "explain", "diff 1 2"};
    static const int WIDTHS[] = {40, 61, 80, 120};
    g_autoptr(Scratch) folder = sample_folder();
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++) {
        g_autofree char *piped = g_strconcat(COMMANDS[i], " | cat", NULL);
        g_autofree char *whole = on_terminal(folder, 40, "40", piped);
        assert_true(widest_line(whole) > 80);
        for (size_t k = 0; k < G_N_ELEMENTS(WIDTHS); k++) {
            g_autofree char *shown = on_terminal(folder, WIDTHS[k], "", COMMANDS[i]);
            assert_in_range(widest_line(shown), WIDTHS[k] / 2, WIDTHS[k]);
            assert_has_every_number(shown, whole);
        }
    }
}

static void columns_overrides_the_terminal(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = sample_folder();
    g_autofree char *narrow = on_terminal(folder, 200, "50", "best");
    assert_in_range(widest_line(narrow), 40, 50);
    g_autofree char *nonsense = on_terminal(folder, 70, "wide", "best");
    assert_in_range(widest_line(nonsense), 51, 70);
    g_autofree char *tiny = on_terminal(folder, 200, "1", "best");
    assert_contains(tiny, "500 us");
}

static void tuning_shows_a_bar_the_best_and_the_time_left(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *shown =
        on_terminal(folder, 70, "", "tune 'softmax m=3 n=9' --threads 1 --trials 3");
    assert_true(g_regex_match_simple("\r\\[#+-+\\] \\d+% \\d+m\\d\\ds left, best \\d+\\.\\d\\dx",
                                     shown, 0, 0));
    assert_false(g_regex_match_simple("\r\\[[^\r]{69}", shown, 0, 0));
    assert_contains(shown, "\r\nJob 1 done");
}

/* A size that no other test has makes sure of a build. Its profile is as short as any. */
static void compiling_shows_a_bar_and_a_profile_is_short(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *formula = g_strdup_printf(
        "size N = %d\ninput a_long_name_for_an_input f32[N]\noutput a_long_name_for_an_output[i < "
        "N]"
        " = a_long_name_for_an_input[i] * a_long_name_for_an_input[i] + a_long_name_for_an_input[i]"
        " / 3 + sum[k < 9](a_long_name_for_an_input[k] * a_long_name_for_an_input[i])\n",
        g_random_int_range(100000, 999999));
    g_free(scratch_write(folder, "a.formula", formula));
    g_autofree char *shown = on_terminal(folder, 80, "", "compile a.formula --threads 1 -o out");
    assert_true(
        g_regex_match_simple("\r\\[[#-]+\\] \\d+% .*\\d+ of \\d+ files built", shown, 0, 0));
    g_autofree char *profile =
        outcome_text(run_hone(folder, "bench", "out", "--profile", "--time", "0.01s"));
    assert_true(g_regex_match_simple("nest \\{\\w{6}\\} \\w+=\\d+\n", profile, 0, 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_fit_and_keep_every_number),
        cmocka_unit_test(columns_overrides_the_terminal),
        cmocka_unit_test(tuning_shows_a_bar_the_best_and_the_time_left),
        cmocka_unit_test(compiling_shows_a_bar_and_a_profile_is_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
