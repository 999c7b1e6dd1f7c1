/* A pipeline: a formula's arrays as stages, rewritten and placed as the knobs of its structure say.
 *
 * A root is a stage that is computed whole, tile by tile. Its members are computed for each of its
 * tiles, into small buffers that each thread has to itself. Together they are a group. */
#pragma once

#include "ir/formula/formula.h"

typedef enum { AT_ROOT, AT_TILE, AT_ROWS, AT_READER, PLACEMENTS } Placement;

enum { PLACEMENT_LEVELS = 3, PRODUCT_ORDERS = 4 };

/* A float sum of more terms drifts, as each rounds against a total far larger than itself. */
enum { LONGEST_SUM = 1 << 14 };

/* These are wishes: where one cannot be met, the nearest thing that is right is done. */
typedef struct {
    int product_order; /* 0 as written; else which of the cheapest pairs of factors goes first */
    int unrolls;       /* short sums and windows are written out */
    Placement places[PLACEMENT_LEVELS]; /* by distance from the outputs; the last is for the rest */
} Structure;

/* The indices along one axis that a tile of the root needs: from low + the sum of slopes[a] times
 * the tile's first index along axis a, to the same with `high` and its last. */
typedef struct {
    bool whole;
    int64_t low, high, slopes[MAX_AXES];
} Span;

typedef struct Stage Stage;
struct Stage {
    const char *name;
    Value *value;
    Value *flat; /* stands for it in loads with one offset; both have the stage's number as id */
    int operand; /* its position in a call's tensors, or -1 */

    /* The rest is not for inputs. Once grouped, it loads all but members by their offsets. */
    Nest nest;
    const char *axis_names[MAX_AXES];
    int level; /* from 1, which of the structure's placements it follows; 0 if it must be whole */
    Placement place;
    Stage *root;
    Span spans[MAX_AXES]; /* a root's are the tile itself; a member's domain is whole */
    int rolled;           /* the axis along which its buffer is a ring, or -1 */
    bool is_pack;
    struct Profile *profile;
};

typedef struct {
    Interner *interner;
    int64_t symbols[MAX_FORMULA_SIZES]; /* the sizes that decisions are made for */
    GPtrArray *numbered;                /* every Stage, inputs too */
    GPtrArray *stages;                  /* those to compute, producers first */
    Structure met;                      /* the wishes that made a difference; the others are 0 */
    int levels;                         /* how many of the placements have stages */
} Pipeline;

/* It lives in the formula's interner. */
Pipeline *pipeline_new(const Formula *formula, const Structure *structure, int threads);

/* The same before any of its steps, with a stage for each array. */
Pipeline *pipeline_as_written(const Formula *formula);

void pipeline_free(Pipeline *pipeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pipeline, pipeline_free)

/* NOLINTBEGIN(bugprone-macro-parentheses): `stage` is declared */
#define FOR_STAGES(stage, pipeline)                                                                \
    for (Stage **stage##_at = (Stage **)(pipeline)->stages->pdata, *stage;                         \
         stage##_at < (Stage **)(pipeline)->stages->pdata + (pipeline)->stages->len &&             \
         ((stage) = *stage##_at, true);                                                            \
         stage##_at++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A new stage that is computed just before the reader, and named after it. */
Stage *pipeline_insert(Pipeline *pipeline, const Stage *reader, const char *suffix, Nest nest);

static inline Stage *stage_loaded(const Pipeline *pipeline, Expr load) {
    return pipeline->numbered->pdata[load->value->id];
}

static inline bool stage_is_member(const Stage *stage) {
    return stage->root && stage->root != stage;
}

static inline int axis_count(const Nest *nest) {
    return nest->shape.rank + nest->domain.rank;
}

static inline uint32_t axis_bit(int axis) {
    return 1U << axis;
}

/* The axes of the shape, and those of the domain. */
static inline uint32_t shape_bits(const Nest *nest) {
    return axis_bit(nest->shape.rank) - 1;
}

static inline uint32_t domain_bits(const Nest *nest) {
    return axis_bit(axis_count(nest)) - 1 - shape_bits(nest);
}

int64_t pipeline_extent(const Pipeline *pipeline, const Nest *nest, int axis);

/* The product of the extents of those axes. */
double pipeline_points(const Pipeline *pipeline, const Nest *nest, uint32_t axes);

/* The distinct loads of the body and then of the finish, as a GPtrArray of Expr. */
GPtrArray *nest_loads(const Nest *nest);
void nest_rewrite(Nest *nest, Expr (*change)(Expr x, void *context), void *context);

int stage_count_loads(const Stage *reader, const Stage *stage);

/* Each axis as itself: what to start from for expr_substitute. */
void nest_axes(const Nest *nest, Expr index[MAX_AXES]);

/* Adds to a set the parts of x that are evaluated whenever it is. */
void expr_add_certain(Expr x, GHashTable *certain);

/* The distinct operations on data in it. */
int expr_work(Expr x);

/* The same number as a float if it is a half, which is how halves are held. */
Expr expr_widened(Expr x);

/* Gives a Reduce another body, which may be a float where it was a half. In the finish, the total
 * is then multiplied by `factor` unless that is NULL; it is never rounded to a half on the way. */
void nest_set_body(Nest *nest, Expr body, Expr factor);

/* Whether it has a min or max of two floats, either of which may be a NaN. */
bool expr_takes_extremes(Expr x);

/* Whether a part of its reduction can wait in the result for the next. */
bool nest_can_accumulate(const Nest *nest);

/* The steps of pipeline_new, in order. Those that give a bool say whether they changed anything. */
void relax_guards(Stage *stage);
void hoist_padding(Pipeline *pipeline, Stage *stage);
void hoist_halves(Pipeline *pipeline, Stage *stage);
bool order_product(Pipeline *pipeline, Stage *stage, int order);

void share_long_reduction(Pipeline *pipeline, Stage *stage); /* the part for many threads */
void split_long_reduction(Pipeline *pipeline, Stage *stage, int threads);
bool unroll_reduction(Stage *stage);
void place_stages(Pipeline *pipeline, const Structure *structure);
void group_stages(Pipeline *pipeline);

/* The span of an index that the reader loads from an axis of that size. */
Span span_of_index(const Stage *reader, Expr index, Dim size);
