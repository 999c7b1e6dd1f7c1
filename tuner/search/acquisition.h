/* The acquisition: which candidate is most worth a trial, by expected improvement on the best. */
#pragma once

#include "tuner/search/candidates.h"

/* The logarithm of the mean excess of a normal variable over 1, the merit of the best. */
double log_expected_improvement(double mean, double deviation);

typedef struct {
    int place;             /* among the candidates, or -1 */
    const char *chosen_by; /* as in a Proposal */
} Pick;

/* The most promising candidate that the batch can take. `turn` counts the
 * search's picks; on some turns it keeps near `best`, unless that is NULL. */
Pick acquisition_pick(const Search *search, const ProposalBatch *batch,
                      const Candidates *candidates, const Forecast *forecast, const Config *best,
                      size_t turn);
