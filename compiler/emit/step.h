/* What the writers of steps share. A step's C has the handle as `m`. */
#pragma once

#include "compiler/emit/emitter.h"

typedef struct {
    Emitter *emitter;
    const Node *node;
    Code *code;
    Scope *scope;
    int index;
    GArray *temporaries; /* of Place, released when the step ends */
    const Chain *chain;  /* that it computes, or NULL; then `node` is the first member */
} Step;

/* Writes the steps of a region, and returns C that runs them. The memory of its results stays
 * taken until region_release. */
const char *region_emit(Step *parent, const Region *region);
void region_release(Emitter *emitter, const Region *region);

/* C of the type char *. */
const char *place_address(Step *step, Place place);
const char *step_address(Step *step, Value *value);
Place *value_place(const Emitter *emitter, Value *value);

const char *step_dim(Step *step, Dim dim);
Dim value_bytes(const Value *value);

/* Adds a call that fails the step if it returns nonzero. */
void step_try(Step *step, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Makes a place big enough at run time, if it is a buffer. */
void step_reserve(Step *step, Place place, DType dtype, const Shape *shape);

/* Gives an output memory, which step_reserve has yet to size. */
Place step_place(Step *step, Value *output, const Shape *capacity);

/* Reserved memory, for an output of the node or for the length of the step; returns its address. */
const char *step_output(Step *step, Value *output, const Shape *capacity);
const char *step_temporary(Step *step, DType dtype, const Shape *shape);

/* Gives the output the memory of a value of its size, if this node is the last to read that. */
bool step_inherit(Step *step, Value *output, Value *value);

/* The memory of a result of the graph that an append makes: directly, or in each branch of an If.
 */
Place cache_place(Emitter *emitter, const Node *append, const Value *result);

void step_copy(Step *step, const char *to, const char *from, Dim bytes);

/* Writes the statements of a step: one for each kind of node. */
typedef void StepWriter(Step *step);
StepWriter write_map, write_reduce, write_scatter, write_cumulate, write_bind, write_check,
    write_tuned, write_top_k, write_sort_rows, write_nonzero, write_nms, write_append,
    write_fourier, write_draw, write_if, write_loop, write_bits, write_forest, write_chain;
