/* The inside of a Program, for the code that compiles it. */
#pragma once

#include "compiler/graph/graph.h"
#include "compiler/program.h"

struct Program {
    Graph *graph;        /* after the passes */
    json_t *source;      /* see program_source */
    bool from_workloads; /* then main runs each in order, or chooses one of a kernel's sizes */
    CustomOps *ops;      /* keeps the workloads of users' kernels open; may be NULL */

    /* Of int64_t arrays, at least one: the value of every symbol at each set of sizes to tune for,
     * in the order of --dim's lists. Sizes that --dim does not name have a typical value. */
    GPtrArray *samples;
    bool *unlisted;  /* for each symbol, whether it is one of those; NULL for none */
    GArray *repeats; /* of double: how often each sample runs beside the others; NULL for 1 */
    GArray *sums;    /* of SizeSum over the symbols' numbers; may be NULL */
    bool crowded;    /* see graph_is_crowded */
};

/* The distinct workloads of a tuned node over the samples, as a GArray of Workload; never empty. */
GArray *program_node_workloads(const Program *program, const Node *node);

/* Show every node at one sample's sizes or at each, with how often it runs as far as that can be
 * told. */
typedef void NodeVisitor(const Node *node, const int64_t *sample, double calls, void *context);
void graph_walk(const Graph *graph, const int64_t *sample, NodeVisitor *visit, void *context);
void program_walk(const Program *program, NodeVisitor *visit, void *context);
