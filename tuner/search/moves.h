/* Ways to move about a space. What they give may be invalid or seen before. */
#pragma once

#include "tuner/search/strategy.h"

/* A whole number from 0 to count - 1. */
static inline int random_below(Search *search, size_t count) {
    return g_rand_int_range(search->random, 0, (gint32)count);
}

Config move_anywhere(Search *search);

/* Changes one knob, often to an adjacent value, and a few further ones for as long as that breaks a
 * constraint. Without `rebuild`, only run-time knobs. */
Config move_nearby(Search *search, const Config *from, bool rebuild);

/* Draws the switches anew and keeps the other knobs. Without `rebuild`, only run-time ones. */
Config move_switches(Search *search, const Config *from, bool rebuild);

/* Takes each knob from either parent. */
Config move_crossover(Search *search, const Config *a, const Config *b);

/* The knobs of `from` that a build fixes, with the run-time knobs of `settings`. */
Config move_into_build(const Space *space, const Config *from, const Config *settings);

/* The run-time knobs of `settings` in one of the builds that exist; there must be one. */
Config move_into_any_build(Search *search, Config settings);

/* Positions number all the points of a space, the last knob changing fastest. */
uint64_t position_count(const Search *search);
Config position_config(const Search *search, uint64_t position);
