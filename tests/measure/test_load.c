/* The verdicts are tested on made-up marks, since the machine that runs this may be in any state.
 */
#include "measure/load.h"
#include "measure/measurement.h"
#include "tests/support/testing.h"

#include <math.h>
#include <unistd.h>

typedef struct {
    LoadMark after; /* one second after all was 0 */
    bool busy;
} Case;

static void a_process_is_busy_if_others_made_it_wait(G_GNUC_UNUSED void **state) {
    static const Case CASES[] = {
        {{1, .own = 1, .waited = 0.01, .cpus = 1}, false},
        {{1, .own = 0.5, .waited = 0.5, .cpus = 1}, true},
        {{1, .own = 7.5, .waited = 0.5, .cpus = 8}, true},    /* one thread of eight */
        {{1, .own = 0.01, .waited = 0.01, .cpus = 1}, false}, /* asleep */
        {{1, .own = 2, .waited = 6, .cpus = 2}, false},       /* more threads than cores */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_int_equal(load_process_was_busy(&(LoadMark){0}, &CASES[i].after), CASES[i].busy);
}

static void children_are_busy_if_all_signs_agree(G_GNUC_UNUSED void **state) {
    static const Case CASES[] = {
        {{1, .own = 0.6, .preemptions = 150, .cpus = 2}, true},
        {{1, .own = 0.6, .preemptions = 2, .idle = 1, .stolen = 0.4, .cpus = 2}, true},
        {{1, .own = 1, .preemptions = 5, .cpus = 2}, false},    /* a rival on the other core */
        {{1, .own = 0.01, .preemptions = 1, .cpus = 2}, false}, /* asleep */
        {{1, .own = 2, .preemptions = 900, .cpus = 2}, false},  /* make -j8 */
        {{1, .own = 2, .preemptions = 900, .idle = 30, .cpus = 64}, false}, /* room for all */
        {{1, .own = 0.6, .preemptions = 150}, false},                       /* no /proc */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_int_equal(load_children_were_busy(&(LoadMark){0}, &CASES[i].after), CASES[i].busy);
}

static void marks_count_the_work_of_children_and_of_a_process(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    LoadMark before = load_of_children();
    g_auto(Outcome) outcome =
        run_program(folder, "sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done");
    assert_int_equal(outcome.status, 0);
    LoadMark after = load_of_children(), self = load_of_process(getpid(), 1);
    assert_true(after.cpus >= 1 && after.clock > before.clock && after.idle >= before.idle);
    assert_true(after.own - before.own > 1e-3);
    assert_true(self.own > 0 && self.own < after.own);
}

static void noise_is_that_of_the_pairs_and_not_of_the_drift(G_GNUC_UNUSED void **state) {
    Measurement race = {.rounds = 9};
    for (int i = 0; i < race.rounds; i++) {
        race.seconds[0][i] = 1 + i;
        race.seconds[1][i] = (1 + i) * (i == 4 ? 50 : 0.5);
        race.seconds[2][i] = (1 + i) * exp(0.1 * (i % 3 - 1));
    }
    assert_true(measurement_noise(&race, 0) == 0 && measurement_noise(&race, 1) == 0);
    assert_float_equal(measurement_noise(&race, 2), 0.062, 0.001);
    race.rounds = 1;
    assert_true(isnan(measurement_noise(&race, 2)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_is_busy_if_others_made_it_wait),
        cmocka_unit_test(children_are_busy_if_all_signs_agree),
        cmocka_unit_test(marks_count_the_work_of_children_and_of_a_process),
        cmocka_unit_test(noise_is_that_of_the_pairs_and_not_of_the_drift),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
