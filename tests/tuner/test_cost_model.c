/* Each part of the model, on a problem that the other parts cannot solve for it. */
#include "tests/support/testing.h"
#include "tuner/model/cost_model.h"
#include "tuner/model/labels.h"

#include <math.h>

enum { SIDE = 10, POINTS = SIDE * SIDE };

/* Whether a point is fast: no pattern over the knobs, but the space's one feature. */
static bool is_fast(const Config *config) {
    g_autoptr(GRand) coin = g_rand_new_with_seed(config->choice[0] * SIDE + config->choice[1]);
    return g_rand_boolean(coin);
}

static void features(G_GNUC_UNUSED const Space *space, const Config *config, float *values) {
    values[0] = is_fast(config);
}

typedef struct {
    Space *space;
    Config points[POINTS];
    GPtrArray *told, *ranking;
    Evidence evidence;
    CostModel model;
    Belief beliefs[POINTS];
} Study;

static int set_up(void **state) {
    static const int64_t VALUES[SIDE] = {17, 19, 21, 23, 25, 27, 29, 31, 33, 35};
    Study *study = *state = g_new0(Study, 1);
    study->space = space_new();
    space_add_knob(study->space, "A", VALUES, SIDE, true);
    space_add_knob(study->space, "B", VALUES, SIDE, true);
    study->space->feature_count = 1;
    study->space->features = features;
    for (int i = 0; i < POINTS; i++)
        study->points[i] = (Config){{i / SIDE, i % SIDE}};
    study->told = g_ptr_array_new_with_free_func(g_free);
    study->ranking = g_ptr_array_new();
    study->evidence = (Evidence){study->space, g_rand_new_with_seed(1), study->told, study->ranking,
                                 g_sequence_new(g_free)};
    return 0;
}

static int tear_down(void **state) {
    Study *study = *state;
    cost_model_clear(&study->model);
    g_sequence_free(study->evidence.priors);
    g_rand_free(study->evidence.random);
    g_ptr_array_unref(study->ranking);
    g_ptr_array_unref(study->told);
    space_free(study->space);
    g_free(study);
    return 0;
}

static void tell(Study *study, int point, double cost) {
    Observation *trial = g_new(Observation, 1);
    *trial = (Observation){study->points[point], cost};
    g_ptr_array_add(study->told, trial);
    guint place = 0;
    while (place < study->ranking->len && ranked(study->ranking, place)->cost <= cost)
        place++;
    if (isfinite(cost))
        g_ptr_array_insert(study->ranking, (int)place, trial);
}

static void fit(Study *study) {
    assert_true(cost_model_update(&study->model, &study->evidence, NULL));
    assert_true(cost_model_forecast(&study->model, study->points, POINTS, study->beliefs, NULL));
}

/* The mean over the fast points less that over the slow, in the half that no test measures. */
static double lead_of_fast(const Study *study) {
    double sums[2] = {0};
    int counts[2] = {0};
    for (int i = POINTS / 2; i < POINTS; i++) {
        bool fast = is_fast(&study->points[i]);
        sums[fast] += study->beliefs[i].mean;
        counts[fast]++;
    }
    return sums[true] / counts[true] - sums[false] / counts[false];
}

static void tell_half(Study *study, double fast_cost, double slow_cost) {
    for (int i = 0; i < POINTS / 2; i++)
        tell(study, i, is_fast(&study->points[i]) ? fast_cost : slow_cost);
}

static void only_the_trees_learn_from_features(void **state) {
    Study *study = *state;
    tell_half(study, 3, 6);
    study->model.without_trees = true;
    fit(study);
    double by_process = lead_of_fast(study);
    assert_float_equal(by_process, 0, 0.05);
    cost_model_clear(&study->model);
    fit(study);
    assert_true(lead_of_fast(study) > by_process + 0.1);
}

static void add_priors(Study *study) {
    for (int i = 0; i < 200; i++)
        priors_add(study->evidence.priors, study->evidence.random, (float[]){(float)(i % 2)}, 1,
                   i % 2 ? 1 : 0.5, 1);
}

/* At half the speed, a merit is an eighth. */
static void priors_predict_before_any_trial(void **state) {
    Study *study = *state;
    add_priors(study);
    fit(study);
    assert_float_equal(lead_of_fast(study), 1 - 0.125, 0.02);
}

static void priors_that_trials_contradict_lose_their_say(void **state) {
    Study *study = *state;
    add_priors(study);
    tell_half(study, 6, 3);
    fit(study);
    assert_true(study->model.trust < 0.1);
    assert_true(lead_of_fast(study) < -0.1);
}

static void the_process_doubts_and_fears_by_distance(void **state) {
    Study *study = *state;
    for (int b = 0; b < SIDE; b += 2) {
        tell(study, b, 1 + b);
        tell(study, 3 * SIDE + b, INFINITY);
    }
    fit(study);
    const Belief *beliefs = study->beliefs;
    assert_true(beliefs[POINTS - 1].variance > 2 * beliefs[1].variance);
    assert_true(beliefs[1].variance > beliefs[0].variance);
    assert_true(beliefs[1].risk < 0.2 && beliefs[3 * SIDE + 1].risk > 0.8);
    assert_true(beliefs[0].mean > 0.8);
}

static void labels_fall_with_cost_and_turn_back_into_it(void **state) {
    static const double COSTS[] = {2, 2.001, 3, 3, 7, 500};
    Study *study = *state;
    const GPtrArray *ranking = study->ranking;
    assert_true(isnan(cost_of_label(ranking, 1)));
    for (guint i = 0; i < G_N_ELEMENTS(COSTS); i++)
        tell(study, (int)i, COSTS[i]);
    for (guint i = 0; i < G_N_ELEMENTS(COSTS); i++)
        assert_float_equal(cost_of_label(ranking, label_of_place(ranking, i)) / COSTS[i], 1, 1e-5);
    assert_float_equal(label_of_place(ranking, 0), 1, 1e-6);
    assert_true(label_of_place(ranking, 1) < 0.95);
    assert_true(label_of_place(ranking, 2) == label_of_place(ranking, 3));
    assert_true(label_of_place(ranking, ranking->len) < label_of_place(ranking, ranking->len - 1));
    assert_true(cost_of_label(ranking, 1.1F) < 2 && cost_of_label(ranking, -5) > 500);
}

int main(void) {
#define study_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        study_test(only_the_trees_learn_from_features),
        study_test(priors_predict_before_any_trial),
        study_test(priors_that_trials_contradict_lose_their_say),
        study_test(the_process_doubts_and_fears_by_distance),
        study_test(labels_fall_with_cost_and_turn_back_into_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
