/* Whether other programs took the cores from what was being timed. Take a mark before, and ask
 * after. Without /proc the answer is no. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* All in seconds, counted from any origin, except for the two counts. */
typedef struct {
    double clock;
    double own;          /* CPU time of what is watched */
    double waited;       /* by its threads, for a core */
    double preemptions;  /* of its processes */
    double idle, stolen; /* of the CPUs that it may use; the hypervisor steals */
    double cpus;
} LoadMark;

/* A process that is alive at both moments, and is meant to have so many cores. */
LoadMark load_of_process(GPid pid, int cores);
bool load_process_was_busy(const LoadMark *before, const LoadMark *after);

/* Our children, and theirs, that are started and reaped between the two moments. */
LoadMark load_of_children(void);
bool load_children_were_busy(const LoadMark *before, const LoadMark *after);
