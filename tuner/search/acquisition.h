/* The acquisition: which candidate is most worth a trial, by expected improvement on the best. */
#pragma once

#include "tuner/search/candidates.h"

/* The logarithm of the mean excess of a normal variable over 1, the label of the best. */
double log_expected_improvement(double mean, double deviation);

/* How much a trial is worth. `daring` is a factor on the model's own doubt, which runs too low. */
double acquisition_promise(const Belief *belief, double daring);

typedef struct {
    int place;             /* among the candidates, or -1 */
    const char *chosen_by; /* as in a Proposal */
} Pick;

/* The most promising candidate that the batch can take. `turn` counts the
 * search's picks; on some turns it keeps near `best`, unless that is NULL. */
Pick acquisition_pick(const Search *search, const ProposalBatch *batch,
                      const Candidates *candidates, const Config *best, size_t turn);
