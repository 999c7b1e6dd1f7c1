/* The dense layers that make one attention's queries, keys and values from the same input become
 * one, whose columns the attention then reads in parts. */
#include "compiler/passes/rewrite.h"
#include "schedules/kernels/hone_arguments.h"
#include "schedules/kernels/hone_strips.h"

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

/* An 8-bit layer has its scales before its bias, and its quantisation last. */
static bool is_integer(const Node *dense) {
    return dense->tuned->workload.op == &OP_DENSE_INT8;
}

static Value *bias_of(const Node *dense) {
    return dense->tuned->workload.size[KEY_BIAS] ? dense->inputs[2 + is_integer(dense)] : NULL;
}

static Value *quant_of(const Node *dense) {
    return is_integer(dense) ? dense->inputs[dense->operands - 1] : NULL;
}

static const Node *mergeable_dense(const Node *attention, int part) {
    const Node *dense = tuned_producer(attention->inputs[part], &OP_DENSE);
    dense = dense ? dense : tuned_producer(attention->inputs[part], &OP_DENSE_INT8);
    if (!dense || dense->outputs[0]->readers != 1)
        return NULL;
    const int64_t *size = dense->tuned->workload.size;
    bool plain = !size[KEY_ACT] && !size[KEY_RESIDUAL] && dense->inputs[1]->data &&
                 dense->inputs[1]->readers == 1 &&
                 (!bias_of(dense) || value_is_foldable(bias_of(dense)));
    plain &= !size[KEY_WEIGHTS] || width_of(dense) % STRIP_WIDTH == 0;
    for (int other = 0; other < 4 && other < attention->operands; other++)
        plain &= other == part || value_storage(attention->inputs[other]) != dense->outputs[0];
    return plain && stays_in_rows(attention->tuned, part, width_of(dense)) ? dense : NULL;
}

static Value *stacked_weights(Builder *b, const Workload *merged, const Node *const *parts) {
    Operand operands[MAX_OPERANDS];
    workload_operands(merged, operands);
    const Tensor *w = &operands[1].tensor;
    char *weights = g_malloc(tensor_bytes(w)), *next = weights;
    for (int part = 0; part < PARTS; part++)
        if (parts[part])
            next = mempcpy(next, parts[part]->inputs[1]->data,
                           g_bytes_get_size(parts[part]->inputs[1]->bytes));
    Shape shape = shape_static(b->interner, w->rank, w->shape);
    return value_from_memory(b->graph, w->dtype, &shape, weights);
}

static Value *scale_of(const Node *dense) {
    return dense->inputs[2];
}

/* A vector of each part's columns, with zeros for a part that has none. */
static Value *stacked_columns(Builder *b, const Node *const *parts, Value *(*of)(const Node *)) {
    Value *vectors[PARTS];
    int count = 0;
    for (int part = 0; part < PARTS; part++) {
        if (!parts[part])
            continue;
        Shape shape = *SHAPE(build_dim(b, width_of(parts[part])));
        vectors[count++] = of(parts[part])
                               ? build_alias(b, of(parts[part]), &shape)
                               : build_map(b, &shape, expr_number(b->interner, DTYPE_F32, 0));
    }
    return build_concat(b, vectors, count, 0);
}

static Value *build_merged(Builder *b, const Node *values, const Node *const *parts,
                           int64_t width) {
    Tuned tuned = *values->tuned;
    tuned.workload.size[KEY_N] = width;
    for (int part = 0; part < PARTS; part++)
        tuned.workload.size[KEY_BIAS] |= parts[part] && bias_of(parts[part]);
    Value *operands[MAX_OPERANDS] = {values->inputs[0], stacked_weights(b, &tuned.workload, parts)};
    int count = 2;
    if (is_integer(values))
        operands[count++] = stacked_columns(b, parts, scale_of);
    if (tuned.workload.size[KEY_BIAS])
        operands[count++] = stacked_columns(b, parts, bias_of);
    if (is_integer(values))
        operands[count++] = quant_of(values);
    return build_tuned_as(b, values, &tuned, operands, count,
                          SHAPE(tuned_size(b->interner, &tuned, KEY_M), build_dim(b, width)));
}

static void widen_strides(Dim *strides, int64_t from, int64_t to) {
    for (int axis = 0; axis < 3; axis++)
        if (expr_is(expr_with(EXPR_MOD, strides[axis], (double)from), 0))
            strides[axis] =
                dim_affine(expr_with(EXPR_FLOOR_DIV, strides[axis], (double)from), to, 0);
}

static bool same_input(const Node *x, const Node *y) {
    static const Key SHARED[] = {KEY_K, KEY_WEIGHTS, KEY_GROUP, KEY_ZEROS, KEY_ROUND_X};
    bool same = x && y && value_storage(x->inputs[0]) == value_storage(y->inputs[0]);
    for (size_t i = 0; same && i < G_N_ELEMENTS(SHARED); i++)
        same = x->tuned->workload.size[SHARED[i]] == y->tuned->workload.size[SHARED[i]];
    return same && quant_of(x) == quant_of(y);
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
