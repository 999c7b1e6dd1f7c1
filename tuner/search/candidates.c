#include "tuner/search/candidates.h"

#include "tuner/search/acquisition.h"
#include "tuner/search/moves.h"

enum {
    WHOLE_SPACE = 600,
    LEADERS = 8,
    AROUND_BEST = 100,
    AROUND_LEADERS = 120,
    OTHER_SWITCHES = 24,
    AT_RANDOM = 300,
    RANDOM_DRAWS = 4000,
    PARENTS = 16,
    GENERATIONS = 3,
    CHILDREN = 160,
};

static const double PARENTS_DARING = 2.5;

typedef struct {
    Candidates *candidates;
    Search *search;
    const ProposalBatch *batch;
    GHashTable *members;
} Gathering;

static bool add(Gathering *gathering, Config config) {
    if (!batch_can_take(gathering->search, gathering->batch, &config) ||
        g_hash_table_contains(gathering->members, &config))
        return false;
    g_hash_table_add(gathering->members, g_memdup2(&config, sizeof config));
    g_array_append_val(gathering->candidates->configs, config);
    return true;
}

/* A new build is dear, so even when one is allowed, half the moves keep to those that exist. */
static bool may_leave_build(Gathering *gathering) {
    return !space_has_run_time_knobs(gathering->search->space) ||
           (gathering->batch->new_builds > 0 && g_rand_boolean(gathering->search->random));
}

static void add_offspring(Gathering *gathering, const Config *parents, int count, int attempts) {
    Search *search = gathering->search;
    for (int i = 0; i < attempts && count > 0; i++) {
        const Config *parent = &parents[random_below(search, count)];
        bool rebuild = may_leave_build(gathering);
        Config child = *parent;
        if (count > 1 && i % 4 == 0)
            child = move_crossover(search, parent, &parents[random_below(search, count)]);
        if (!rebuild)
            child = move_into_build(search->space, parent, &child);
        if (config_equal(&child, parent))
            child = move_nearby(search, parent, rebuild);
        if (!add(gathering, child))
            add(gathering, move_nearby(search, &child, rebuild));
    }
}

static void add_random(Gathering *gathering) {
    Search *search = gathering->search;
    for (int draw = 0, added = 0; draw < RANDOM_DRAWS && added < AT_RANDOM; draw++) {
        Config config = move_anywhere(search);
        if (search->builds->len > 0 && !may_leave_build(gathering))
            config = move_into_any_build(search, config);
        added += add(gathering, config);
    }
}

static void add_other_switches(Gathering *gathering, const Config *best) {
    for (int i = 0; i < OTHER_SWITCHES; i++)
        add(gathering, move_switches(gathering->search, best, may_leave_build(gathering)));
}

static void add_around_leaders(Gathering *gathering, const GPtrArray *ranking) {
    Config leaders[LEADERS] = {gathering->search->space->start};
    int count = CLAMP((int)ranking->len, 1, LEADERS);
    for (guint i = 0; i < ranking->len && i < LEADERS; i++)
        leaders[i] = ranked(ranking, i)->config;
    add_offspring(gathering, leaders, 1, AROUND_BEST);
    add_other_switches(gathering, leaders);
    add_offspring(gathering, leaders, count, AROUND_LEADERS);
}

static void add_landmarks(Gathering *gathering) {
    const GArray *landmarks = gathering->search->space->landmarks;
    if (!landmarks || gathering->batch->new_builds <= 0)
        return;
    for (guint i = 0; i < landmarks->len; i++)
        add(gathering, g_array_index(landmarks, Config, i));
    add_offspring(gathering, (const Config *)landmarks->data, (int)landmarks->len, AROUND_LEADERS);
}

static bool score_newcomers(Gathering *gathering, CostModel *model, GError **error) {
    Candidates *candidates = gathering->candidates;
    guint first = candidates->beliefs->len;
    if (first == candidates->configs->len)
        return true;
    g_array_set_size(candidates->beliefs, candidates->configs->len);
    return cost_model_forecast(model, &g_array_index(candidates->configs, Config, first),
                               candidates->configs->len - first,
                               &g_array_index(candidates->beliefs, Belief, first), error);
}

static int by_promise(gconstpointer a, gconstpointer b, gpointer promises) {
    float first = ((const float *)promises)[*(const guint *)a];
    float second = ((const float *)promises)[*(const guint *)b];
    return (first < second) - (first > second);
}

static void add_generation(Gathering *gathering) {
    Candidates *candidates = gathering->candidates;
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(guint));
    g_autofree float *promises = g_new(float, candidates->beliefs->len);
    for (guint i = 0; i < candidates->beliefs->len; i++) {
        promises[i] = (float)acquisition_promise(&g_array_index(candidates->beliefs, Belief, i),
                                                 PARENTS_DARING);
        g_array_append_val(order, i);
    }
    g_array_sort_with_data(order, by_promise, promises);
    Config parents[PARENTS];
    int count = MIN((int)order->len, PARENTS);
    for (int i = 0; i < count; i++)
        parents[i] = g_array_index(candidates->configs, Config, g_array_index(order, guint, i));
    add_offspring(gathering, parents, count, CHILDREN);
}

bool candidates_gather(Candidates *candidates, Search *search, const ProposalBatch *batch,
                       CostModel *model, const GPtrArray *ranking, GError **error) {
    *candidates = (Candidates){g_array_new(FALSE, FALSE, sizeof(Config)),
                               g_array_new(FALSE, FALSE, sizeof(Belief))};
    g_autoptr(GHashTable) members = g_hash_table_new_full(config_hash, config_equal, g_free, NULL);
    Gathering gathering = {candidates, search, batch, members};
    if (position_count(search) <= WHOLE_SPACE) {
        for (uint64_t position = 0; position < position_count(search); position++)
            add(&gathering, position_config(search, position));
        return score_newcomers(&gathering, model, error);
    }
    add_around_leaders(&gathering, ranking);
    add_landmarks(&gathering);
    add_random(&gathering);
    for (int generation = 0; generation < GENERATIONS; generation++) {
        if (!score_newcomers(&gathering, model, error))
            return false;
        add_generation(&gathering);
    }
    return score_newcomers(&gathering, model, error);
}

void candidates_clear(Candidates *candidates) {
    g_clear_pointer(&candidates->configs, g_array_unref);
    g_clear_pointer(&candidates->beliefs, g_array_unref);
}
