#include "measure/measurement.h"
#include "measure/runner/hone_race.h"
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

/* Leaves the core for 2 ms or more, and claims the time that the contestant's data holds. */
static double lose_the_core(Race *race, int contestant, G_GNUC_UNUSED int calls) {
    g_usleep(2000);
    return *(const double *)race->data[contestant];
}

static Measurement disturbed_race(double anchor, double candidate) {
    Measurement result = {0};
    run_race(&(Race){.time_calls = lose_the_core,
                     .count = 2,
                     .plan = {2, 2, 0, 1.05},
                     .watch_core = true,
                     .data = (const void *[]){&anchor, &candidate},
                     .seconds = result.seconds},
             &result);
    return result;
}

static void a_lost_core_matters_only_if_it_may_explain_the_loss(G_GNUC_UNUSED void **state) {
    Measurement hopeless = disturbed_race(1, 1000);
    assert_int_equal(hopeless.disturbed, 0);
    assert_int_equal(hopeless.rounds, 1);
    assert_true(disturbed_race(1, 1.051).disturbed > 0);
    assert_true(disturbed_race(1, 0.5).disturbed > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everyone_warms_up_and_takes_three_turns),
        cmocka_unit_test(any_number_may_take_turns),
        cmocka_unit_test(a_failure_ends_the_timing),
        cmocka_unit_test(an_interruption_ends_the_timing),
        cmocka_unit_test(a_lost_core_matters_only_if_it_may_explain_the_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
