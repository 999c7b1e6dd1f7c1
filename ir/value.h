/* What a load reads: a dense row-major tensor, written once. */
#pragma once

#include "ir/dim.h"

struct Value {
    Interner *interner;
    int id; /* its name in text */
    DType dtype;
    Shape shape;
    const void *data; /* not NULL exactly for constants, whose shapes are static */
    GBytes *bytes;    /* owns `data` */
    Expr *elements;   /* of a small tensor that depends on symbols alone; else NULL */

    /* For the graph that holds it, if there is one. Nothing in ir/ reads these. */
    struct Node *node;  /* what computes it; NULL for constants and parameters */
    int readers;        /* for passes: the nodes and results that use its memory */
    Value *replacement; /* for passes */
};

static inline Dim value_count(const Value *value) {
    return shape_count(value->interner, &value->shape);
}

/* The row-major offset that a load reads, in elements. */
static inline Expr load_offset(Expr load) {
    return shape_offset(load->interner, &load->value->shape, load->args);
}
