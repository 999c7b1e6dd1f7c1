/* Runs a search against a table of measurements. The search learns a time only by asking for it. */
#include "api/handle.h"
#include "api/options.h"
#include "hone/search.h"
#include "tuner/replay/own_table.h"

#include <math.h>

typedef struct {
    const MeasuredSpace *table;
    double optimum;
    int failures;
    int best; /* a place in the table, or -1 */
    json_t *rows, *shares;
    gint64 search_time; /* in microseconds */
} Replay;

static double cost_at(const MeasuredSpace *table, guint place) {
    return g_array_index(table->costs, double, place);
}

/* A cost as the file has it. */
static double result_of(const MeasuredSpace *table, double cost) {
    return table->maximizes && isfinite(cost) ? 1 / cost : cost;
}

static void measure(Replay *replay, Search *search, const Config *config) {
    const MeasuredSpace *table = replay->table;
    guint place = measured_space_find(table, config);
    double cost = cost_at(table, place);
    search_tell(search, config, cost);
    replay->failures += !isfinite(cost);
    if (cost < (replay->best < 0 ? INFINITY : cost_at(table, replay->best)))
        replay->best = (int)place;
    json_array_append_new(replay->rows, json_integer(g_array_index(table->rows, guint, place)));
    json_array_append_new(
        replay->shares,
        json_real(replay->best < 0 ? 0 : replay->optimum / cost_at(table, replay->best)));
}

static bool run(Replay *replay, Search *search, int64_t trials, int64_t batch, hone *h,
                GError **error) {
    g_autofree Proposal *proposals = g_new(Proposal, batch);
    for (int count = 1; count > 0 && trials > 0; trials -= count) {
        if (observer_interrupted(&h->observer))
            return fail(error, HONE_INTERRUPTED, "interrupted");
        gint64 start = g_get_monotonic_time();
        count = search_ask(search, (int)MIN(batch, trials), (int)batch, proposals, error);
        replay->search_time += g_get_monotonic_time() - start;
        if (count < 0)
            return false;
        for (int i = 0; i < count; i++)
            measure(replay, search, &proposals[i].config);
    }
    return true;
}

static json_t *describe_best(const Replay *replay) {
    const MeasuredSpace *table = replay->table;
    if (replay->best < 0)
        return json_null();
    double cost = cost_at(table, replay->best);
    return json_pack(
        "{s:i, s:f, s:f, s:o}", "row", (int)g_array_index(table->rows, guint, replay->best), "time",
        result_of(table, cost), "share", replay->optimum / cost, "knobs",
        config_to_json(table->space, &g_array_index(table->points, Config, replay->best)));
}

static MeasuredSpace *read_table(const char *path, const hone_option *options, const Target *target,
                                 GError **error) {
    Ranking ranking;
    if (!option_ranking(options, &ranking, error))
        return NULL;
    g_autoptr(MeasuredSpace) table = measured_space_read(path, &ranking, error);
    if (!table || own_table_add_features(table, target, error))
        return g_steal_pointer(&table);
    return fail_null_within(error, "%s, on %s: ", path, target->name);
}

static bool learn_priors(Search *search, const MeasuredSpace *table, const hone_option *options,
                         const Target *target, GError **error) {
    g_autofree const char **paths = option_list(options, "prior");
    for (const char **path = paths; *path; path++) {
        g_autoptr(MeasuredSpace) prior = read_table(*path, options, target, error);
        if (!prior || !own_table_teach(search, table, prior, error))
            return false;
    }
    return true;
}

static json_t *replay_table(hone *h, const hone_option *options, GError **error) {
    const char *path = option_text(options, "input");
    const char *strategy = option_text(options, "search");
    int64_t trials = option_integer(options, "trials", 0),
            batch = option_integer(options, "batch", 0), seed = option_integer(options, "seed", 0);
    Target target;
    if (!option_target(options, NULL, &target, error))
        return NULL;
    g_autoptr(MeasuredSpace) table = read_table(path, options, &target, error);
    g_autoptr(Search) search = table ? search_new(strategy, table->space, seed, error) : NULL;
    if (!search)
        return NULL;
    search_list_points(search, (const Config *)table->points->data, table->points->len);
    if (!learn_priors(search, table, options, &target, error))
        return NULL;

    g_autoptr(json_t) rows = json_array();
    g_autoptr(json_t) shares = json_array();
    Replay replay = {
        .table = table, .optimum = INFINITY, .best = -1, .rows = rows, .shares = shares};
    for (guint i = 0; i < table->costs->len; i++)
        replay.optimum = MIN(replay.optimum, cost_at(table, i));
    if (!run(&replay, search, trials, batch, h, error))
        return NULL;
    if (option_flag(options, "timing"))
        observer_say(&h->observer, HONE_EVENT_NOTICE, "fitting and proposing took %.3f s",
                     (double)replay.search_time * 1e-6);
    return json_pack("{s:s, s:I, s:i, s:i, s:i, s:s, s:o?, s:o, s:O, s:O}", "search",
                     search_strategy_name(search), "seed", (json_int_t)seed, "points",
                     (int)table->points->len, "trials", (int)json_array_size(rows), "failures",
                     replay.failures, "column", table->cost_name, "optimum",
                     json_real(result_of(table, replay.optimum)), "best", describe_best(&replay),
                     "rows", rows, "shares", shares);
}

hone_status hone_replay(hone *h, const hone_option *options, char **json) {
    return handle_call(h, replay_table, "replay", options, json);
}
