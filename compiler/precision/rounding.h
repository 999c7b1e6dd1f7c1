/* What the files of the pass "precision" share. */
#pragma once

#include "compiler/graph/edit.h"
#include "compiler/precision/precision.h"

#define FORMAT_BIT(format) (1U << (format))

/* A sum with this is rounded to a whole number. */
#define ROUNDER 0x1.8p23F

typedef struct Edge Edge;

/* A dense layer or convolution of f32, with constant weights. */
typedef struct {
    RoundableLayer listed;
    Node *node;
    Region *region;
    int64_t filters, terms, channels, groups;

    unsigned wanted; /* the formats to build, without FORMAT_EXACT */
    Edge *x, *y;     /* y is NULL unless a layer reads the result */
    Edge *residual;  /* NULL unless it is added before the activation */

    /* Bools, which are constants except with switches. */
    Expr is_int8, gives_bytes;
} Layer;

/* What calibration saw of each channel. */
typedef struct {
    float *low, *high; /* with headroom; low is 0 if no channel was ever negative */
    float *mean, *deviation;
} Statistics;

/* A byte q of channel c stands for (q - zero) * step[c] + offset[c]. */
typedef struct {
    int zero;
    float *step, *offset;
} Grid;

/* A tensor with channels last, on its way to the layers of one region. */
struct Edge {
    Value *value;
    Region *region;
    int64_t channels;

    Layer *observer;  /* the first layer that needs its statistics, if any does */
    const char *role; /* "x" or "residual", for that layer */
    Statistics *statistics;

    GPtrArray *layers; /* those that multiply it, and could in int8 */
    GPtrArray *adders; /* the same for those that add it as a residual */
    int takers;        /* the nodes that read it and could read bytes */

    Edge *next;    /* if only a max pool or a concat reads it, the result of that */
    int64_t first; /* and where its channels start there */
    Edge *stream;  /* the last of the tensors that it is summed into, or itself */
    Grid grid;     /* without steps if it cannot be rounded */

    Expr wants_bytes;        /* whether its readers are all best served with bytes */
    Value *bytes;            /* what its producer gives, if it gives bytes */
    Value *factors, *shifts; /* the constants that quantise it, once made */
};

typedef struct {
    Builder *b;
    GPtrArray *layers; /* of Layer, in the order that they run */
    GPtrArray *edges;  /* of Edge, each before those that it is computed from */
    GHashTable *layer_of, *edge_of;
    GHashTable *shared; /* the strips made for weights that several layers read */
    Value *switches;    /* may be NULL */
} Rounding;

/* Zeros that last as long as the graph. */
static inline float *floats_new(const Rounding *r, int64_t count) {
    return interner_alloc(r->b->interner, count * sizeof(float));
}

/* ---- layers.c ---- */

/* Of Layer. It reads all their weights. */
GPtrArray *find_layers(const Graph *graph);

/* Of RoundableLayer. */
GArray *list_layers(const GPtrArray *layers);

/* The weights of a filter, in their own memory or else in `room`. */
const float *layer_filter(const Layer *layer, int64_t filter, float *room);
float layer_bias(const Layer *layer, int64_t filter);
Value *layer_residual(const Layer *layer);

/* A filter's terms are runs of channels / groups consecutive channels, which start at this one. */
int64_t layer_first_channel(const Layer *layer, int64_t filter);

Value *build_floats(Builder *b, const float *numbers, int64_t count);

/* ---- decisions.c ---- */

/* Sets what is wanted of each layer, or fails the builder. */
void read_formats(Rounding *r, const json_t *decisions);

/* ---- edges.c ---- */

void find_edges(Rounding *r);
Edge *edge_of_result(const Rounding *r, const Region *region, const Node *node);

/* Which tensors stay in bytes, given the grids and each layer's is_int8. */
void choose_bytes(Rounding *r);

/* Of Expr: the loads of a Map that only chooses among them, as a concat does; else NULL. */
GPtrArray *chosen_loads(const Node *node);

/* ---- calibration.c and observe.c ---- */

/* The rows of an observed tensor, f64[OBSERVED_ROWS,channels]. Those before OBSERVED_SUM combine by
 * their maximum, and the rest by their sum. */
enum {
    OBSERVED_HIGH,
    OBSERVED_MINUS_LOW,
    OBSERVED_SUM,
    OBSERVED_SQUARES,
    OBSERVED_COUNT,
    OBSERVED_ROWS,
};

char *edge_name(const Edge *edge);
void observe_edges(Rounding *r);

/* Gives the edges their statistics, where those are finite, or fails the builder. */
void read_calibration(Rounding *r, const json_t *calibration);

/* ---- grids.c ---- */

void choose_grids(Rounding *r);

/* Whether saturating to the grid, after a clamp at its zero, is that activation. */
bool grid_applies(const Edge *edge, Activation activation);

/* ---- bytes.c ---- */

Value *build_bytes(Rounding *r, Edge *edge);
Value *build_from_bytes(Rounding *r, const Edge *edge, Value *bytes);

/* The node's result in bytes, if it is a max pool or concat of some; else NULL. */
Value *build_moved_bytes(Rounding *r, const Node *node, Edge *result);

/* ---- int8.c and weight_formats.c ---- */

Tuned int8_tuned(const Layer *layer, bool to_bytes);

/* Gives bytes if `to_bytes`, and otherwise f32. `residual` stands for the layer's own. */
Value *build_int8_layer(Rounding *r, const Layer *layer, Value *residual, bool to_bytes);

/* The formats of narrower weights that the layer can take. */
unsigned weight_formats(const Layer *layer, float largest_weight);
Value *build_narrow_layer(Rounding *r, const Layer *layer, Format format);
