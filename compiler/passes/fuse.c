/* Fusion: a load of a Map's result becomes that Map's body. It stops where work would be repeated
 * or indexing would need division. */
#include "compiler/passes/rewrite.h"

enum { MAX_FUSED_SIZE = 1500, MAX_CHEAP_SIZE = 24 };

typedef struct {
    Builder *b;
    const Node *reader;
    bool elementwise_only;
    const Body *body, *finish; /* the reader's, as they were before any fusion */
    int size;                  /* of the reader's body so far */
} Fusion;

/* Views and patterns of indices, which cost no more to recompute than to load. */
static bool is_cheap(Expr body) {
    if (body->op != EXPR_LOAD)
        return !(body->uses & USES_LOAD) && body->size <= MAX_CHEAP_SIZE;
    Dim strides[MAX_RANK], base = NULL;
    return expr_strides(load_offset(body), MAX_RANK, strides, &base);
}

/* Whether the reader visits each element of the load's value at most once. */
static bool reads_once(const Node *reader, Expr load) {
    const Shape *shape = &reader->outputs[0]->shape;
    Index axes = shape_axes(shape), inner = domain_axes(shape, &reader->domain);
    uint32_t all = 0;
    for (int i = 0; i < shape->rank + reader->domain.rank; i++)
        all |= (i < shape->rank ? axes.at[i] : inner.at[i - shape->rank])->axes;
    Dim strides[MAX_AXES], base = NULL;
    if (load->axes != all || !expr_strides(load_offset(load), MAX_AXES, strides, &base))
        return false;
    Dim terms = shape_count(load->interner, &reader->domain);
    return reader->kind == NODE_MAP ||
           expr_mul(value_count(reader->outputs[0]), terms) == value_count(load->value);
}

/* A norm reads x - mean twice, and the subtraction is quicker than a trip through memory. */
static bool only_centres(const Node *map) {
    Expr body = map->body;
    return body->op == EXPR_SUB && is_elementwise(body->args[0], &map->outputs[0]->shape) &&
           body->args[1]->op == EXPR_LOAD && body->args[1]->axes != body->axes &&
           producer_of(body->args[1]->value, NODE_REDUCE);
}

static bool should_fuse(const Fusion *fusion, const Node *map, Expr load) {
    if (is_cheap(map->body) || (!fusion->elementwise_only && only_centres(map)))
        return true;
    const Value *storage = map->outputs[0];
    int loads = body_load_count(fusion->body, storage) + body_load_count(fusion->finish, storage);
    if (storage->readers != 1 || loads != 1)
        return false;
    const Node *reader = fusion->reader;
    return fusion->elementwise_only
               ? reader->kind == NODE_MAP && is_elementwise(load, &reader->outputs[0]->shape)
               : reads_once(reader, load);
}

/* Merging axes divides the index, but often not the offset: then the load can use that. */
static Expr load_without_division(Expr x, void *b) {
    if (x->op != EXPR_LOAD || !divides_axes(x))
        return x;
    Expr offset = flat_offset(x);
    return divides_axes(offset)
               ? x
               : expr_load(build_alias(b, x->value, SHAPE(value_count(x->value))), &offset);
}

static Expr fuse_load(Expr x, void *context) {
    Fusion *fusion = context;
    const Node *map = x->op == EXPR_LOAD ? producer_of(x->value, NODE_MAP) : NULL;
    if (!map || !should_fuse(fusion, map, x) || fusion->size + map->body->size > MAX_FUSED_SIZE)
        return x;
    Expr body = unfold(x);
    if (x->value != map->outputs[0] && divides_axes(body)) {
        body = expr_rewrite(body, load_without_division, fusion->b);
        if (divides_axes(body))
            return x;
    }
    fusion->size += body->size;
    return body;
}

static Value *fuse_into(Builder *b, Node *node, bool elementwise_only) {
    if (node->kind > NODE_REDUCE)
        return NULL;
    g_autoptr(Body) before = body_new(node->body);
    g_autoptr(Body) finish = body_new(node->finish);
    Fusion fusion = {b, node, elementwise_only, before, finish, node->body->size};
    Expr body = expr_rewrite(node->body, fuse_load, &fusion);
    return body == node->body ? NULL
                              : rebuild_node(b, node, &node->outputs[0]->shape, body, node->finish);
}

/* Keeps each chain after a tuned node apart from what moves or reduces its result, so that the
 * chain can become an epilogue. */
Value *fuse_elementwise(Builder *b, Node *node) {
    return fuse_into(b, node, true);
}

Value *fuse_maps(Builder *b, Node *node) {
    return fuse_into(b, node, false);
}
