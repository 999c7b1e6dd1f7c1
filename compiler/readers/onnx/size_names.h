/* Names of sizes are only hints: files give one name to axes of different lengths. So a model is
 * first read on trial, with a symbol for each axis of each input. Axes of one name then share a
 * symbol if the model compares them, and not otherwise. */
#pragma once

#include "compiler/readers/reader.h"

typedef struct Trial Trial;

/* Gives each named axis a key of its own. False if no two have one name, and no trial is needed. */
bool separate_sizes(DeclaredInput *inputs, int count);

/* For a graph that has its inputs, and no nodes yet. */
Trial *trial_new(const Graph *graph);
void trial_free(Trial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trial, trial_free)

/* Writes what is known so far into a value that is about to be read, which keeps sizes simple. */
void trial_simplify(Trial *trial, Value *value);

/* Learns from the region's nodes from the position `first` on. */
void trial_learn(Trial *trial, const Region *region, guint first);

/* What is learnt in a subgraph holds elsewhere only if nothing contradicts it. */
void trial_enter(Trial *trial);
void trial_leave(Trial *trial);

/* Sets the inputs' keys, and renames each axis whose name is wrong, with texts from `interner`. */
void trial_conclude(Trial *trial, DeclaredInput *inputs, Interner *interner);
