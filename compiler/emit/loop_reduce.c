/* The loops that combine terms: reductions, running totals and scatters. */
#include "compiler/emit/loop.h"

enum {
    STRIP = 1024,           /* columns whose totals are kept at once */
    PARTIAL_TERMS = 2048,   /* of a float sum, before it is added to a double */
    EXACT_ENOUGH = 1 << 14, /* terms that a float can sum one by one */
    SHORTEST_VECTOR = 8,
    SCALAR_COST = 6,
};

static const char *const CLAUSES[] = {
    [REDUCE_SUM] = "+", [REDUCE_PRODUCT] = "*", [REDUCE_MIN] = "min", [REDUCE_MAX] = "max"};

static const char *term_type(const Loop *loop) {
    return c_arithmetic_type(loop->nest->body->dtype);
}

static const char *identity(const Loop *loop) {
    return scope_value(loop->scope, nest_identity(loop->nest));
}

static const char *combined(const Loop *loop, const char *total, const char *term) {
    const Nest *nest = loop->nest;
    if (nest->reducer == REDUCE_REPLACE)
        return term;
    return c_operation(loop->code, reducer_op(nest->reducer), nest->body->dtype, total, term);
}

static Dim term_count(const Nest *nest) {
    return shape_count(nest->interner, &nest->domain);
}

/* A long float sum drifts, as each term rounds against a total far larger than itself. */
static const char *total_type(const Loop *loop) {
    const Nest *nest = loop->nest;
    bool drifts = nest->reducer == REDUCE_SUM && dtype_is_float(nest->body->dtype) &&
                  term_count(nest)->high > EXACT_ENOUGH;
    return drifts ? "double" : term_type(loop);
}

/* Opens a test that the domain is not empty, and the loops over its first `count` axes. Returns how
 * many blocks that makes. */
static int open_domain(const Loop *loop, int count) {
    const Nest *nest = loop->nest;
    Dim terms = term_count(nest);
    bool may_be_empty = terms->low <= 0;
    if (may_be_empty)
        scope_open(loop->scope, "if (%s > 0)", scope_value(loop->scope, terms));
    for (int i = 0; i < count; i++) {
        int axis = nest->shape.rank + i;
        scope_open(loop->scope, "for (int64_t i%d = 0; i%d < %s; i%d++)", axis, axis,
                   scope_value(loop->scope, nest->domain.dims[i]), axis);
    }
    return count + may_be_empty;
}

static void close_blocks(const Loop *loop, int count) {
    while (count-- > 0)
        scope_close(loop->scope);
}

/* Opens two blocks, inside which is one point of the shape. */
static void open_points(Loop *loop) {
    int axis = loop->rows.rank;
    loop->grain = 1;
    loop_open_rows(loop, "tile.first_row", "tile.end_row", loop->columns);
    scope_open(loop->scope, "for (int64_t i%d = tile.first_column; i%d < tile.end_column; i%d++)",
               axis, axis, axis);
}

static Row term_row(const Loop *loop, int axis, const char *statement) {
    Row row = loop_row(loop, axis);
    row.before = code_format(loop->code, "const %s term = ", term_type(loop));
    row.after = code_format(loop->code, "; %s", statement);
    return row;
}

/* Stores a column's result, given its total as C. */
static void emit_finish(const Loop *loop, const char *total) {
    const Nest *nest = loop->nest;
    const char *type = reducer_gives_position(nest->reducer) ? "int64_t" : term_type(loop);
    code_line(loop->code, "const %s total = %s;", type, total);
    const char *value = nest->finish ? scope_value(loop->scope, nest->finish) : "total";
    code_line(loop->code, "y[i%d] = %s;", loop->rows.rank,
              c_stored(loop->code, nest->dtype, value));
}

/* Vectors run across neighbouring results, as in pooling over channels that come last. */
static void emit_across(Loop *loop) {
    int axis = loop->rows.rank;
    const char *total = code_format(loop->code, "totals[i%d - left]", axis);
    Row row = term_row(loop, axis,
                       code_format(loop->code, "%s = %s;", total, combined(loop, total, "term")));
    loop_open_rows(loop, "tile.first_row", "tile.end_row", loop->columns);
    scope_open(loop->scope,
               "for (int64_t left = tile.first_column; left < tile.end_column; left += %d)", STRIP);
    code_line(loop->code, "const int64_t right = hone_min(left + %d, tile.end_column);", STRIP);
    code_line(loop->code, "_Alignas(64) %s totals[%d];", total_type(loop), STRIP);
    row_open(&row, NULL, 0, "left", "right");
    code_line(loop->code, "%s = %s;", total, identity(loop));
    scope_close(loop->scope);
    int blocks = open_domain(loop, loop->nest->domain.rank);
    row_emit(&row, loop->nest->body, "left", "right");
    close_blocks(loop, blocks);
    row_open(&row, &loop->nest->finish, loop->nest->finish != NULL, "left", "right");
    emit_finish(loop, total);
    close_blocks(loop, 3);
}

/* Reduces one stretch of the domain's last axis into `partial`, with a total for each vector lane.
 * OpenMP's min and max lose a NaN, so that travels beside them. */
static void emit_partial(const Loop *loop, int axis) {
    const Nest *nest = loop->nest;
    ExprOp op = reducer_op(nest->reducer);
    bool extreme = (op == EXPR_MIN || op == EXPR_MAX) && dtype_is_float(nest->body->dtype);
    const char *update =
        extreme ? code_format(loop->code, "term %c partial ? term : partial; nan |= term != term",
                              op == EXPR_MIN ? '<' : '>')
                : combined(loop, "partial", "term");
    Row row = term_row(loop, axis, code_format(loop->code, "partial = %s;", update));
    if (row.extent->high < SHORTEST_VECTOR || nest->body->dtype == DTYPE_BOOL)
        row.clauses = NULL;
    if (row.clauses)
        row.clauses = code_format(loop->code, " reduction(%s : partial)%s", CLAUSES[nest->reducer],
                                  extreme ? " reduction(| : nan)" : "");
    code_line(loop->code, "%s partial = %s;", term_type(loop), identity(loop));
    if (extreme)
        code_line(loop->code, "int nan = 0;");
    row_emit(&row, nest->body, "start", "stop");
    if (extreme)
        code_line(loop->code, "partial = nan ? __builtin_nan(\"\") : partial;");
}

/* Vectors run along the terms of one result. */
static void emit_along(Loop *loop) {
    const Nest *nest = loop->nest;
    int last = nest->domain.rank - 1;
    open_points(loop);
    code_line(loop->code, "%s sum = %s;", total_type(loop), identity(loop));
    int blocks = open_domain(loop, last);
    const char *extent = scope_value(loop->scope, nest->domain.dims[last]);
    scope_open(loop->scope, "for (int64_t start = 0; start < %s; start += %d)", extent,
               PARTIAL_TERMS);
    code_line(loop->code, "const int64_t stop = hone_min(start + %d, %s);", PARTIAL_TERMS, extent);
    emit_partial(loop, nest->shape.rank + last);
    code_line(loop->code, "sum = %s;", combined(loop, "sum", "partial"));
    close_blocks(loop, blocks + 1);
    emit_finish(loop, "sum");
    close_blocks(loop, 2);
}

static void emit_position(Loop *loop) {
    const Nest *nest = loop->nest;
    loop->cost += SCALAR_COST;
    open_points(loop);
    code_line(loop->code, "%s best = %s;", term_type(loop), identity(loop));
    code_line(loop->code, "int64_t position = 0, found = 0;");
    int blocks = open_domain(loop, nest->domain.rank);
    code_line(loop->code, "const %s term = %s;", term_type(loop),
              scope_value(loop->scope, nest->body));
    code_line(loop->code, "if (__builtin_expect(%s, 0))", c_improves(nest->reducer));
    code_line(loop->code, "    best = term, found = position;");
    code_line(loop->code, "position++;");
    close_blocks(loop, blocks);
    emit_finish(loop, "found");
    close_blocks(loop, 2);
}

void emit_reduce(Loop *loop) {
    const Nest *nest = loop->nest;
    if (reducer_gives_position(nest->reducer)) {
        emit_position(loop);
        return;
    }
    Expr column = nest_axis(nest, nest->shape.rank - 1);
    Expr term = nest_axis(nest, nest->shape.rank + nest->domain.rank - 1);
    bool across =
        column->high + 1 >= SHORTEST_VECTOR &&
        (term->high + 1 < SHORTEST_VECTOR ||
         expr_accesses(nest->body, column).scattered < expr_accesses(nest->body, term).scattered);
    (across ? emit_across : emit_along)(loop);
}

void emit_cumulate(Loop *loop) {
    const Nest *nest = loop->nest;
    loop->cost += SCALAR_COST;
    open_points(loop);
    code_line(loop->code, "%s total = %s;", term_type(loop), identity(loop));
    int blocks = open_domain(loop, nest->domain.rank);
    code_line(loop->code, "total = %s;",
              combined(loop, "total", scope_value(loop->scope, nest->body)));
    code_line(loop->code, "result[%s] = %s;", scope_value(loop->scope, nest->target),
              c_stored(loop->code, nest->dtype, "total"));
    close_blocks(loop, blocks + 2);
}

void emit_scatter(Loop *loop) {
    const Nest *nest = loop->nest;
    int blocks = open_domain(loop, nest->domain.rank);
    const char *target = scope_value(loop->scope, nest->target);
    scope_open(loop->scope, "if (!fault && %s >= 0)", target);
    const char *element = code_format(loop->code, "result[%s]", target);
    const char *value = combined(loop, c_loaded(loop->code, nest->dtype, element),
                                 scope_value(loop->scope, nest->body));
    code_line(loop->code, "%s = (%s)%s;", element,
              nest->dtype == DTYPE_BOOL ? "_Bool" : dtype_info(nest->dtype)->c_type,
              c_stored(loop->code, nest->dtype, value));
    close_blocks(loop, blocks + 1);
}
