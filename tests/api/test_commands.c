/* The table of commands, against the calls that it describes. */
#include "hone.h"
#include "tests/support/commands.h"

static json_t *options_of(const char *name) {
    hone *h = hone_new();
    g_autofree char *text = NULL;
    assert_int_equal(hone_commands(h, (hone_option[]){{"name", name}, {0}}, &text), HONE_OK);
    hone_free(h);
    g_autoptr(json_t) commands = json_loads(text, 0, NULL);
    assert_int_equal(json_array_size(commands), 1);
    return json_incref(json_object_get(json_array_get(commands, 0), "options"));
}

static const char *text_at(const json_t *object, const char *field) {
    return json_string_value(json_object_get(object, field));
}

static void a_call_takes_the_options_that_are_listed(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *name;
        hone_status (*call)(hone *, const hone_option *, char **);
    } CALLS[] = {{"tune", hone_tune},           {"tasks", hone_tasks},
                 {"compile", hone_compile},     {"run", hone_run},
                 {"bench", hone_bench},         {"best", hone_best},
                 {"trials", hone_trials},       {"jobs", hone_jobs},
                 {"explain", hone_explain},     {"diff", hone_diff},
                 {"report", hone_report},       {"export", hone_export},
                 {"import", hone_import},       {"prune", hone_prune},
                 {"replay", hone_replay},       {"target", hone_target},
                 {"worker", hone_worker},       {"pool_status", hone_pool_status},
                 {"pool_init", hone_pool_init}, {"check", hone_check},
                 {"plans", hone_plans},         {"compile_cached", hone_compile_cached}};
    hone *h = hone_new();
    for (size_t i = 0; i < G_N_ELEMENTS(CALLS); i++) {
        g_autoptr(json_t) options = options_of(CALLS[i].name);
        g_autoptr(GString) expected = g_string_new("unknown option 'colour'; this call takes:");
        for (size_t j = 0; j < json_array_size(options); j++)
            if (!json_is_true(json_object_get(json_array_get(options, j), "command_only")))
                g_string_append_printf(expected, " %s",
                                       text_at(json_array_get(options, j), "name"));
        assert_int_equal(CALLS[i].call(h, (hone_option[]){{"colour", "red"}, {0}}, NULL),
                         HONE_USAGE);
        assert_string_equal(hone_error(h), expected->str);
    }
    hone_free(h);
}

/* The words are listed in the table, but mean something only where they are used. */
static void every_listed_word_is_understood(G_GNUC_UNUSED void **state) {
    static const char *const COMMANDS[][2] = {{"best", "--json"},
                                              {"trials", "--json"},
                                              {"jobs", "--json"},
                                              {"plans", "--json"},
                                              {"replay", "t.csv"}};
    g_autoptr(Scratch) folder = scratch_new();
    g_free(scratch_write(folder, "t.csv", "a,time\n1,2\n2,1\n"));
    assert_succeeds(run_hone(folder, "tune", "softmax m=4 n=8", "--trials", "1"));
    int tried = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++) {
        g_autoptr(json_t) options = options_of(COMMANDS[i][0]);
        for (size_t j = 0; j < json_array_size(options); j++) {
            const json_t *option = json_array_get(options, j);
            if (json_is_true(json_object_get(option, "command_only")))
                continue;
            const json_t *words = json_object_get(option, "words");
            for (size_t k = 0; k < json_array_size(words); k++, tried++) {
                g_autofree char *word =
                    g_strconcat("--", text_at(option, "name"), "=",
                                json_string_value(json_array_get(words, k)), NULL);
                assert_succeeds(run_hone(folder, COMMANDS[i][0], COMMANDS[i][1], word));
            }
        }
    }
    assert_true(tried > 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_takes_the_options_that_are_listed),
        cmocka_unit_test(every_listed_word_is_understood),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
