/* The libraries that hone's kernels are timed against. Each offers every way it has of computing a
 * workload, and the fastest of them stands for it. */
#pragma once

#include "compiler/folder/direct.h"
#include "schedules/operators/builtin.h"

typedef struct {
    Workload workload;
    const float *x, *w, *bias, *residual; /* the last two may be NULL */
    Tensor y;                             /* a shape without data */
    bool constant_weights;                /* so w may be rearranged beforehand */
} Problem;

/* y[b,m,n] = x[b,m,k] w, with w[n,k] if `transposed` and otherwise w[b,k,n]. */
typedef struct {
    int64_t b, m, n, k;
    bool transposed;
} Product;

/* Also true for a convolution that is a plain matrix product. */
bool problem_as_product(const Problem *problem, Product *product);

typedef struct Way Way;
struct Way {
    char *name;
    bool (*run)(void *way, GError **error);
    const float *(*output)(Way *way); /* of the last run, in the workload's layout */
    void (*clear)(Way *way);          /* releases what the way holds, but not its name or itself */
};

typedef struct {
    const char *name;
    /* Adds to `ways`, perhaps nothing. */
    bool (*offer)(const Problem *problem, GPtrArray *ways, GError **error);
} Peer;

extern const Peer ONEDNN, MKL, OPENBLAS;

/* Independent multiply-adds on every thread: the most that the machine can do. */
typedef struct {
    const char *isa;
    int threads;
    double flops; /* of the last run */
} Peak;

bool peak_run(void *peak, GError **error);
