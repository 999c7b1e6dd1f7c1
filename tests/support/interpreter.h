/* Runs a graph with no compiler: Maps and Reduces by the constant evaluator, and tuned nodes by
 * their operators' reference loops. */
#pragma once

#include "compiler/graph/edit.h"
#include "tests/support/testing.h"

/* A graph under construction, with seeded random weights. */
typedef struct {
    Graph *graph;
    Builder *b;
    GRand *random;
    float outlier; /* unless 0, replaces one element of each f32 input */
} Sketch;

Sketch sketch_new(guint32 seed);
void sketch_clear(Sketch *s);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sketch, sketch_clear)

/* From text such as "2,seq,8", where a name is a free size. */
Shape sketch_shape(Sketch *s, const char *sizes);
Value *sketch_input(Sketch *s, const char *sizes);
Value *sketch_weights(Sketch *s, const char *sizes);

/* A constant holding 0, 1, 2... */
Value *sketch_ramp(Sketch *s, DType dtype, const char *sizes);

/* The outputs, as constants, when every free size is `size`. The inputs' data depend on nothing
 * else. NULL if a check fails. */
GPtrArray *sketch_run(Sketch *s, int64_t size);

/* Fails the test unless the value, made the only output, has this shape and these elements. */
void assert_computes(Sketch *s, Value *value, const char *shape, const char *elements);

void assert_same_outputs(const GPtrArray *actual, const GPtrArray *expected, double tolerance);

/* Fails the test unless the passes leave the outputs as they were, at several free sizes. */
void optimise_and_compare(Sketch *s);
