/* A table that a Map reads many times, and across its rows, is transposed once so that the Map's
 * loads are vectors. Sinking transposes leaves the angles of a rotary embedding like that. */
#include "compiler/passes/rewrite.h"

enum { SHORTEST_ROW = 8 };

typedef struct {
    Builder *b;
    const Shape *shape;
} Reader;

static bool has_plain_index(Expr load) {
    for (int i = 0; i < load->count; i++)
        if (load->args[i]->op != EXPR_AXIS && !expr_is(load->args[i], 0))
            return false;
    return true;
}

static Expr transpose_table(Expr x, void *context) {
    const Reader *reader = context;
    if (x->op != EXPR_LOAD || !has_plain_index(x) || __builtin_popcount(x->axes) < 2)
        return x;
    Shape table = *reader->shape;
    for (int axis = 0; axis < table.rank; axis++)
        if (!(x->axes >> axis & 1))
            table.dims[axis] = build_dim(reader->b, 1);
    Index index = shape_axes(&table);
    Expr step = expr_slope(load_offset(x), index.at[table.rank - 1], NULL);
    bool repeated = !shape_equal(&table, reader->shape);
    /* Under a guard, the Map's axes may run past the table's. */
    bool whole = shape_count(x->interner, &table) == value_count(x->value);
    if (!repeated || !whole || !(x->axes >> (table.rank - 1)) || !step || expr_is(step, 1))
        return x;
    return expr_load(build_map(reader->b, &table, x), index.at);
}

Value *transpose_tables(Builder *b, Node *node) {
    if (node->kind != NODE_MAP)
        return NULL;
    const Shape *shape = &node->outputs[0]->shape;
    if (shape->rank < 3 || shape->dims[shape->rank - 1]->low < SHORTEST_ROW)
        return NULL;
    Expr body = expr_rewrite(node->body, transpose_table, &(Reader){b, shape});
    return body == node->body ? NULL : build_map(b, shape, body);
}
