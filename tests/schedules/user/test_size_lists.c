#include "schedules/user/size_lists.h"
#include "tests/support/testing.h"

static void lists_give_every_combination(void **state) {
    (void)state;
    static const struct {
        const char *lists[4], *sets;
    } CASES[] = {{{NULL}, ";"},
                 {{"N=4"}, "N=4;"},
                 {{"N = 4, 8,4"}, "N=4;N=8;"},
                 {{"N=max(1,2),min(3,(4))"}, "N=max(1,2);N=min(3,(4));"},
                 {{"N=1,2", "M=3,4", "N=1,2"}, "N=1 M=3;N=1 M=4;N=2 M=3;N=2 M=4;"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GPtrArray) sets = size_lists_expand(CASES[i].lists, NULL);
        g_autoptr(GString) all = g_string_new(NULL);
        for (guint k = 0; k < sets->len; k++) {
            g_autofree char *set = g_strjoinv(" ", sets->pdata[k]);
            g_string_append_printf(all, "%s;", set);
        }
        assert_string_equal(all->str, CASES[i].sets);
    }
}

static void bad_lists_are_refused(void **state) {
    (void)state;
    static const struct {
        const char *lists[4], *cause;
    } CASES[] = {{{"N"}, "NAME=VALUE"},
                 {{"N="}, "NAME=VALUE"},
                 {{"N=1,,2"}, "'N=1,,2'"},
                 {{"N=1,"}, "'N=1,'"},
                 {{"A=1,2,3,4", "B=1,2,3,4", "C=1,2,3,4,5"}, "more than 64"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(size_lists_expand(CASES[i].lists, &error));
        assert_contains(error->message, CASES[i].cause);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(lists_give_every_combination),
                                       cmocka_unit_test(bad_lists_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
