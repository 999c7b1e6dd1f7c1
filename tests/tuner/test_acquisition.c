#include "tests/support/testing.h"
#include "tuner/search/acquisition.h"

#include <math.h>

enum { CANDIDATES = 3, TURN_OF_SWITCHES = 3, TURN_NEAR_BEST = 7 };

static const Config BEST = {{0, 0}};
/* The first differs from the best only in two switches, and only the last is one knob away. A
 * change of the first knob needs a build. */
static const Config CONFIGS[CANDIDATES] = {{{1, 0, 1}}, {{1, 2, 0}}, {{0, 2, 0}}};

/* The definition, integrated by the midpoint rule. */
static double mean_excess_over_one(double mean, double deviation) {
    enum { STEPS = 20000 };
    double step = 12 * deviation / STEPS;
    double sum = 0;
    for (int i = 0; i < STEPS; i++) {
        double excess = (i + 0.5) * step;
        double z = (1 + excess - mean) / deviation;
        sum += excess * exp(-z * z / 2) / (deviation * sqrt(2 * M_PI)) * step;
    }
    return sum;
}

static void expected_improvement_is_its_integral(G_GNUC_UNUSED void **state) {
    static const double MEAN_DEVIATION_TOLERANCE[][3] = {
        {1, 0.1, 1e-4},   {1.3, 0.1, 1e-4}, {0.6, 0.5, 1e-4},
        {0.5, 0.1, 1e-4}, {0.3, 0.1, 0.1},  {0, 0.04, 0.01}, /* these two are far in the tail */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(MEAN_DEVIATION_TOLERANCE); i++) {
        const double *row = MEAN_DEVIATION_TOLERANCE[i];
        assert_float_equal(log_expected_improvement(row[0], row[1]),
                           log(mean_excess_over_one(row[0], row[1])), row[2]);
    }
}

typedef struct {
    float means[CANDIDATES], variances[CANDIDATES], risks[CANDIDATES];
} Beliefs;

static Pick pick_with_reason(Beliefs beliefs, int new_builds, size_t turn) {
    static const int64_t VALUES[] = {1, 2, 3};
    g_autoptr(Space) space = space_new();
    space_add_knob(space, "A", VALUES, 2, true);
    space_add_knob(space, "B", VALUES, 3, false);
    space_add_word_knob(space, "C", (const char *[]){"x", "y", "z"}, 3, false);
    g_autoptr(Search) search = search_new(NULL, space, 1, NULL);
    search_tell(search, &BEST, 1);
    g_auto(Candidates) candidates = {g_array_new(FALSE, FALSE, sizeof(Config)),
                                     g_array_new(FALSE, FALSE, sizeof(Belief))};
    g_array_append_vals(candidates.configs, CONFIGS, CANDIDATES);
    for (int i = 0; i < CANDIDATES; i++) {
        Belief belief = {beliefs.means[i], beliefs.variances[i], beliefs.risks[i]};
        g_array_append_val(candidates.beliefs, belief);
    }
    ProposalBatch batch = {.wanted = 1, .new_builds = new_builds};
    return acquisition_pick(search, &batch, &candidates, &BEST, turn);
}

static int pick(Beliefs beliefs, int new_builds, size_t turn) {
    return pick_with_reason(beliefs, new_builds, turn).place;
}

static const Beliefs SECOND_IS_FASTEST = {{0.7F, 0.9F, 0.5F}, {0.01F, 0.01F, 0.01F}, {0}};

static void it_seeks_speed_and_doubt_and_shuns_risk(G_GNUC_UNUSED void **state) {
    assert_int_equal(pick(SECOND_IS_FASTEST, 1, 0), 1);
    assert_int_equal(pick((Beliefs){{0.9F, 0.7F, 0.5F}, {1e-4F, 0.04F, 1e-4F}, {0}}, 1, 0), 1);
    Beliefs risky = SECOND_IS_FASTEST;
    risky.risks[1] = 0.95F;
    assert_int_equal(pick(risky, 1, 2), 0);
}

static void it_keeps_to_the_builds_that_the_batch_affords(G_GNUC_UNUSED void **state) {
    assert_int_equal(pick(SECOND_IS_FASTEST, 0, 0), 2);
}

static void some_turns_keep_near_the_best_and_say_so(G_GNUC_UNUSED void **state) {
    static const char *const REASONS[CANDIDATES] = {"switches", "model", "neighbour"};
    for (size_t turn = 0; turn < 16; turn++) {
        Pick picked = pick_with_reason(SECOND_IS_FASTEST, 1, turn);
        int place = turn % 8 == TURN_OF_SWITCHES ? 0 : turn % 8 == TURN_NEAR_BEST ? 2 : 1;
        assert_int_equal(picked.place, place);
        assert_string_equal(picked.chosen_by, REASONS[place]);
    }
    /* With nothing in reach that the batch affords, the pick is an ordinary one. */
    assert_string_equal(pick_with_reason(SECOND_IS_FASTEST, 0, TURN_OF_SWITCHES).chosen_by,
                        "model");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expected_improvement_is_its_integral),
        cmocka_unit_test(it_seeks_speed_and_doubt_and_shuns_risk),
        cmocka_unit_test(it_keeps_to_the_builds_that_the_batch_affords),
        cmocka_unit_test(some_turns_keep_near_the_best_and_say_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
