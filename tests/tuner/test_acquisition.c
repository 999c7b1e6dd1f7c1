#include "tests/support/testing.h"
#include "tuner/search/acquisition.h"

#include <math.h>

enum { CANDIDATES = 3, TURN_NEAR_BEST = 7 };

static const Config BEST = {{0, 0}};
/* Only the last is one knob away from the best. A change of the first knob needs a build. */
static const Config CONFIGS[CANDIDATES] = {{{1, 1}}, {{2, 2}}, {{0, 2}}};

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

static int pick(Beliefs beliefs, int new_builds, size_t turn) {
    static const int64_t VALUES[] = {1, 2, 3};
    g_autoptr(Space) space = space_new();
    space_add_knob(space, "A", VALUES, 3, true);
    space_add_knob(space, "B", VALUES, 3, false);
    g_autoptr(Search) search = search_new(NULL, space, 1, NULL);
    search_tell(search, &BEST, 1);
    g_auto(Candidates) candidates = {.configs = g_array_new(FALSE, FALSE, sizeof(Config))};
    g_array_append_vals(candidates.configs, CONFIGS, CANDIDATES);
    Forecast forecast = {beliefs.means, beliefs.variances, beliefs.risks, NULL, 1};
    ProposalBatch batch = {.wanted = 1, .new_builds = new_builds};
    return acquisition_pick(search, &batch, &candidates, &forecast, &BEST, turn).place;
}

static const Beliefs SECOND_IS_FASTEST = {{0.7F, 0.9F, 0.5F}, {0.01F, 0.01F, 0.01F}, {0}};

static void it_seeks_speed_and_doubt_and_shuns_risk(G_GNUC_UNUSED void **state) {
    assert_int_equal(pick(SECOND_IS_FASTEST, 1, 0), 1);
    assert_int_equal(pick((Beliefs){{0.9F, 0.7F, 0.5F}, {1e-4F, 0.04F, 1e-4F}, {0}}, 1, 0), 1);
    Beliefs risky = SECOND_IS_FASTEST;
    risky.risks[1] = 0.8F;
    assert_int_equal(pick(risky, 1, 0), 0);
}

static void it_keeps_to_the_builds_that_the_batch_affords(G_GNUC_UNUSED void **state) {
    assert_int_equal(pick(SECOND_IS_FASTEST, 0, 0), 2);
}

static void every_eighth_pick_is_beside_the_best(G_GNUC_UNUSED void **state) {
    for (size_t turn = 0; turn < 16; turn++)
        assert_int_equal(pick(SECOND_IS_FASTEST, 1, turn), turn % 8 == TURN_NEAR_BEST ? 2 : 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expected_improvement_is_its_integral),
        cmocka_unit_test(it_seeks_speed_and_doubt_and_shuns_risk),
        cmocka_unit_test(it_keeps_to_the_builds_that_the_batch_affords),
        cmocka_unit_test(every_eighth_pick_is_beside_the_best),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
