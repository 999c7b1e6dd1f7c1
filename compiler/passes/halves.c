/* Arithmetic on f16 and bf16 moves to f32, so that the other passes see the model's f32 twin. Each
 * Map or Reduce of such a type becomes one of f32 and a cast. Later ones read past that cast, which
 * stays only for what needs the rounded value. docs/compiler.md gives the rule. */
#include "compiler/passes/rewrite.h"

#include <math.h>

typedef struct {
    Builder *b;
    GHashTable *done; /* Expr to its widened form */
} Widening;

/* The f32 value that this one rounds in passing; else NULL. */
static Value *unrounded(Value *value) {
    const Node *map = dtype_is_half(value->dtype) ? producer_of(value, NODE_MAP) : NULL;
    if (!map || map->converts || map->body->op != EXPR_CAST)
        return NULL;
    Expr load = map->body->args[0];
    return load->dtype == DTYPE_F32 && is_elementwise(load, &map->outputs[0]->shape) ? load->value
                                                                                     : NULL;
}

/* Whether the last bit of an argument can change the result by far more. A test against 0 or -inf
 * guards a division or a softmax, and must see what that sees. */
static bool needs_rounding(Expr x) {
    switch (x->op) {
    case EXPR_CAST:
        return x->dtype != DTYPE_F32;
    case EXPR_EQ:
    case EXPR_LT:
    case EXPR_LE:
        return !expr_is(x->args[0], 0) && !expr_is(x->args[1], 0) &&
               !expr_is(x->args[0], -INFINITY) && !expr_is(x->args[1], -INFINITY);
    case EXPR_FLOOR:
    case EXPR_CEIL:
    case EXPR_ROUND:
    case EXPR_REM:
        return true;
    default:
        return x->op != EXPR_IS_NAN && !dtype_is_float(x->dtype);
    }
}

static Expr narrowed(Expr x, DType dtype) {
    return x->op == EXPR_CAST && x->args[0]->dtype == dtype ? x->args[0] : expr_cast(x, dtype);
}

static Expr widen(Widening *w, Expr x);

static Expr with_wide_arguments(Widening *w, Expr x) {
    Expr args[MAX_RANK] = {0};
    for (int i = 0; i < x->count; i++) {
        args[i] = widen(w, x->args[i]);
        if (dtype_is_half(x->args[i]->dtype) && needs_rounding(x))
            args[i] = narrowed(args[i], x->args[i]->dtype);
    }
    Value *exact = x->op == EXPR_LOAD ? unrounded(x->value) : NULL;
    if (exact)
        return expr_load(build_alias(w->b, exact, &x->value->shape), args);
    if (x->op == EXPR_CAST && x->args[0]->dtype == DTYPE_F32 && dtype_is_half(x->dtype))
        return args[0];
    if (x->op == EXPR_TOTAL && dtype_is_half(x->dtype))
        return expr_total(x->interner, DTYPE_F32);
    return x->count ? expr_with_arguments(x, args) : x;
}

/* The same number, in f32 if it was of a half type. */
static Expr widen(Widening *w, Expr x) {
    Expr wide = g_hash_table_lookup(w->done, x);
    if (wide)
        return wide;
    bool plain = !dtype_is_float(x->dtype) && !(x->uses & (USES_LOAD | USES_TOTAL));
    wide = plain ? x : with_wide_arguments(w, x);
    wide = dtype_is_half(wide->dtype) ? expr_cast(wide, DTYPE_F32) : wide;
    g_hash_table_insert(w->done, (void *)x, (void *)wide);
    return wide;
}

typedef struct {
    bool computes, reads_stored;
} Survey;

static void survey(Expr x, void *context) {
    Survey *s = context;
    if (!dtype_is_half(x->dtype))
        return;
    s->computes |= x->op > EXPR_LOAD && x->op < EXPR_SELECT;
    s->reads_stored |= x->op == EXPR_LOAD && !x->value->data && !unrounded(x->value);
}

/* Copies of what exists only in a half type, such as a cache of keys, have nothing to gain. */
static bool only_moves_stored(const Node *node) {
    Survey s = {0};
    expr_walk(node->body, survey, &s);
    return node->kind == NODE_MAP && dtype_is_half(node->body->dtype) && s.reads_stored &&
           !s.computes;
}

static Value *widen_node(Builder *b, Node *node) {
    if (node->kind > NODE_REDUCE)
        return NULL;
    const Value *output = node->outputs[0];
    bool ranks = node->kind == NODE_REDUCE && reducer_gives_position(node->reducer);
    if (ranks || (node->converts && dtype_is_half(output->dtype)) || only_moves_stored(node))
        return NULL;
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    Widening w = {b, done};
    Expr body = widen(&w, node->body), finish = node->finish ? widen(&w, node->finish) : NULL;
    if (body == node->body && finish == node->finish)
        return NULL;
    return build_cast(b, rebuild_node(b, node, &output->shape, body, finish), output->dtype);
}

/* By the ids of values. */
typedef struct {
    bool *from_half; /* it is, or is computed from, a half that is no constant */
    bool *cast_back; /* a conversion reads it */
    bool any;
} Origins;

static void trace(Node *node, void *context) {
    Origins *o = context;
    bool from_half = false;
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        o->any |= dtype_is_half(input->dtype);
        from_half |= o->from_half[input->id] || (dtype_is_half(input->dtype) && !input->data);
    }
    for (int i = 0; i < node->output_count; i++) {
        o->any |= dtype_is_half(node->outputs[i]->dtype);
        o->from_half[node->outputs[i]->id] = from_half;
    }
    if (node->converts)
        o->cast_back[value_storage(node->inputs[0])->id] = true;
}

/* A model that went up to f32 for a softmax or a norm comes down again only to match types. */
static void forget_return(Node *node, void *context) {
    const Origins *o = context;
    if (node->converts && node->inputs[0]->dtype == DTYPE_F32 &&
        o->from_half[node->inputs[0]->id] && !o->cast_back[node->outputs[0]->id])
        node->converts = false;
}

void widen_halves(Builder *b) {
    guint count = b->graph->values->len;
    g_autofree bool *marks = g_new0(bool, 2 * (gsize)count);
    Origins origins = {marks, marks + count, false};
    region_walk(b->graph->main, trace, &origins);
    if (!origins.any)
        return;
    region_walk(b->graph->main, forget_return, &origins);
    graph_rewrite(b, &(Pass){.rewrite = widen_node});
}
