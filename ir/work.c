#include "ir/work.h"

double shape_points(const Shape *shape, const int64_t *symbols) {
    double points = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        points *= (double)MAX(dim_evaluate(shape->dims[axis], symbols), 0);
    return points;
}

static int count_operations(Expr x, GHashTable *seen) {
    if (!x || x->op <= EXPR_LOAD || !g_hash_table_add(seen, (void *)x))
        return 0;
    int count = (x->uses & (USES_LOAD | USES_TOTAL)) && x->op != EXPR_WATCH;
    for (int i = 0; i < x->count; i++)
        count += count_operations(x->args[i], seen);
    return count;
}

int expr_operations(Expr x) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    return count_operations(x, seen);
}

double nest_operations(const Nest *nest, const int64_t *symbols) {
    int body = expr_operations(nest->body);
    double each = nest->kind == NEST_MAP ? MAX(body, 1)
                                         : shape_points(&nest->domain, symbols) * (body + 1) +
                                               expr_operations(nest->finish);
    return shape_points(&nest->shape, symbols) * each;
}
