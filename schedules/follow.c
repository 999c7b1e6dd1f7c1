/* The sizes of one layer share a packing of its weights where they can, since each is a copy. */
#include "schedules/operators/builtin.h"
#include "schedules/template.h"

enum {
    FULL_TILE = 16,  /* rows */
    ENOUGH_SUMS = 8, /* to keep the multipliers busy */
};

/* Panels that were chosen for a few rows are too wide for a tile of many. */
static bool suits_packing_of(const Schedule *schedule, const Schedule *leader) {
    const Template *own = schedule->template, *theirs = leader->template;
    if (!theirs->packing)
        return false;
    int64_t rows = workload_rows(&schedule->problem.workload);
    return (own->packing ? own->packing(schedule).points : 0) == theirs->packing(leader).points &&
           workload_rows(&leader->problem.workload) >= MIN(rows, FULL_TILE);
}

/* A tile of few rows gets its sums from several panels at once. */
static void span_panels(Schedule *schedule) {
    g_autoptr(json_t) knobs = schedule_knobs(schedule);
    int64_t width = schedule->template->packing(schedule).width;
    int64_t rows = row_integer(knobs, "tile_rows"), panel = row_integer(knobs, "tile_vectors");
    for (int64_t vectors = 2 * panel; rows * (vectors - panel) < ENOUGH_SUMS; vectors += panel) {
        json_object_set_new(knobs, "tile_vectors", json_integer(vectors));
        Schedule wider;
        if (!schedule_from_record(&schedule->problem, schedule->template->name, knobs, &wider,
                                  NULL))
            return;
        *schedule = wider;
        schedule->packed_width = width;
    }
}

bool schedule_follow(Schedule *schedule, const Schedule *leader) {
    static const char *const TILE[] = {"tile_rows", "tile_vectors", "points", "turns"};
    if (!suits_packing_of(schedule, leader))
        return false;
    g_autoptr(json_t) theirs = schedule_knobs(leader);
    g_autoptr(json_t) knobs =
        schedule->template == leader->template ? schedule_knobs(schedule) : json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(TILE); i++)
        json_object_set(knobs, TILE[i], json_object_get(theirs, TILE[i]));
    Schedule changed;
    if (!schedule_adapt(&schedule->problem, leader->template->name, knobs, &changed) ||
        !schedule_packs_alike(&changed, leader))
        return schedule_packs_alike(schedule, leader);
    if (changed.template->spans_panels)
        span_panels(&changed);
    *schedule = changed;
    return true;
}
