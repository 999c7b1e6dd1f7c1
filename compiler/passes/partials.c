/* Threads divide a Reduce by its results, so the extremes of a whole tensor would fall to one
 * thread. They are found for parts of it first, each of which stays in a core's cache. */
#include "compiler/passes/rewrite.h"

enum { PARTS = 8, MOST_RESULTS = 2, FEWEST_TERMS = 1 << 15 };

/* The body's only load, if that runs through all its value in order and nothing else varies along
 * the domain; else NULL. */
static Expr streamed_load(const Node *node) {
    const Shape *shape = &node->outputs[0]->shape;
    g_autoptr(GPtrArray) loads = expr_collect(node->body, EXPR_LOAD);
    if (loads->len != 1)
        return NULL;
    Expr load = loads->pdata[0];
    Index point = domain_axes(shape, &node->domain);
    bool streams = value_count(load->value) == shape_count(load->interner, &node->domain) &&
                   load_offset(load) == shape_offset(load->interner, &node->domain, point.at);
    Expr rest = expr_replace(node->body, load, expr_total(load->interner, load->dtype));
    return streams && !(rest->axes >> shape->rank) ? load : NULL;
}

Value *split_extremes(Builder *b, Node *node) {
    if (node->kind != NODE_REDUCE || (node->reducer != REDUCE_MIN && node->reducer != REDUCE_MAX))
        return NULL;
    const Shape *shape = &node->outputs[0]->shape;
    Dim terms = shape_count(b->interner, &node->domain), count = build_dim(b, PARTS);
    if (shape->rank > 1 || value_count(node->outputs[0])->high > MOST_RESULTS ||
        terms->high < FEWEST_TERMS || !expr_is(expr_mod(terms, count), 0))
        return NULL;
    Expr load = streamed_load(node);
    if (!load)
        return NULL;
    Dim length = expr_floor_div(terms, count);
    Shape parts = shape->rank ? *SHAPE(count, shape->dims[0]) : *SHAPE(count);
    Index i = shape_axes(&parts);
    Expr term = expr_total(b->interner, load->dtype);
    Expr body = expr_substitute(expr_replace(node->body, load, term), i.at + 1, shape->rank);
    Value *rows = build_alias(b, load->value, SHAPE(count, length));
    body =
        expr_replace(body, term, expr_load(rows, (Expr[]){i.at[0], expr_axis(parts.rank, length)}));
    Value *partial = build_reduction(b, &parts, SHAPE(length), node->reducer, body, NULL);
    Expr at[] = {expr_axis(shape->rank, count), shape_axes(shape).at[0]};
    return build_reduction(b, shape, SHAPE(count), node->reducer, expr_load(partial, at),
                           node->finish);
}
