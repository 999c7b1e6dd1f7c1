/* A real job on a real pool, whose workers look their times up in a table instead of measuring. */
#pragma once

#include "tuner/replay/measured_space.h"

typedef struct {
    const char *pool; /* the folder of a pool whose server is running */
    const char *db_path;
    const MeasuredSpace *table;
    int workers;
    double trial_seconds; /* what a trial takes on average, with its build */
    double seconds;       /* the job's limit; 0 for none */
    int64_t trials;       /* the same */
    uint64_t seed;
} Simulation;

/* Gives the job's summary, with `busy` (the share of the whole job that workers spent on orders),
 * `measured` (trials that they did), `cpu_seconds` (of the tuner's thread), and `seconds_to_97` and
 * `trials_to_97` (until one of them tried a point with 97% of the optimum's speed, or null). */
json_t *simulate(const Simulation *simulation, GError **error);
