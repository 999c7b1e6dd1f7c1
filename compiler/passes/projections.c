/* The dense layers that make one attention's queries, keys and values from the same input become
 * one, whose columns the attention then reads in parts. */
#include "compiler/passes/rewrite.h"
#include "schedules/kernels/hone_arguments.h"

#include <string.h>

enum { PARTS = 3 };

static int64_t width_of(const Node *dense) {
    return dense->tuned->workload.size[KEY_N];
}

/* Whether each stride either steps over whole rows of the dense layer or stays within one. */
static bool stays_in_rows(const Tuned *attention, int part, int64_t width) {
    const Key extents[] = {KEY_B, KEY_HEADS, part ? KEY_N : KEY_M};
    Interner *interner = attention->offsets[part]->interner;
    Dim reach = expr_add(attention->offsets[part], tuned_size(interner, attention, KEY_K));
    for (int axis = 0; axis < 3; axis++) {
        Dim stride = attention->arguments[ATTENTION_STRIDES + 3 * part + axis];
        Dim last = dim_affine(tuned_size(interner, attention, extents[axis]), 1, -1);
        if (!expr_is(expr_mod(stride, expr_int(interner, width)), 0))
            reach = expr_add(reach, expr_mul(stride, last));
    }
    return reach->high <= width;
}

static const Node *mergeable_dense(const Node *attention, int part) {
    const Node *dense = tuned_producer(attention->inputs[part], &OP_DENSE);
    if (!dense || dense->outputs[0]->readers != 1)
        return NULL;
    const int64_t *size = dense->tuned->workload.size;
    bool plain = !size[KEY_ACT] && !size[KEY_RESIDUAL] && dense->inputs[1]->data &&
                 dense->inputs[1]->readers == 1 && (!size[KEY_BIAS] || dense->inputs[2]->data);
    for (int other = 0; other < 4 && other < attention->operands; other++)
        plain &= other == part || value_storage(attention->inputs[other]) != dense->outputs[0];
    return plain && stays_in_rows(attention->tuned, part, width_of(dense)) ? dense : NULL;
}

static Value *build_merged(Builder *b, const Node *values, const Node *const *parts,
                           int64_t width) {
    Tuned tuned = *values->tuned;
    int64_t k = tuned.workload.size[KEY_K], column = 0;
    float *weights = g_new(float, width *k), *bias = g_new0(float, width);
    for (int part = 0; part < PARTS; part++) {
        const Node *dense = parts[part];
        if (!dense)
            continue;
        memcpy(weights + column * k, dense->inputs[1]->data, width_of(dense) * k * sizeof(float));
        if (dense->tuned->workload.size[KEY_BIAS]) {
            memcpy(bias + column, dense->inputs[2]->data, width_of(dense) * sizeof(float));
            tuned.workload.size[KEY_BIAS] = true;
        }
        column += width_of(dense);
    }
    tuned.workload.size[KEY_N] = width;
    Dim n = build_dim(b, width);
    Value *operands[3] = {values->inputs[0]};
    operands[1] = value_from_memory(b->graph, DTYPE_F32, SHAPE(n, build_dim(b, k)), weights);
    operands[2] = value_from_memory(b->graph, DTYPE_F32, SHAPE(n), bias);
    return build_tuned_as(b, values, &tuned, operands, 2 + (int)tuned.workload.size[KEY_BIAS],
                          SHAPE(tuned_size(b->interner, &tuned, KEY_M), n));
}

static void widen_strides(Dim *strides, int64_t from, int64_t to) {
    for (int axis = 0; axis < 3; axis++)
        if (expr_is(expr_with(EXPR_MOD, strides[axis], (double)from), 0))
            strides[axis] =
                dim_affine(expr_with(EXPR_FLOOR_DIV, strides[axis], (double)from), to, 0);
}

static bool same_input(const Node *x, const Node *y) {
    return x && y && value_storage(x->inputs[0]) == value_storage(y->inputs[0]) &&
           x->tuned->workload.size[KEY_K] == y->tuned->workload.size[KEY_K];
}

Value *merge_projections(Builder *b, Node *node) {
    if (!node->tuned || node->tuned->workload.op != &OP_ATTENTION)
        return NULL;
    const Node *parts[PARTS], *values = mergeable_dense(node, PARTS - 1);
    int64_t width = 0;
    for (int part = 0; part < PARTS; part++) {
        const Node *dense = mergeable_dense(node, part);
        parts[part] = same_input(dense, values) ? dense : NULL;
        width += parts[part] ? width_of(dense) : 0;
    }
    if (!values || width == width_of(values))
        return NULL;
    Value *merged = build_merged(b, values, parts, width), *operands[PARTS + 1];
    Tuned tuned = *node->tuned;
    for (int64_t part = 0, column = 0; part < node->operands; part++) {
        operands[part] = node->inputs[part];
        if (part == PARTS || !parts[part])
            continue;
        operands[part] = merged;
        widen_strides(&tuned.arguments[ATTENTION_STRIDES + 3 * part], width_of(parts[part]), width);
        tuned.offsets[part] = dim_affine(tuned.offsets[part], 1, column);
        column += width_of(parts[part]);
    }
    return build_tuned(b, &tuned, operands, node->operands, &node->outputs[0]->shape);
}
