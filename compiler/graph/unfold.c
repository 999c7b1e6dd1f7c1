/* Looking through a load, to the Map behind it. */
#include "compiler/graph/edit.h"

Node *producer_of(Value *value, NodeKind kind) {
    Node *node = value_storage(value)->node;
    return node && node->kind == kind ? node : NULL;
}

static Shape part_of(const Shape *shape, int first, int end) {
    Shape part = {.rank = end - first};
    for (int axis = first; axis < end; axis++)
        part.dims[axis - first] = shape->dims[axis];
    return part;
}

void find_group(Interner *interner, const Shape *from, const Shape *to, int i, int j, int *i_end,
                int *j_end) {
    for (*i_end = i + 1; *i_end < from->rank; ++*i_end)
        for (*j_end = j + 1; *j_end < to->rank; ++*j_end)
            if (shape_product(interner, from, i, *i_end) == shape_product(interner, to, j, *j_end))
                return;
    *i_end = from->rank;
    *j_end = to->rank;
}

/* Runs of axes are converted apart, so that a guarded index upsets no other. */
Index reindex(Interner *interner, const Shape *from, const Expr *index, const Shape *to) {
    Index result = {0};
    for (int i = 0, j = 0, i_end = 0, j_end = 0; j < to->rank; i = i_end, j = j_end) {
        find_group(interner, from, to, i, j, &i_end, &j_end);
        Shape source = part_of(from, i, i_end), target = part_of(to, j, j_end);
        Index part = shape_unravel(&target, shape_offset(interner, &source, index + i));
        for (int axis = j; axis < j_end; axis++)
            result.at[axis] = part.at[axis - j];
    }
    return result;
}

Expr unfold(Expr load) {
    const Node *map = load->op == EXPR_LOAD ? producer_of(load->value, NODE_MAP) : NULL;
    if (!map)
        return load;
    const Shape *shape = &map->outputs[0]->shape;
    if (load->value == map->outputs[0])
        return expr_substitute(map->body, load->args, shape->rank);
    Index index = reindex(load->interner, &load->value->shape, load->args, shape);
    return expr_substitute(map->body, index.at, shape->rank);
}
