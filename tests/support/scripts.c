#include "tests/support/scripts.h"

#include <glib/gstdio.h>

void write_job(const Scratch *folder, const char *lines) {
    g_autoptr(GString) text = g_string_new("#!/bin/sh\n@command job\n");
    g_string_append(text, lines);
    g_string_replace(text, "\n@", "\n#pragma hone ", 0);
    g_autofree char *path = scratch_write(folder, "job.sh", text->str);
    assert_int_equal(g_chmod(path, 0755), 0);
}

const json_t *trial_with(const json_t *trials, const char *knob, const char *value) {
    const json_t *found = NULL;
    for (size_t i = 0; i < json_array_size(trials); i++) {
        const json_t *trial = json_array_get(trials, i);
        const json_t *own = json_object_get(json_object_get(trial, "knobs"), knob);
        g_autofree char *text = json_is_string(own) ? g_strdup(json_string_value(own))
                                                    : json_dumps(own, JSON_ENCODE_ANY);
        found = g_strcmp0(text, value) == 0 ? trial : found;
    }
    assert_non_null(found);
    return found;
}

double metric_of(const json_t *row, const char *name) {
    return row_number(json_object_get(row, "metrics"), name);
}

void assert_fails_with(Outcome outcome, const char *words) {
    assert_contains(outcome.err, words);
    assert_int_not_equal(outcome.status, 0);
    outcome_clear(&outcome);
}
