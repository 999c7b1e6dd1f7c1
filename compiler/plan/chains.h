/* Chains: runs of layers that can be computed together, a band of rows at a time, so that what lies
 * between them stays in a core's cache. A plan's decision `chains: {NAME: ROWS}` gives the rows of
 * a band, where 0 leaves the layers apart. */
#pragma once

#include "compiler/plan/bands.h"
#include "compiler/program.h"

enum { MOST_BAND_SIZES = 3 };

typedef struct {
    char name[16];
    int first, count; /* its nodes, in graph_walk's order; its one step counts as the first's */
    int64_t usual;    /* the rows where a plan is silent; may be 0 */
    int64_t rows[MOST_BAND_SIZES]; /* those worth a race, likeliest first; then zeros */
    Bands *bands;                  /* owned by the list */
} Chain;

/* Of Chain, in order. No two share a node. */
GArray *program_chains(const Program *program, const Target *target, int threads);

/* The rows of its bands under a plan's decisions: 0 if the decision is no number that it can take.
 */
int64_t chain_rows(const Chain *chain, const json_t *decisions);
