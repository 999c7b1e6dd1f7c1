#include "tuner/search/candidates.h"

#include "tuner/search/moves.h"

enum {
    WHOLE_SPACE = 600,
    LEADERS = 8,
    AROUND_BEST = 100,
    AROUND_LEADERS = 120,
    AT_RANDOM = 150,
    RANDOM_DRAWS = 4000,
    GENERATIONS = 2,
    PARENTS = 16,
    CHILDREN = 120,
};

typedef struct {
    Pool *pool;
    Search *search;
    GHashTable *members;
    bool may_build;
} Gathering;

static bool add(Gathering *gathering, Config config) {
    if (!search_is_fresh(gathering->search, &config) ||
        (!gathering->may_build && search_needs_build(gathering->search, &config)) ||
        g_hash_table_contains(gathering->members, &config))
        return false;
    g_hash_table_add(gathering->members, g_memdup2(&config, sizeof config));
    g_array_append_val(gathering->pool->configs, config);
    return true;
}

/* A new build is dear, so even when one is allowed, half the moves keep to those that exist. */
static bool may_leave_build(Gathering *gathering) {
    return !space_has_run_time_knobs(gathering->search->space) ||
           (gathering->may_build && g_rand_boolean(gathering->search->random));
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
            config = move_into_build(
                search->space, search->builds->pdata[random_below(search, search->builds->len)],
                &config);
        added += add(gathering, config);
    }
}

static void add_around_leaders(Gathering *gathering, const GPtrArray *ranking) {
    Config leaders[LEADERS] = {gathering->search->space->start};
    int count = CLAMP((int)ranking->len, 1, LEADERS);
    for (guint i = 0; i < ranking->len && i < LEADERS; i++)
        leaders[i] = ((const Observation *)ranking->pdata[i])->config;
    add_offspring(gathering, leaders, 1, AROUND_BEST);
    add_offspring(gathering, leaders, count, AROUND_LEADERS);
}

static bool score_newcomers(Gathering *gathering, const CostModel *model, GError **error) {
    Pool *pool = gathering->pool;
    guint first = pool->merits->len;
    if (first == pool->configs->len)
        return true;
    g_array_set_size(pool->merits, pool->configs->len);
    return cost_model_predict(
        model, gathering->search->space, &g_array_index(pool->configs, Config, first),
        pool->configs->len - first, &g_array_index(pool->merits, float, first), error);
}

static int by_merit(gconstpointer a, gconstpointer b, gpointer merits) {
    float first = ((const float *)merits)[*(const guint *)a];
    float second = ((const float *)merits)[*(const guint *)b];
    return (first < second) - (first > second);
}

static void add_generation(Gathering *gathering) {
    Pool *pool = gathering->pool;
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint i = 0; i < pool->merits->len; i++)
        g_array_append_val(order, i);
    g_array_sort_with_data(order, by_merit, pool->merits->data);
    Config parents[PARENTS];
    int count = MIN((int)order->len, PARENTS);
    for (int i = 0; i < count; i++)
        parents[i] = g_array_index(pool->configs, Config, g_array_index(order, guint, i));
    add_offspring(gathering, parents, count, CHILDREN);
}

bool pool_gather(Pool *pool, Search *search, const CostModel *model, const GPtrArray *ranking,
                 int new_builds, GError **error) {
    *pool =
        (Pool){g_array_new(FALSE, FALSE, sizeof(Config)), g_array_new(FALSE, FALSE, sizeof(float))};
    g_autoptr(GHashTable) members = g_hash_table_new_full(config_hash, config_equal, g_free, NULL);
    Gathering gathering = {pool, search, members, new_builds > 0};
    if (position_count(search) <= WHOLE_SPACE) {
        for (uint64_t position = 0; position < position_count(search); position++)
            add(&gathering, position_config(search, position));
        return score_newcomers(&gathering, model, error);
    }
    add_around_leaders(&gathering, ranking);
    add_random(&gathering);
    for (int generation = 0; generation < GENERATIONS; generation++) {
        if (!score_newcomers(&gathering, model, error))
            return false;
        add_generation(&gathering);
    }
    return score_newcomers(&gathering, model, error);
}

void pool_clear(Pool *pool) {
    g_clear_pointer(&pool->configs, g_array_unref);
    g_clear_pointer(&pool->merits, g_array_unref);
}
