/* A space whose every valid point has been measured, read from a CSV file, with a column for each
 * knob and one for the time, or from a cache file of Kernel Tuner. */
#pragma once

#include "db/kernel_tuner.h"
#include "schedules/schedule.h"

typedef struct {
    Space *space;
    GArray *points;    /* of Config: the distinct ones, in the file's order */
    GArray *costs;     /* of double, one for each point; INFINITY where it failed */
    GArray *rows;      /* of guint, one for each point: its data row, from 0 */
    GHashTable *index; /* a point to its place in those */
    char *cost_name;   /* the heading of the time column */
    bool maximizes;    /* the costs are the inverses of that column */

    /* Set by own_table_add_features. */
    const Template *template;
    Workload workload;
    float *features; /* MAX_FEATURES for each point */
} MeasuredSpace;

/* `ranking` may be NULL. */
MeasuredSpace *measured_space_read(const char *path, const Ranking *ranking, GError **error);
void measured_space_free(MeasuredSpace *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MeasuredSpace, measured_space_free)

/* The place of a valid configuration. */
guint measured_space_find(const MeasuredSpace *table, const Config *config);
