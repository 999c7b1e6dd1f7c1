/* Loads. An index is proved to be in range, or shown to leave it, or checked at run time. */
#include "ir/formula/builder.h"
#include "ir/intern.h"
#include "ir/scalar.h"

#include <inttypes.h>

enum { MOST_POINTS = 4096, LARGEST_EVALUATED = 1000, OPERATIONS_PER_STEP = 64 };

typedef struct {
    const int64_t *symbols;
    int64_t axes[MAX_OPEN_INDICES];
} Point;

/* False if it depends on data there. */
static bool evaluate(const Point *point, Expr x, Scalar *value) {
    Scalar first, second;
    if (x->op <= EXPR_AXIS) {
        const int64_t *known = x->op == EXPR_AXIS ? point->axes : point->symbols;
        *value = x->op == EXPR_CONST ? x->constant : (Scalar){known[x->number]};
        return true;
    }
    if (x->op <= EXPR_LOAD || x->op == EXPR_CHECK || !evaluate(point, x->args[0], &first))
        return false;
    DType dtype = x->args[0]->dtype;
    if (x->count == 3)
        return evaluate(point, x->args[first.integer ? 1 : 2], value);
    if (x->count == 1) {
        *value = x->op == EXPR_CAST ? scalar_cast(dtype, x->dtype, first)
                                    : scalar_unary(x->op, dtype, first);
        return true;
    }
    if (!evaluate(point, x->args[1], &second))
        return false;
    *value = scalar_binary(x->op, dtype, first, second);
    return true;
}

static bool is_reached(const Builder *builder, const Point *point) {
    Scalar holds;
    for (guint i = 0; i < builder->conditions->len; i++)
        if (!evaluate(point, builder->conditions->pdata[i], &holds) || !holds.integer)
            return false;
    return true;
}

/* Mistakes show at the ends of ranges, or next to them if a condition rules the ends out. So the
 * low bits of `number` choose each axis's end, and the high bits whether to step inwards. */
static void choose_point(Point *point, const int64_t *extents, uint32_t axes, uint64_t number) {
    uint64_t inwards = number >> __builtin_popcount(axes);
    for (int axis = 0; axis < MAX_OPEN_INDICES; axis++) {
        if (!(axes >> axis & 1))
            continue;
        int64_t last = extents[axis] - 1, step = MIN((int64_t)(inwards & 1), last);
        point->axes[axis] = number & 1 ? last - step : step;
        number >>= 1;
        inwards >>= 1;
    }
}

/* Looks for a point that is certainly evaluated, where the index is outside [0, size). */
static bool find_escape(Builder *builder, Expr index, int64_t size, Point *point, Scalar *value) {
    uint32_t axes = index->axes;
    int64_t cost = index->size, extents[MAX_OPEN_INDICES] = {0};
    for (guint i = 0; i < builder->conditions->len; i++) {
        Expr condition = builder->conditions->pdata[i];
        axes |= condition->axes;
        cost += condition->size;
    }
    for (int axis = 0; axis < builder->index_count; axis++)
        extents[axis] = dim_evaluate(builder->indices[axis].extent, builder->symbols);
    int count = MIN(1 << 2 * MIN(__builtin_popcount(axes), 8), MOST_POINTS);
    for (int number = 0; number < count && cost <= LARGEST_EVALUATED; number++) {
        if ((builder->prover.effort -= 1 + cost / OPERATIONS_PER_STEP) < 0)
            break;
        choose_point(point, extents, axes, number);
        if (!is_reached(builder, point))
            continue;
        if (evaluate(point, index, value) ? value->integer < 0 || value->integer >= size
                                          : index->low >= size || index->high < 0)
            return true;
    }
    return false;
}

static char *describe_point(const Builder *builder, const Point *point, uint32_t axes) {
    GString *text = g_string_new("");
    for (int axis = 0; axis < builder->index_count; axis++)
        if (axes >> axis & 1)
            g_string_append_printf(text, "%s%s = %" PRId64, text->len ? ", " : " at ",
                                   builder->indices[axis].name, point->axes[axis]);
    return g_string_free(text, FALSE);
}

static bool may_stay_inside(Builder *builder, const Token *name, int axis, Expr index, Dim extent) {
    int64_t size = dim_evaluate(extent, builder->symbols);
    Point point = {.symbols = builder->symbols};
    Scalar value = {0};
    if (!find_escape(builder, index, size, &point, &value))
        return true;
    if (!evaluate(&point, index, &value))
        value.integer = index->high < 0 ? index->low : index->high;
    g_autofree char *where = describe_point(builder, &point, index->axes);
    return refuse(builder->error, name,
                  "index %d of %s reaches %" PRId64 "%s, but %s has size %" PRId64
                  " along that axis; shorten the range, or guard the load with ?:",
                  axis + 1, name->text, value.integer, where, name->text, size);
}

/* What must hold for the index to be in range, less what is proved. */
static Expr doubt(Builder *builder, Expr index, Dim extent, bool with_facts) {
    Expr zero = expr_like(index, 0), holds = expr_number(builder->interner, DTYPE_BOOL, 1);
    Expr above = expr_le(zero, index), below = expr_lt(index, extent);
    if (above == holds && below == holds)
        return holds;
    Bounds bounds = prover_bounds(&builder->prover, index, with_facts, MAX_DIM);
    return expr_and(dims_ordered(zero, 0, bounds.low) ? holds : above,
                    dims_ordered(bounds.high, 1, extent) ? holds : below);
}

static Expr range_condition(Builder *builder, const Token *name, int axis, Expr index, Dim extent) {
    Expr inside = doubt(builder, index, extent, false);
    if (expr_is(inside, 1))
        return inside;
    builder->delicate_loads++;
    inside = doubt(builder, index, extent, true);
    return expr_is(inside, 1) || may_stay_inside(builder, name, axis, index, extent) ? inside
                                                                                     : NULL;
}

static Expr lower_index(Builder *builder, const Syntax *node, const Token *name) {
    Expr index = lower(builder, node, true).x;
    if (index && dtype_is_float(index->dtype))
        return refuse_null(builder->error, node->token,
                           "an index of %s is a float; cast it, as in i64(x)", name->text);
    return expr_cast(index, DTYPE_I64);
}

Expr lower_load(Builder *builder, const Syntax *load, const FormulaArray *array) {
    const Shape *shape = &array->value->shape;
    if (load->count != shape->rank)
        return refuse_null(builder->error, load->token, "%s takes %d %s, not %d", array->name,
                           shape->rank, shape->rank == 1 ? "index" : "indices", load->count);
    Index index = {0};
    Expr inside = expr_number(builder->interner, DTYPE_BOOL, 1);
    int axis = 0;
    for (const Syntax *part = load->parts; part && inside; part = part->next, axis++) {
        Expr at = index.at[axis] = lower_index(builder, part, load->token);
        if (!at)
            return NULL;
        inside =
            expr_and(inside, range_condition(builder, load->token, axis, at, shape->dims[axis]));
    }
    g_autofree char *message = g_strdup_printf("an index of %s in %s is out of range", array->name,
                                               builder->statement->token->text);
    return inside ? expr_check(inside, expr_load(array->value, index.at), message) : NULL;
}
