#include "tuner/replay/own_table.h"

#include <math.h>
#include <stdlib.h>

static const Config *point_at(const MeasuredSpace *table, guint place) {
    return &g_array_index(table->points, Config, place);
}

static void listed_features(const Space *space, const Config *config, float *features) {
    const MeasuredSpace *table = space->context;
    const float *row = table->features + (size_t)measured_space_find(table, config) * MAX_FEATURES;
    for (int i = 0; i < space->feature_count; i++)
        features[i] = row[i];
}

static bool compute_features(MeasuredSpace *table, const Space *own, GError **error) {
    table->features = g_new(float, (size_t)table->points->len *MAX_FEATURES);
    for (guint place = 0; place < table->points->len; place++) {
        g_autoptr(json_t) knobs = config_to_json(table->space, point_at(table, place));
        json_object_del(knobs, "workload");
        json_object_del(knobs, "template");
        json_object_del(knobs, "threads");
        Config config;
        if (!config_from_json(own, knobs, &config, error))
            return false;
        own->features(own, &config, table->features + (size_t)place * MAX_FEATURES);
    }
    table->space->feature_count = own->feature_count;
    table->space->features = listed_features;
    return true;
}

bool own_table_add_features(MeasuredSpace *table, const Target *target, GError **error) {
    g_autoptr(json_t) first = config_to_json(table->space, point_at(table, 0));
    Problem problem = {.target = target};
    const char *workload, *template;
    if (json_unpack(first, "{ss ss si}", "workload", &workload, "template", &template, "threads",
                    &problem.threads) != 0)
        return true;
    for (const Knob *knob = table->space->knobs;
         knob < table->space->knobs + table->space->knob_count; knob++)
        if (knob->count > 1 &&
            g_strv_contains((const char *[]){"workload", "template", "threads", NULL}, knob->name))
            return fail(error, HONE_INPUT, "the column %s varies; keep a table for each",
                        knob->name);
    if (problem.threads < 1)
        return fail(error, HONE_INPUT, "threads must be at least 1");
    if (!workload_parse(workload, &problem.workload, error) ||
        !(table->template = problem_find_template(&problem, template, error)))
        return false;
    table->workload = problem.workload;
    g_autoptr(Space) own = template_space(table->template, &problem);
    return compute_features(table, own, error);
}

/* A sampled table seldom lists the very knobs that another found best. */
static const Config *closest_point(const MeasuredSpace *table, const json_t *knobs) {
    Space whole = *table->space;
    whole.valid = NULL;
    Config wanted = config_nearest(&whole, knobs);
    guint closest = 0;
    int least = INT_MAX;
    for (guint place = 0; place < table->points->len; place++) {
        int distance = 0;
        for (int i = 0; i < whole.knob_count; i++)
            distance += abs(point_at(table, place)->choice[i] - wanted.choice[i]);
        closest = distance < least ? place : closest;
        least = MIN(least, distance);
    }
    return point_at(table, closest);
}

bool own_table_teach(Search *search, const MeasuredSpace *table, const MeasuredSpace *prior,
                     GError **error) {
    if (!table->template || table->template != prior->template)
        return fail(error, HONE_INPUT,
                    "a prior and the table must be of one template, and have the columns workload, "
                    "template and threads");
    const double *costs = (const double *)prior->costs->data;
    double weight = 1 / (1 + workload_distance(&table->workload, &prior->workload));
    guint best = 0;
    for (guint place = 0; place < prior->costs->len; place++)
        best = costs[place] < costs[best] ? place : best;
    if (weight == 0 || !isfinite(costs[best]))
        return true;
    g_autoptr(json_t) knobs = config_to_json(prior->space, point_at(prior, best));
    search_suggest(search, closest_point(table, knobs));
    for (guint place = 0; place < prior->costs->len; place++)
        search_add_prior(search, prior->features + (size_t)place * MAX_FEATURES,
                         costs[place] / costs[best], weight);
    return true;
}
