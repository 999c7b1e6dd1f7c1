/* What to prepare for, where --dim does not say what a free size will be. */
#pragma once

#include "compiler/program_graph.h"

/* The name of the free size that --dim calls NAME or INPUT:AXIS; NULL if there is none. */
const char *free_size_name(const Graph *graph, const char *spelling);

/* The likeliest value of every symbol. These are the sizes that get tuned. */
int64_t *typical_sizes(const Graph *graph);

/* Appends a workload for each range of rows that the node may meet and `workloads` lacks. A
 * schedule serves sizes near its own, but one for a single row is many times too slow for hundreds.
 */
void add_spare_workloads(const Program *program, const Node *node, const Isa *isa,
                         GArray *workloads);

/* For each tuned node in the order of the program, a GArray of its workloads and then its spares.
 */
GPtrArray *program_layers(const Program *program, const Isa *isa);

/* Whether so many distinct layers have free sizes that they get fewer spares. */
bool graph_is_crowded(const Graph *graph);
