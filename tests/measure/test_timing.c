#include "measure/timing.h"
#include "tests/support/testing.h"

typedef struct {
    char letter;
    GString *turns; /* a letter for each change of contestant */
    int64_t calls, failing_call;
} Counter;

static bool count(void *context, GError **error) {
    Counter *counter = context;
    if (!counter->turns->len || counter->turns->str[counter->turns->len - 1] != counter->letter)
        g_string_append_c(counter->turns, counter->letter);
    if (++counter->calls != counter->failing_call)
        return true;
    g_set_error(error, HONE_ERROR, HONE_FAILED, "worn out");
    return false;
}

static void everyone_warms_up_and_takes_three_turns(G_GNUC_UNUSED void **state) {
    g_autoptr(GString) turns = g_string_new(NULL);
    Counter a = {.letter = 'a', .turns = turns}, b = {.letter = 'b', .turns = turns};
    Contestant both[] = {{.run = count, .context = &a}, {.run = count, .context = &b}};
    assert_true(time_in_turn(both, 2, 0, NULL, NULL));
    assert_string_equal(turns->str, "ababab"); /* ab, then ab, ba and ab */
    const Timing *timing = &both[1].timing;
    assert_in_range(timing->runs, 3, b.calls - 1);
    assert_true(0 < timing->low && timing->low <= timing->median && timing->median <= timing->high);
}

/* More than a runner races, as when every variant of every peer is benchmarked. */
static void any_number_may_take_turns(G_GNUC_UNUSED void **state) {
    enum { COUNT = 20 };
    g_autoptr(GString) turns = g_string_new(NULL);
    Counter counters[COUNT];
    Contestant all[COUNT];
    for (int i = 0; i < COUNT; i++) {
        counters[i] = (Counter){.letter = (char)('a' + i), .turns = turns};
        all[i] = (Contestant){.run = count, .context = &counters[i]};
    }
    assert_true(time_in_turn(all, COUNT, 0, NULL, NULL));
    for (int i = 0; i < COUNT; i++)
        assert_true(all[i].timing.runs >= 3 && all[i].timing.median > 0);
}

static void a_failure_ends_the_timing(G_GNUC_UNUSED void **state) {
    g_autoptr(GString) turns = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    Counter a = {.letter = 'a', .turns = turns, .failing_call = 3};
    assert_false(time_in_turn(&(Contestant){.run = count, .context = &a}, 1, 1e6, NULL, &error));
    assert_string_equal(error->message, "worn out");
    assert_int_equal(a.calls, 3);
}

static void an_interruption_ends_the_timing(G_GNUC_UNUSED void **state) {
    g_autoptr(GError) error = NULL;
    Observer observer = {.interrupted = true};
    assert_false(time_in_turn(&(Contestant){.run = count}, 1, 1e6, &observer, &error));
    assert_int_equal(error->code, HONE_INTERRUPTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everyone_warms_up_and_takes_three_turns),
        cmocka_unit_test(any_number_may_take_turns),
        cmocka_unit_test(a_failure_ends_the_timing),
        cmocka_unit_test(an_interruption_ends_the_timing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
