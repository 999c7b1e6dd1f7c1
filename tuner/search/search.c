/* The books that every strategy shares: what was proposed, what it cost and which builds exist. */
#include "tuner/search/moves.h"

#include <math.h>

enum {
    DRAWS_PER_POINT = 50000, /* enough for a space of which a ten-thousandth is valid */
    DRAWS_IN_BUILDS = 2000,
    LAST_DRAWS = 500000,
    LONGEST_SWEEP = 1 << 23,
};

static const Strategy *const STRATEGIES[] = {&MODEL_GUIDED_STRATEGY, &PROCESS_GUIDED_STRATEGY,
                                             &RANDOM_STRATEGY,       &GRID_STRATEGY,
                                             &GENETIC_STRATEGY,      &DESCENT_STRATEGY};

static const Strategy *find_strategy(const char *name, GError **error) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(STRATEGIES); i++) {
        if (!name || g_ascii_strcasecmp(name, STRATEGIES[i]->name) == 0)
            return STRATEGIES[i];
        g_string_append_printf(names, "%s%s", i ? ", " : "", STRATEGIES[i]->name);
    }
    return fail_null(error, HONE_USAGE, "unknown search '%s'; the searches are: %s", name,
                     names->str);
}

Search *search_new(const char *strategy, const Space *space, uint64_t seed, GError **error) {
    const Strategy *found = find_strategy(strategy, error);
    if (!found)
        return NULL;
    Search *search = g_new(Search, 1);
    *search = (Search){
        .strategy = found,
        .state = g_malloc0(found->state_size),
        .space = space,
        .random = g_rand_new_with_seed_array((guint32[]){(guint32)seed, seed >> 32}, 2),
        .seen = g_hash_table_new_full(config_hash, config_equal, g_free, NULL),
        .told = g_ptr_array_new(),
        .built = g_hash_table_new(config_hash, config_equal),
        .builds = g_ptr_array_new_with_free_func(g_free),
        .suggested = g_array_new(FALSE, FALSE, sizeof(Config)),
        .priors = g_sequence_new(g_free),
    };
    return search;
}

void search_free(Search *search) {
    if (!search)
        return;
    if (search->strategy->clear)
        search->strategy->clear(search->state);
    g_free(search->state);
    g_rand_free(search->random);
    g_hash_table_unref(search->seen);
    g_ptr_array_unref(search->told);
    g_hash_table_unref(search->built);
    g_ptr_array_unref(search->builds);
    g_array_unref(search->suggested);
    g_sequence_free(search->priors);
    g_free(search);
}

const char *search_strategy_name(const Search *search) {
    return search->strategy->name;
}

bool search_is_fresh(const Search *search, const Config *config) {
    return space_valid(search->space, config) && !g_hash_table_contains(search->seen, config);
}

static bool needs_build(const Search *search, const Config *config) {
    Config build = config_build(search->space, config);
    return !g_hash_table_contains(search->built, &build);
}

static Observation *observe(Search *search, const Config *config) {
    Observation *observation = g_hash_table_lookup(search->seen, config);
    if (observation)
        return observation;
    observation = g_new(Observation, 1);
    *observation = (Observation){*config, NAN};
    g_hash_table_add(search->seen, observation);
    if (needs_build(search, config)) {
        Config *build = g_new(Config, 1);
        *build = config_build(search->space, config);
        g_ptr_array_add(search->builds, build);
        g_hash_table_add(search->built, build);
    }
    return observation;
}

bool batch_can_take(const Search *search, const ProposalBatch *batch, const Config *config) {
    return search_is_fresh(search, config) &&
           (batch->new_builds > 0 || !needs_build(search, config));
}

bool batch_offer(Search *search, ProposalBatch *batch, const Config *config,
                 const char *chosen_by) {
    if (batch_full(batch) || !batch_can_take(search, batch, config))
        return false;
    batch->new_builds -= needs_build(search, config);
    observe(search, config);
    batch->proposals[batch->count++] = (Proposal){*config, NAN, chosen_by};
    return true;
}

static bool offer_within_builds(Search *search, ProposalBatch *batch) {
    if (search->builds->len == 0 || !space_has_run_time_knobs(search->space))
        return false;
    for (int draw = 0; draw < DRAWS_IN_BUILDS; draw++) {
        Config config = move_into_any_build(search, move_anywhere(search));
        if (batch_offer(search, batch, &config, "random"))
            return true;
    }
    return false;
}

static bool offer_anywhere(Search *search, ProposalBatch *batch, uint64_t most_draws) {
    uint64_t draws = MIN(position_count(search), most_draws);
    for (uint64_t draw = 0; draw < draws; draw++) {
        Config config = move_anywhere(search);
        if (batch_offer(search, batch, &config, "random"))
            return true;
    }
    return false;
}

void batch_fill_randomly(Search *search, ProposalBatch *batch, int count) {
    bool found = true;
    while (found && batch->count < MIN(count, batch->wanted))
        found = batch->new_builds > 0 ? offer_anywhere(search, batch, DRAWS_PER_POINT)
                                      : offer_within_builds(search, batch);
}

/* Reaches the points that drawing misses. In a space small enough, this proves exhaustion. */
static void sweep(Search *search, ProposalBatch *batch) {
    uint64_t end = position_count(search);
    if (end > LONGEST_SWEEP && !search->points)
        return;
    for (; search->swept < end && !batch_full(batch); search->swept++) {
        Config config = position_config(search, search->swept);
        if (search_is_fresh(search, &config) && !batch_offer(search, batch, &config, "grid"))
            return;
    }
}

/* In a vast space with hardly a valid point, the rest are likeliest beside those known. */
static void walk_from_known(Search *search, ProposalBatch *batch) {
    for (int draw = 0; draw < DRAWS_PER_POINT && !batch_full(batch); draw++) {
        const Config *from = &search->space->start;
        if (draw > 0 && search->told->len > 0)
            from = search->told->pdata[random_below(search, search->told->len)];
        Config config = draw == 0 ? *from : move_nearby(search, from, true);
        batch_offer(search, batch, &config, "neighbour");
    }
}

/* Suggestions that the batch cannot afford wait for the next. */
static void offer_suggestions(Search *search, ProposalBatch *batch) {
    for (guint i = 0; i < search->suggested->len;) {
        const Config *config = &g_array_index(search->suggested, Config, i);
        batch_offer(search, batch, config, "suggested");
        if (search_is_fresh(search, config))
            i++;
        else
            g_array_remove_index(search->suggested, i);
    }
}

static bool fill(Search *search, ProposalBatch *batch, GError **error) {
    offer_suggestions(search, batch);
    if (!batch_full(batch) && !search->strategy->propose(search, batch, error))
        return false;
    batch_fill_randomly(search, batch, batch->wanted);
    if (batch->new_builds > 0)
        sweep(search, batch);
    if (batch->count == 0 && batch->new_builds > 0)
        walk_from_known(search, batch);
    if (batch->count == 0 && batch->new_builds > 0)
        offer_anywhere(search, batch, LAST_DRAWS);
    return true;
}

int search_ask(Search *search, int count, int new_builds, Proposal *proposals, GError **error) {
    ProposalBatch batch = {.proposals = proposals, .wanted = count, .new_builds = new_builds};
    if (count <= 0)
        return 0;
    if (!fill(search, &batch, error))
        return -1;
    if (batch.count == 0 && new_builds <= 0)
        return search_ask(search, count, 1, proposals, error);
    return batch.count;
}

void search_tell(Search *search, const Config *config, double cost) {
    Observation *observation = observe(search, config);
    if (isnan(observation->cost))
        g_ptr_array_add(search->told, observation);
    observation->cost = cost > 0 ? cost : INFINITY;
}

void search_suggest(Search *search, const Config *config) {
    g_array_append_val(search->suggested, *config);
}

void search_add_prior(Search *search, const float *features, double relative_cost, double weight) {
    if (search->space->feature_count > 0 && relative_cost > 0 && weight > 0)
        priors_add(search->priors, search->random, features, search->space->feature_count,
                   MIN(1, 1 / relative_cost), MIN(1, weight));
}

void search_list_points(Search *search, const Config *points, size_t count) {
    search->points = points;
    search->point_count = count;
}

static int by_cost(gconstpointer a, gconstpointer b) {
    double first = (*(Observation *const *)a)->cost;
    double second = (*(Observation *const *)b)->cost;
    return (first > second) - (first < second);
}

GPtrArray *search_ranking(const Search *search) {
    GPtrArray *ranking = g_ptr_array_sized_new(search->told->len);
    for (guint i = 0; i < search->told->len; i++) {
        Observation *observation = search->told->pdata[i];
        if (isfinite(observation->cost))
            g_ptr_array_add(ranking, observation);
    }
    g_ptr_array_sort(ranking, by_cost);
    return ranking;
}
