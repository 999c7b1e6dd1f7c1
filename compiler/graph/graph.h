/* The graph: regions of nodes, in the order they run, over dense row-major values. */
#pragma once

#include "base/json.h"
#include "ir/nest.h"
#include "schedules/operators/builtin.h"

typedef struct Graph Graph;
typedef struct Node Node;

typedef struct {
    GPtrArray *parameters; /* of Value */
    GPtrArray *nodes;      /* of Node */
    GPtrArray *results;    /* of Value: may repeat, and may be constants, parameters or captures */
} Region;

typedef enum {
    /* output[axes] = body. Axis i runs over dimension i of the output. */
    NODE_MAP,

    /* output[axes] = finish, in which EXPR_TOTAL is `body` reduced over `domain`. Axis rank + i
     * runs over dimension i of the domain. */
    NODE_REDUCE,

    /* The memory of inputs[0] under another shape of the same count. */
    NODE_RESHAPE,

    /* A copy of the bytes of inputs[0], as another type of the same size. */
    NODE_BITS,

    /* A kernel of schedules/: see Tuned. */
    NODE_TUNED,

    /* The output starts as a copy of inputs[0]. Then at each point of `domain` in row-major order,
     * where axis i runs over its dimension i, output.flat[target] = reducer(itself, body). A point
     * is skipped if its target is negative or fails a check. */
    NODE_SCATTER,

    /* x[outer,n,inner] -> the running `reducer` (SUM or PRODUCT) along n, inclusive. */
    NODE_CUMULATE,

    /* x[rows,n] -> i64[rows,k]: the positions of each row's k greatest (`reducer` MAX) or least
     * (MIN), best first, ties by lower position. NaN counts as greatest. 0 <= k <= n holds. */
    NODE_TOP_K,

    /* x[n,width] -> i64[n]: the stable order that sorts the rows lexicographically, NaN last. */
    NODE_SORT_ROWS,

    /* bool[n] -> i64[count]: the positions that are true, rising. Binds count, at most n. */
    NODE_NONZERO,

    /* f32 boxes[batches,n,4] as two opposite corners (y1,x1,y2,x2), f32 scores[batches,classes,n],
     * and three scalars: i64 most boxes for a class, f32 overlap, f32 least score -> i64[count,3]
     * of (batch, class, box). Within each batch and class, boxes scoring above the least are taken
     * best first, ties by lower position, unless their intersection over union with one already
     * taken exceeds the overlap. Binds count, at most batches * classes * n. */
    NODE_NMS,

    /* x[rows,n,parts] -> y[rows,bins,parts], f32 or f64, where 1 part is a real number and 2 a
     * complex one: the first bins of each row's Fourier transform, or if `body`, a constant bool,
     * of the inverse. `domain` holds the transform's length, to which a row is cut or padded with
     * zeros. If y is real, x is the first half of a spectrum whose other half mirrors it. */
    NODE_FOURIER,

    /* -> a u64 scalar: a key for random numbers, which is new each time that the node runs. `body`,
     * a constant, is the node's own seed, or if negative its stream of the handle's seed. */
    NODE_DRAW,

    /* A decoder's cache: a result of the graph that is inputs[0], an input that nothing else reads,
     * followed along `axis` by inputs[1]. With inputs[2], an i64 for each entry of axis 0, the new
     * part starts there instead, and zeros follow it. The one value that is not dense: its memory
     * has as many positions along the axis as the symbol that it binds, so only the strides of a
     * tuned node can read it. With inputs[0] alone, it is a dense copy of that. */
    NODE_APPEND,

    /* x[rows,features] of f32 or f64, and the tables of hone_trees.h: the roots, tests and votes,
     * and for f64 the limits -> f64[rows,targets]: the `reducer` (SUM, MIN or MAX) of the votes of
     * the leaves that each row reaches. The least or greatest of none is NaN. */
    NODE_FOREST,

    /* Binds its one symbol to `body`, an i64 without axes. No outputs. */
    NODE_BIND,

    /* Fails the run with `message` unless `body`, a bool without axes, holds. No outputs. */
    NODE_CHECK,

    /* Runs regions[0] if inputs[0], a bool scalar, and otherwise regions[1]. Neither has
     * parameters. The outputs are the results of the one that ran. */
    NODE_IF,

    /* inputs[0] is a bool scalar, and the next `carried` inputs are the first values of the
     * parameters of regions[0]. Runs the region with the symbol `counter` = 0, 1, ... while
     * counter < trips and the condition holds. The results are the next condition, the next carried
     * values, and then scans. The outputs are the last carried values, and then each scan stacked
     * along a new first axis, whose size is the number of trips made. A scan whose shape changes
     * between trips fails the run. */
    NODE_LOOP,

    NODE_LIMIT,
} NodeKind;

enum { MAX_CALL_ARGUMENTS = 20, MAX_OFFSETS = 4 };

/* The inputs and outputs come in the order of workload_operands. They are taken as plain memory:
 * their own shapes may be any with the right count. Weights need not be constants. A free size may
 * be 0 at run time: then the kernel is not to be called, and the output, if not empty, is zeros.
 * Where the operator takes no size at run time, the run fails at any but those of the samples. */
typedef struct {
    Workload workload;   /* with a typical size for each free key */
    Dim free[KEY_LIMIT]; /* the size of each key known only at run time; NULL for the rest */

    /* The call's arguments, which mean something only to the operator: sizes and f32 constants, up
     * to the first NULL. */
    Expr arguments[MAX_CALL_ARGUMENTS];
    /* Not NULL for inputs that the arguments lay out inside larger values: the elements to skip. */
    Dim offsets[MAX_OFFSETS];

    int layer; /* its place in the graph's `roundable`, from 1; or 0 */
} Tuned;

struct Node {
    NodeKind kind;
    const char *name; /* of the source model's node, for messages: any text at all */

    /* Everything that it reads: first the `operands` that its kind lists, and then, once each,
     * the other values that its expressions load or its regions capture. */
    Value **inputs;
    int input_count, operands;
    Value **outputs;
    int output_count;

    /* The symbols that get their values here. In If and Loop, each is a whole dimension of an
     * output or parameter, and takes the size of whatever arrives there; that of a scan is 0 after
     * no trips. A carried value's parameter and output have the same shape. `counter` is not
     * listed. */
    Dim *binds;
    int bind_count;

    Expr body, finish, target;
    Shape domain;
    Reducer reducer;
    bool converts;       /* a Map that is a cast written by the model, until the first pass */
    const char *message; /* names the node, as the text of an EXPR_CHECK does */
    Tuned *tuned;
    int axis;

    Region *regions[2];
    int carried;
    Dim counter, trips;
};

/* Each dimension of an input is a constant or a symbol. A symbol takes its value from the first
 * input that has it, and the others must agree. Any other dimension is never negative by the time
 * that its node runs, but a tensor's count may still overflow or exceed memory. */
struct Graph {
    Interner *interner;
    Region *main;            /* its parameters are the inputs, and its results the outputs */
    GPtrArray *input_names;  /* of char, one for each parameter */
    GPtrArray *output_names; /* of char, one for each result */
    GPtrArray *values;       /* every Value ever made, by id, in use or not */
    GPtrArray *regions;      /* every Region ever made */
    GPtrArray *data_files;   /* of char: the files beside the model that constants came from */
    bool has_custom_ops;     /* a node came from one of the user's --op */
    GHashTable *ties;        /* from an input's symbol to the Dim that a run checks it to equal */
    int streams;             /* of random numbers, so far: see NODE_DRAW */

    /* From the position of a result whose rank varies to that rank, a Dim. Further axes are 1. */
    GHashTable *output_ranks;

    json_t *decisions; /* a plan's, which the passes follow; may be NULL */
    GArray *roundable; /* see program_roundable; NULL until it is needed */
    int observed;      /* the last results, which hold statistics for calibration */
};

Graph *graph_new(void);
void graph_free(Graph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Graph, graph_free)

/* "map" */
const char *node_kind_name(NodeKind kind);

/* The value whose memory this one is, through any reshapes. */
Value *value_storage(Value *value);

/* The loops of a Map, a Reduce or a scatter. */
Nest node_nest(const Node *node);

/* Calls `visit` for each node in order, and for those in its regions straight after it. */
void region_walk(const Region *region, void (*visit)(Node *node, void *context), void *context);

/* Whether its keys and operands are those of builtin.h. A nest's and a user's kernel's are not. */
bool tuned_is_builtin(const Tuned *tuned);

KeySet tuned_free_keys(const Tuned *tuned);

/* The size of a key, free or not. */
Dim tuned_size(Interner *interner, const Tuned *tuned, Key key);

/* The workload when symbol i is symbols[i]. False if those sizes make none, as 0 does not. */
bool tuned_workload_at(const Tuned *tuned, const int64_t *symbols, Workload *workload);

/* Checks what this header promises. A failure is a fault in hone. */
bool graph_verify(const Graph *graph, GError **error);

/* One line for each node. */
char *graph_format(const Graph *graph);
