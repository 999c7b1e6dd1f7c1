/* What the estimate takes a core to be like. The figures follow a fit to the trials of some
 * thirty nests on a Zen 5, loosely; a search corrects them for the machine at hand. */
#pragma once

static const struct {
    /* Cycles. */
    double latency;    /* of an operation on a sum */
    double split;      /* more, for a load across two cache lines */
    double shuffle;    /* for shifting one out of its neighbours instead */
    double store;      /* for a vector */
    double pointer;    /* for each row of a Map's tile, in each array */
    double tile, box;  /* to start on a register tile of sums, and on a stage's box */
    double row, line;  /* of a copy */
    double transposed; /* for a vector of a copy that transposes */
    double fetch;      /* for each register tile that fetches ahead */

    /* The cycles for a cache line and to start on a run of them: from L2, and from beyond it. */
    double near_line, near_run, far_line, far_run;

    /* Factors on those. */
    double near_store, far_store, streamed_store;
    double fetched_in_vain;
    double memory; /* where even L3 is too small */

    /* How much of the lesser of two costs is not hidden behind the greater. */
    double loads_show, near_shows, far_shows, prefetched_shows, fetched_shows;
} COSTS = {
    .latency = 4,
    .split = 0.8,
    .shuffle = 0.35,
    .store = 1.3,
    .pointer = 0.3,
    .tile = 8,
    .box = 50,
    .row = 2,
    .line = 1.5,
    .transposed = 3,
    .fetch = 9,
    .near_line = 1.5,
    .near_run = 1.2,
    .far_line = 5,
    .far_run = 16,
    .near_store = 2,
    .far_store = 2.2,
    .streamed_store = 1,
    .fetched_in_vain = 1.3,
    .memory = 1.3,
    .loads_show = 0.3,
    .near_shows = 0.3,
    .far_shows = 0.7,
    .prefetched_shows = 0.55,
    .fetched_shows = 0.3,
};
