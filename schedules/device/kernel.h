/* One stage as one kernel. kernel.c writes its frame and its stores, sums.c its reduction, and
 * sharing.c what its threads read in common. */
#pragma once

#include "schedules/device/dialect.h"
#include "schedules/device/tiling.h"

/* Loop variables of our own, after the nest's. */
typedef enum {
    AXIS_GROUP = MAX_AXES,
    AXIS_THREAD,
    AXIS_GROUP_ALONG, /* and the next, one for each side */
    AXIS_THREAD_ALONG = AXIS_GROUP_ALONG + SIDES,
    AXIS_PART = AXIS_THREAD_ALONG + SIDES,
    AXIS_CHUNK,
    AXIS_STEP,
    AXIS_COPY,
    AXIS_LANE,
} OwnAxis;

/* A factored sum that is not finite may be wrong. It trips a flag, and the kernels of the formula
 * as it is written, which otherwise end at once, compute all of it again. */
typedef enum { FLAG_UNUSED, FLAG_TRIPPED_HERE, FLAG_AWAITED } FlagUse;

typedef struct {
    const char *name;
    const Plane *plane;
    GroupTiling tiling;
    /* A thread's vectors lie side by side, as a cache wants, and not one among each other
     * thread's, as coalescing does. */
    bool is_cpu;
    GHashTable *by_value; /* the Values that are scalar inputs */
    GPtrArray *messages;  /* of the checks of all the kernels */
    FlagUse flag;
} KernelPlan;

/* What a kernel takes, in this order: its nest's operands, its packs, its result, the free sizes,
 * where a failed check is reported, and the flag. */
typedef struct {
    char *source; /* for the caller to free */
    bool has_checks;
    Dim groups;
} KernelText;

KernelText kernel_write(const KernelPlan *plan, int free_sizes);

int kernel_pack_count(const KernelPlan *plan);

/* The Map that fills pack i: the columns' shared part i, in the order in which threads read it. */
Nest kernel_pack(const KernelPlan *plan, int i);

/* True where the sizes are enough for a whole run along each side, without which it is wrong. */
Expr kernel_condition(const KernelPlan *plan);

/* The rest is for those three files. */
typedef struct {
    const KernelPlan *plan;
    const Plane *plane;
    const GroupTiling *tiling;
    const Nest *nest;
    Scope scope;
    Code *code;
    Expr thread, part; /* in the work-group, and along the depth */
    Expr groups[SIDES], threads[SIDES];
    int64_t part_stride; /* from a thread to the one with the next part */
    int next_id;
    Value *staged[SIDES][MOST_SHARED]; /* in local memory, or packed */
} Writer;

Expr writer_int(const Writer *w, int64_t number);

/* A variable for the loop or the declaration that the caller writes. */
Expr writer_axis(Writer *w, OwnAxis axis, const char *name, Dim extent);

Vectors writer_vectors(Writer *w, int64_t lanes);

/* An array of the kernel's own, in the address space that `kind` names. */
Value *writer_array(Writer *w, const char *kind, DType dtype, int64_t count, const char *what);

/* A load by offset, from an array that is called x`id`. */
Value *flat_value(Interner *interner, int id, DType dtype);

/* Which of the group's runs along a side is a thread's own run number `own`. */
Expr writer_run(const Writer *w, Side side, int64_t own);

/* Where a run starts, counted over all groups. One that would pass the end is moved back, so that
 * every thread computes points that exist, and only stores need conditions. */
Expr run_start(const Plane *plane, const GroupTiling *tiling, Side side, Expr run);
Expr writer_start(const Writer *w, Side side, Expr run_in_group);

/* Sets the nest's axes along a side. */
void plane_place(const Plane *plane, Side side, Expr position, Expr index[MAX_AXES]);

/* The nest's axes at a thread's row, and a lane of one of its vectors. */
void writer_point(const Writer *w, int64_t row, int64_t vector, Expr lane, Expr index[MAX_AXES]);

void sharing_declare(Writer *w);
void sharing_copy(Writer *w, Expr first_term);

/* The term at a point, read from where its parts are shared. `step` counts from the chunk's start.
 */
Expr sharing_term(const Writer *w, int64_t row, int64_t vector, Expr lane, Expr term, Expr step);

/* Returns the array that then has a thread's totals, row by row. */
Value *sums_write(Writer *w);
