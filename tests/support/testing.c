#include "tests/support/testing.h"

#include "base/files.h"

#include <string.h>
#include <sys/wait.h>

/* cmocka cuts a message at 1 KiB, and the cause tends to be at the end of a log. */
void assert_contains(const char *text, const char *part) {
    if (text && strstr(text, part))
        return;
    g_printerr("%s\n", text ? text : "(null)");
    fail_msg("expected \"%s\" in the text above", part);
}

Scratch *scratch_new(void) {
    char *folder = g_dir_make_tmp("hone-test-XXXXXX", NULL);
    assert_non_null(folder);
    return folder;
}

void scratch_free(Scratch *folder) {
    remove_tree(folder);
    g_free(folder);
}

char *scratch_write(const Scratch *folder, const char *name, const char *text) {
    char *path = g_build_filename(folder, name, NULL);
    assert_true(write_text(path, text, NULL));
    return path;
}

void outcome_clear(Outcome *outcome) {
    g_clear_pointer(&outcome->out, g_free);
    g_clear_pointer(&outcome->err, g_free);
}

Outcome run_argv(const char *folder, const char *const *argv) {
    Outcome outcome = {0};
    g_autoptr(GError) error = NULL;
    int status = 0;
    g_spawn_sync(folder, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &outcome.out,
                 &outcome.err, &status, &error);
    assert_no_error(error);
    outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return outcome;
}

json_t *outcome_json(Outcome outcome) {
    if (outcome.status != 0)
        fail_msg("exit status %d: %s", outcome.status, outcome.err);
    json_t *json = json_loads(outcome.out, 0, NULL);
    if (!json)
        fail_msg("not one JSON document: %s", outcome.out);
    outcome_clear(&outcome);
    return json;
}
