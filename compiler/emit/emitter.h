/* The walk over a graph that plans its memory and writes one C function, a step, for each node. */
#pragma once

#include "compiler/emit/compile.h"
#include "compiler/emit/memory.h"
#include "compiler/emit/weights.h"
#include "compiler/plan/chains.h"
#include "compiler/program_graph.h"
#include "ir/c_expr.h"
#include "ir/nest.h"

typedef struct {
    char *node; /* valid UTF-8 */
    char *what; /* for profiles */
    double flops;
    int nested;       /* how many of the steps after it belong to its regions */
    bool own_threads; /* it or one of those calls a kernel that opens OpenMP regions itself */
} StepInfo;

/* An output that extends an input along an axis. */
typedef struct {
    int input, output, axis;
} CacheInfo;

/* A chain that is computed band by band. */
typedef struct {
    const Chain *chain;
    int64_t rows;
    int step;
} ChainInfo;

/* A hone_band_kernel. */
typedef struct {
    int kernel;
    Key key;
    RowSize size;
    int64_t most_rows, other_bytes;
} BandKernel;

/* One build of a template. */
typedef struct {
    char *name; /* of its functions and its file */
    char *source;
    char **flags; /* from schedule_flags */
    const Schedule *schedule;
    KeySet free;
} Kernel;

/* A distinct workload of the program. */
typedef struct {
    const Choice *choice;
    int calls;
    int kernel;        /* that of its first call, or -1 if a chain makes that */
    const char *chain; /* the name of the first chain that computes it, or NULL */
} Usage;

/* A copy of a constant, as a schedule wanted it packed. */
typedef struct Packing {
    const Schedule *schedule;
    Place place;
    struct Packing *next;
} Packing;

typedef struct {
    Place place;
    Packing *packings;       /* of a constant, so far; in the interner's memory */
    const Region *region;    /* whose node computes it */
    const Node *last_reader; /* there; NULL if it lasts as long as the region */
} Storage;

typedef struct {
    const Program *program;
    const Plan *plan;
    const CompileOptions *options;
    Weights *weights;
    Interner *interner;
    GError *error;

    GArray *chains; /* of Chain: all that the program could have */
    guint next_chain;
    MemoryPlan memory;
    Storage *storage;                      /* by the id of a value */
    GHashTable *loop_index;                /* from a loop's text to its position, plus 1 */
    GHashTable *kernel_index;              /* the same, from a name */
    GHashTable *table_index;               /* from a list of sizes */
    GHashTable *usage_index, *spare_index; /* and from a Choice */

    /* The results. */
    GString *functions;   /* step_0, step_1, ... and fill_outputs */
    GArray *steps;        /* of StepInfo */
    GPtrArray *loops;     /* of char: the bodies of the distinct loop functions */
    GArray *kernels;      /* of Kernel */
    GArray *caches;       /* of CacheInfo */
    GArray *chained;      /* of ChainInfo */
    GArray *band_kernels; /* of BandKernel */
    GArray *usages;       /* of Usage */
    GArray *spares;       /* of Usage: for free sizes far from those that are tuned for */
    bool transforms;      /* needs hone_fourier.c */
    bool sorts;           /* needs hone_order.c */
    bool has_forest;      /* needs hone_forest.h */
    int draw_count;

    /* Its place in a library, which variants.h gives it. */
    char *prefix; /* of its own files and symbols */
    int position, first_step;
} Emitter;

/* Borrows its arguments. */
Emitter *emitter_run(const Program *program, const Plan *plan, const CompileOptions *options,
                     Weights *weights, GError **error);
void emitter_free(Emitter *emitter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Emitter, emitter_free)

static inline bool emitter_is_for_device(const Emitter *emitter) {
    return target_is_device(emitter->plan->target);
}

/* Whether its kernels can be called without a handle, which a device's need for their queue. */
static inline bool emitter_has_directs(const Emitter *emitter) {
    return emitter->program->from_workloads && !emitter_is_for_device(emitter);
}

/* "f32[batch,3]" */
char *value_describe(const Value *value);
