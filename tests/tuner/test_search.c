#include "tests/support/testing.h"
#include "tuner/search/search.h"

#include <math.h>

static const char *const STRATEGIES[] = {"xgboost", "gp", "random", "grid", "genetic", "descent"};

/* Knobs with the values 1 to `count`, of which the first `rebuilding` need a build. */
static Space *make_space(int knobs, int count, int rebuilding) {
    Space *space = space_new();
    g_autofree int64_t *values = g_new(int64_t, count);
    for (int i = 0; i < count; i++)
        values[i] = i + 1;
    for (int i = 0; i < knobs; i++)
        space_add_knob(space, (char[]){(char)('A' + i), 0}, values, count, i < rebuilding);
    return space;
}

static bool sum_is_even(const Space *space, const Config *config) {
    (void)space;
    return (config->choice[0] + config->choice[1] + config->choice[2]) % 2 == 0;
}

static bool one_in_a_thousand(const Space *space, const Config *config) {
    (void)space;
    return config->choice[0] == config->choice[1] && config->choice[2] == config->choice[3] &&
           (config->choice[4] + config->choice[5]) % 10 == 0;
}

/* Costs 1 at its lowest point, which lies off the centre along every knob. */
static double bowl(const Space *space, const Config *config) {
    double cost = 1;
    for (int i = 0; i < space->knob_count; i++) {
        double offset = (config->choice[i] - (1 + 2 * i) % space->knobs[i].count) /
                        (double)space->knobs[i].count;
        cost *= 1 + 3 * offset * offset / (1 + i % 3);
    }
    return cost;
}

static double bowl_with_cliff(const Space *space, const Config *config) {
    return config->choice[0] >= space->knobs[0].count / 2 ? INFINITY : bowl(space, config);
}

typedef double Cost(const Space *space, const Config *config);

typedef struct {
    int trials, failures, builds;
    double best;
} Tally;

/* Tunes with 5% of noise, and checks every promise of search_ask on the way. */
static Tally tune(Search *search, const Space *space, Cost *cost, int trials, int new_builds) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(config_hash, config_equal, g_free, NULL);
    g_autoptr(GHashTable) builds = g_hash_table_new_full(config_hash, config_equal, g_free, NULL);
    g_autoptr(GRand) noise = g_rand_new_with_seed(7);
    Tally tally = {.best = INFINITY};
    Proposal proposals[8];
    for (int count;
         tally.trials < trials && (count = search_ask(search, 8, new_builds, proposals, NULL));) {
        assert_in_range(count, 1, 8);
        for (int i = 0; i < count; i++) {
            const Config *config = &proposals[i].config;
            Config build = config_build(space, config);
            assert_true(space_valid(space, config));
            assert_true(g_hash_table_add(seen, g_memdup2(config, sizeof *config)));
            g_hash_table_add(builds, g_memdup2(&build, sizeof build));
            double exact = cost(space, config);
            search_tell(search, config, exact * g_rand_double_range(noise, 0.95, 1.05));
            tally.failures += !isfinite(exact);
            tally.best = MIN(tally.best, exact);
        }
        assert_in_range((int)g_hash_table_size(builds) - tally.builds, 0, MAX(new_builds, 1));
        tally.builds = (int)g_hash_table_size(builds);
        tally.trials += count;
    }
    return tally;
}

static Tally tune_anew(const char *strategy, const Space *space, Cost *cost, int trials,
                       int new_builds) {
    g_autoptr(Search) search = search_new(strategy, space, 1, NULL);
    return tune(search, space, cost, trials, new_builds);
}

static void every_strategy_visits_each_valid_point_once(G_GNUC_UNUSED void **state) {
    for (size_t i = 0; i < G_N_ELEMENTS(STRATEGIES); i++) {
        for (int rebuilding = 0; rebuilding <= 3; rebuilding++) {
            g_autoptr(Space) space = make_space(3, 4, rebuilding);
            space->valid = sum_is_even;
            assert_int_equal(
                tune_anew(STRATEGIES[i], space, bowl_with_cliff, 99, rebuilding % 3).trials, 32);
        }
        g_autoptr(Space) point = space_new();
        assert_int_equal(tune_anew(STRATEGIES[i], point, bowl, 99, 0).trials, 1);
    }
}

static void builds_are_kept_to_while_they_offer_anything(G_GNUC_UNUSED void **state) {
    g_autoptr(Space) space = make_space(6, 8, 2);
    for (size_t i = 0; i < G_N_ELEMENTS(STRATEGIES); i++)
        assert_int_equal(tune_anew(STRATEGIES[i], space, bowl, 40, 0).builds, 1);
}

static void a_vast_sparse_space_fills_every_batch(G_GNUC_UNUSED void **state) {
    g_autoptr(Space) space = make_space(12, 10, 12);
    space->valid = one_in_a_thousand;
    for (size_t i = 0; i < G_N_ELEMENTS(STRATEGIES); i++)
        assert_int_equal(tune_anew(STRATEGIES[i], space, bowl, 32, 8).trials, 32);
}

static void guided_searches_beat_random_on_a_million_noisy_points(G_GNUC_UNUSED void **state) {
    g_autoptr(Space) space = make_space(6, 10, 2);
    double random = tune_anew("random", space, bowl, 160, 1).best;
    double guided = tune_anew("xgboost", space, bowl, 160, 1).best;
    assert_true(guided < 1.08 && guided < random);
    assert_true(tune_anew("genetic", space, bowl, 160, 1).best < random);
    assert_true(tune_anew("descent", space, bowl, 160, 1).best < random);
}

static void the_model_learns_to_avoid_failures(G_GNUC_UNUSED void **state) {
    g_autoptr(Space) space = make_space(5, 10, 5);
    assert_in_range(tune_anew("xgboost", space, bowl_with_cliff, 96, 8).failures, 1, 96 / 5);
}

static void positions(const Space *space, const Config *config, float *features) {
    for (int i = 0; i < space->knob_count; i++)
        features[i] = config->choice[i];
    features[space->knob_count] = INFINITY;
}

static double tune_with_priors(const Space *space, bool truthful, int trials) {
    g_autoptr(Search) search = search_new(NULL, space, 1, NULL);
    g_autoptr(Search) sampler = search_new("random", space, 2, NULL);
    Proposal proposal;
    for (int i = 0; i < 2000 && search_ask(sampler, 1, 1, &proposal, NULL) == 1; i++) {
        float features[MAX_FEATURES];
        positions(space, &proposal.config, features);
        double cost = bowl(space, &proposal.config);
        search_add_prior(search, features, truthful ? cost : MAX(1, 12 / cost), 0.5);
    }
    return tune(search, space, bowl, trials, 8).best;
}

static void priors_give_a_head_start_and_false_ones_are_outgrown(G_GNUC_UNUSED void **state) {
    g_autoptr(Space) space = make_space(6, 10, 6);
    space->feature_count = 7;
    space->features = positions;
    assert_true(tune_with_priors(space, true, 8) < tune_anew(NULL, space, bowl, 24, 8).best);
    assert_true(tune_with_priors(space, false, 120) < 1.1);
}

/* From 0 to 1, with no pattern over the knobs, so that only a model of features can predict it. */
static double scatter(const Config *config) {
    guint32 key[MAX_KNOBS];
    for (int i = 0; i < MAX_KNOBS; i++)
        key[i] = config->choice[i];
    g_autoptr(GRand) random = g_rand_new_with_seed_array(key, MAX_KNOBS);
    return g_rand_double(random);
}

static void scatter_feature(G_GNUC_UNUSED const Space *space, const Config *config,
                            float *features) {
    features[0] = (float)scatter(config);
}

static double scattered_cost(const Config *config) {
    return 1 + 3 * scatter(config);
}

static Space *make_scattered_space(void) {
    Space *space = make_space(4, 10, 4);
    space->feature_count = 1;
    space->features = scatter_feature;
    return space;
}

/* The means over a batch. A blind search has a cost of 2.5, give or take 0.2. */
typedef struct {
    double cost, misprediction;
} Means;

static Means ask_in_scattered_space(Search *search) {
    enum { BATCH = 16 };
    Proposal proposals[BATCH];
    assert_int_equal(search_ask(search, BATCH, BATCH, proposals, NULL), BATCH);
    Means means = {0};
    for (int i = 0; i < BATCH; i++) {
        double cost = scattered_cost(&proposals[i].config);
        search_tell(search, &proposals[i].config, cost);
        means.cost += cost / BATCH;
        means.misprediction += fabs(proposals[i].predicted / cost - 1) / BATCH;
    }
    return means;
}

static void the_trees_find_what_only_the_features_show(G_GNUC_UNUSED void **state) {
    g_autoptr(Space) space = make_scattered_space();
    Means third = {0};
    for (int seed = 0; seed < 4; seed++) {
        g_autoptr(Search) search = search_new(NULL, space, seed, NULL);
        ask_in_scattered_space(search);
        ask_in_scattered_space(search);
        Means means = ask_in_scattered_space(search);
        third.cost += means.cost / 4;
        third.misprediction += means.misprediction / 4;
    }
    assert_true(third.cost < 1.8);
    assert_true(third.misprediction < 0.25);
}

static void proposals_say_what_chose_them_and_what_it_expected(G_GNUC_UNUSED void **state) {
    g_autoptr(Space) space = make_space(4, 10, 4);
    g_autoptr(Search) search = search_new("gp", space, 1, NULL);
    double error = 0;
    for (int batch = 0; batch < 16; batch++) {
        Proposal proposals[4];
        assert_int_equal(search_ask(search, 4, 4, proposals, NULL), 4);
        assert_string_equal(proposals[0].chosen_by, batch == 0 ? "random" : "model");
        assert_int_equal(!isnan(proposals[0].predicted), batch > 0);
        if (batch >= 8)
            error += fabs(proposals[0].predicted / bowl(space, &proposals[0].config) - 1) / 8;
        for (int i = 0; i < 4; i++)
            search_tell(search, &proposals[i].config, bowl(space, &proposals[i].config));
    }
    assert_true(error < 0.05);
}

static void priors_steer_the_very_first_batch(G_GNUC_UNUSED void **state) {
    g_autoptr(Space) space = make_scattered_space();
    g_autoptr(Search) search = search_new(NULL, space, 1, NULL);
    for (int i = 0; i < 100; i++)
        search_add_prior(search, (float[]){(float)i / 100}, 1 + 0.03 * i, 1);
    assert_true(ask_in_scattered_space(search).cost < 1.3);
}

/* With nothing to choose between the untried points, doubt alone decides. */
static void a_batch_spreads_out(G_GNUC_UNUSED void **state) {
    g_autoptr(Space) space = make_space(1, 60, 1);
    g_autoptr(Search) search = search_new(NULL, space, 1, NULL);
    for (int i = 0; i < 9; i++)
        search_tell(search, &(Config){{i}}, 1);
    Proposal proposals[4];
    assert_int_equal(search_ask(search, 4, 4, proposals, NULL), 4);
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < i; j++)
            assert_true(abs(proposals[i].config.choice[0] - proposals[j].config.choice[0]) > 3);
}

static void suggestions_come_first_and_known_points_never(G_GNUC_UNUSED void **state) {
    g_autoptr(Space) space = make_space(3, 4, 1);
    g_autoptr(Search) search = search_new(NULL, space, 1, NULL);
    Config known = {{1, 1, 1}};
    Config dear = {{2, 0, 0}};
    Config cheap = {{1, 3, 2}};
    search_tell(search, &known, 1);
    search_suggest(search, &known);
    search_suggest(search, &dear);
    search_suggest(search, &cheap);
    Proposal proposal;
    assert_int_equal(search_ask(search, 1, 0, &proposal, NULL), 1);
    assert_true(config_equal(&proposal.config, &cheap));
    assert_string_equal(proposal.chosen_by, "suggested");
    assert_int_equal(search_ask(search, 1, 1, &proposal, NULL), 1);
    assert_true(config_equal(&proposal.config, &dear));
}

static void an_unknown_strategy_lists_the_known(G_GNUC_UNUSED void **state) {
    g_autoptr(GError) error = NULL;
    assert_null(search_new("annealing", NULL, 0, &error));
    assert_contains(error->message, "xgboost, gp, random, grid, genetic, descent");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_strategy_visits_each_valid_point_once),
        cmocka_unit_test(builds_are_kept_to_while_they_offer_anything),
        cmocka_unit_test(a_vast_sparse_space_fills_every_batch),
        cmocka_unit_test(guided_searches_beat_random_on_a_million_noisy_points),
        cmocka_unit_test(the_model_learns_to_avoid_failures),
        cmocka_unit_test(priors_give_a_head_start_and_false_ones_are_outgrown),
        cmocka_unit_test(the_trees_find_what_only_the_features_show),
        cmocka_unit_test(proposals_say_what_chose_them_and_what_it_expected),
        cmocka_unit_test(priors_steer_the_very_first_batch),
        cmocka_unit_test(a_batch_spreads_out),
        cmocka_unit_test(suggestions_come_first_and_known_points_never),
        cmocka_unit_test(an_unknown_strategy_lists_the_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
