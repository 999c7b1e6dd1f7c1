/* Searches propose configurations of a space and learn from what they cost. They know nothing of
 * where a cost comes from, so hardware, a replayed table and a caller's own timing look alike. */
#pragma once

#include "schedules/space/space.h"

typedef struct Search Search;

/* `strategy` is NULL for the default. The space is borrowed. */
Search *search_new(const char *strategy, const Space *space, uint64_t seed, GError **error);
void search_free(Search *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Search, search_free)

const char *search_strategy_name(const Search *search);

typedef struct {
    Config config;
    double predicted;      /* the cost that the model expects; NAN if it had no say */
    const char *chosen_by; /* a static word for the records: what part of the search picked it */
} Proposal;

/* Proposes up to `count` valid configurations that were never proposed or told before, which
 * between them need at most `new_builds` builds that no earlier one needed. Only when existing
 * builds offer nothing more does it take one new build regardless. Returns how many it proposed,
 * which is 0 when the space is exhausted, or -1 on error. */
int search_ask(Search *search, int count, int new_builds, Proposal *proposals, GError **error);

/* A cost is a positive time in any fixed unit, or INFINITY for a failure. The configuration need
 * not have been proposed; telling one again replaces its cost. */
void search_tell(Search *search, const Config *config, double cost);

/* Asks for a valid configuration to be proposed ahead of the search's own ideas. */
void search_suggest(Search *search, const Config *config);

/* Evidence from another space of the same template: the space's features of a configuration, its
 * cost over the best cost in that space (or INFINITY), and a weight of up to 1 for how much that
 * space is like this one. */
void search_add_prior(Search *search, const float *features, double relative_cost, double weight);

/* For a space too sparse to sample, such as a table: every valid configuration. Borrowed. */
void search_list_points(Search *search, const Config *points, size_t count);
