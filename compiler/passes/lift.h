/* Maps and Reduces as a nest workload that computes the same. */
#pragma once

#include "compiler/graph/graph.h"

enum { MAX_LIFTED_STAGES = 8 };

typedef struct {
    Tuned tuned;
    Value *operands[MAX_OPERANDS];
    int operand_count;
} Lifted;

/* The last node gives the output, and the others only feed it, each after those that it reads.
 * `sample` has a typical value for each symbol. False if a kernel could be wrong at some size, or
 * would have to check an index. */
bool lift_nodes(Node *const *nodes, int count, const int64_t *sample, Lifted *lifted);

/* The load, as one of the value whose memory it reads; NULL if that needs a division. */
Expr load_of_storage(Expr load);
