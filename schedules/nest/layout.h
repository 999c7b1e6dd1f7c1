/* Where everything lies, and how large each tile is. What is not a constant is a symbol, which a
 * call works out once from its free sizes and, while tuning, its run-time knobs. */
#pragma once

#include "ir/c_expr.h"
#include "schedules/nest/plan.h"

/* A stage's part of the scratch memory: the whole array, or a thread's buffer. */
typedef struct {
    Dim at;                /* of a whole array that is no operand, in bytes */
    bool is_buffer;        /* it writes to one: a member always, and a root if it is staged */
    Dim own_at;            /* of that, in bytes from the start of the thread's memory */
    Dim strides[MAX_RANK]; /* of a buffer, in elements */
    Dim ring;              /* the mask of the rows of a ring */
    int number;            /* among its root's members */

    /* Of a root. */
    Dim blocks[MAX_AXES], inner, parts, prefetch, ahead;
    int members;
} Room;

typedef struct {
    Dim symbol, value;
    const char *text; /* its C, if it has no value */
} Definition;

typedef struct {
    Pipeline *pipeline;
    const StagePlan *plan; /* packs have no entry */
    bool tuning;
    GArray *definitions; /* of Definition, each after those that it uses */
    Room *rooms;         /* by the stages' ids */
    Dim own_at, own_bytes;
    const char *prefix; /* of its names in C, where a file has several; at first "" */
} Layout;

/* Makes each operand that the plan packs a member of its reader's group. */
void add_packs(Pipeline *pipeline, const StagePlan *plan);

/* After add_packs. The formula's symbols are the free keys, in order. */
Layout layout_new(Pipeline *pipeline, const StagePlan *plan, KeySet free, bool tuning);
void layout_clear(Layout *layout);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Layout, layout_clear)

static inline Room *room_of(const Layout *layout, const Stage *stage) {
    return &layout->rooms[stage->value->id];
}

/* The stage's nest with every load by its offset, and the load of the element that it stores. A
 * buffer's offsets count from where the array's first element would lie. */
Nest layout_nest(const Layout *layout, const Stage *stage, Expr *place);

/* Whether every box of the stage has all of the axis. */
bool layout_is_whole(const Layout *layout, const Stage *stage, int axis);
