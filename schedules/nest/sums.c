/* The register tile of a reduction: its totals, the loops over the domain, and their results. */
#include "schedules/nest/tile.h"

typedef struct {
    const char *total, *position;
} Sum;

typedef struct {
    DType dtype, position_dtype;
    Sum sums[MOST_VECTORS][MOST_ROWS][MOST_ROWS];
} Sums;

static Sum *sum_at(Sums *sums, Point point) {
    return &sums->sums[point.vector][point.rows[0]][point.rows[1]];
}

static bool is_across(const Tiler *tiler) {
    return tiler->tiling.vector < tiler->nest.shape.rank;
}

static const char *combined(Tiler *tiler, const char *total, const char *term, bool quick) {
    Lanes lanes = tiler->lanes;
    lanes.quick = quick;
    return lanes_operation(&lanes, reducer_op(tiler->nest.reducer), tiler->nest.body->dtype, total,
                           term);
}

/* Products go straight into a float total, also where several are written out as one term. */
static void add_term(Tiler *tiler, const char *total, Expr term) {
    Lanes *lanes = &tiler->lanes;
    Code *code = lanes->scope->code;
    bool real_sum = tiler->nest.reducer == REDUCE_SUM && dtype_is_float(term->dtype);
    if (lanes->count && !is_across(tiler)) {
        const char *value =
            lanes_select(lanes, term->dtype, lanes_existing(lanes), lanes_value(lanes, term),
                         lanes_value(lanes, nest_identity(&tiler->nest)));
        code_line(
            code, "%s = %s;", total,
            combined(tiler, total, lanes_declare(lanes, term->dtype, value), tiler->quick_total));
    } else if (real_sum && term->op == EXPR_ADD && term->args[1]->op == EXPR_MUL) {
        add_term(tiler, total, term->args[0]);
        add_term(tiler, total, term->args[1]);
    } else if (real_sum && term->op == EXPR_MUL) {
        const char *left = lanes_value(lanes, term->args[0]),
                   *right = lanes_value(lanes, term->args[1]);
        code_line(code, "%s = %s_add_product(%s, %s, %s);", total, lanes_type(lanes, term->dtype),
                  total, left, right);
    } else {
        code_line(code, "%s = %s;", total,
                  combined(tiler, total, lanes_value(lanes, term), tiler->quick_total));
    }
}

/* The mask of the lanes in which the term takes over, as c_improves says. */
static const char *improves(Lanes *lanes, Reducer reducer, DType dtype, const char *term,
                            const char *best) {
    Code *code = lanes->scope->code;
    bool least = reducer_op(reducer) == EXPR_MIN, last = reducer >= REDUCE_ARGMIN_LAST;
    DType compared = dtype == DTYPE_BOOL ? lanes_mask_type(lanes) : dtype;
    least ^= dtype == DTYPE_BOOL; /* true is -1 */
    const char *stays = lanes_operation(lanes, last ? EXPR_LT : EXPR_LE, compared,
                                        least ? best : term, least ? term : best);
    if (!dtype_is_float(dtype))
        return code_format(code, "~%s", stays);
    return code_format(code, "~%s & (%s | %s)", stays,
                       lanes_operation(lanes, EXPR_EQ, dtype, best, best),
                       last ? lanes_operation(lanes, EXPR_IS_NAN, dtype, term, NULL) : "0");
}

static void compare_term(Tiler *tiler, Sums *sums, Point point) {
    Lanes *lanes = &tiler->lanes;
    Code *code = lanes->scope->code;
    const Nest *nest = &tiler->nest;
    const Sum *sum = sum_at(sums, point);
    Expr index[MAX_AXES];
    nest_axes(nest, index);
    Expr offset = shape_offset(nest->interner, &nest->domain, index + nest->shape.rank);
    const char *position = lanes_value(lanes, expr_cast(offset, sums->position_dtype));
    const char *term = lanes_value(lanes, tile_at(tiler, nest->body, point));
    const char *mask = improves(lanes, nest->reducer, sums->dtype, term, sum->total);
    if (lanes->count && !is_across(tiler))
        mask = code_format(code, "%s & %s", mask, lanes_existing(lanes));
    mask = lanes_declare(lanes, DTYPE_BOOL, mask);
    code_line(code, "%s = %s;", sum->total,
              lanes_select(lanes, sums->dtype, mask, term, sum->total));
    code_line(code, "%s = %s;", sum->position,
              lanes_select(lanes, sums->position_dtype, mask, position, sum->position));
}

/* The domain's axes in order, but with that of the vectors last. */
static void emit_domain_loops(Tiler *tiler, int axis, void *sums) {
    int end = axis_count(&tiler->nest), vector = tiler->tiling.vector;
    axis += axis == vector;
    if (axis < end || (axis == end && !is_across(tiler))) {
        tile_loop(tiler, axis < end ? axis : vector, emit_domain_loops, axis + 1, sums);
        return;
    }
    tiler->lanes.loaded = tile_loads(tiler);
    Point points[MOST_POINTS];
    int count = tile_points(tiler, points);
    for (const Point *point = points; point < points + count; point++) {
        if (reducer_gives_position(tiler->nest.reducer))
            compare_term(tiler, sums, *point);
        else
            add_term(tiler, sum_at(sums, *point)->total, tile_at(tiler, tiler->nest.body, *point));
    }
    g_clear_pointer(&tiler->lanes.loaded, g_hash_table_unref);
}

/* C for whether the box starts every axis of the domain, or ends them. */
static const char *at_edge(const Tiler *tiler, bool end) {
    Scope *scope = tiler->lanes.scope;
    const char *test = "1";
    for (int axis = tiler->nest.shape.rank; axis < axis_count(&tiler->nest); axis++)
        if (!layout_is_whole(tiler->layout, tiler->stage, axis))
            test = code_format(scope->code, "%s && %s%d == %s", test, end ? "high" : "low", axis,
                               end ? scope_value(scope, nest_extent(&tiler->nest, axis)) : "0");
    return code_format(scope->code, "(%s)", test);
}

static void store_vectors(Tiler *tiler, Sums *sums, Expr finish) {
    Lanes *lanes = &tiler->lanes;
    Point points[MOST_POINTS];
    int count = tile_points(tiler, points);
    for (const Point *point = points; point < points + count; point++) {
        const Sum *sum = sum_at(sums, *point);
        Expr place = tile_at(tiler, tiler->place, *point);
        if (finish->op == EXPR_TOTAL && !sum->position) {
            lanes_store(lanes, place, sum->total);
            continue;
        }
        /* A block of its own, since every point's total is the same expression. */
        scope_open(lanes->scope, "%s", "");
        lanes->total = !sum->position
                           ? sum->total
                           : lanes_declare(lanes, DTYPE_I64,
                                           lanes_convert(lanes, sum->position, sums->position_dtype,
                                                         DTYPE_I64));
        lanes_store(lanes, place, lanes_value(lanes, tile_at(tiler, finish, *point)));
        scope_close(lanes->scope);
    }
}

static void finish_across(Tiler *tiler, Sums *sums) {
    Scope *scope = tiler->lanes.scope;
    Expr finish = tiler->nest.finish;
    if (tiler->accumulates) {
        Point points[MOST_POINTS];
        int count = tile_points(tiler, points);
        scope_open(scope, "if (!%s)", at_edge(tiler, false));
        for (const Point *point = points; point < points + count; point++) {
            const char *total = sum_at(sums, *point)->total;
            const char *before = lanes_value(&tiler->lanes, tile_at(tiler, tiler->place, *point));
            code_line(scope->code, "%s = %s;", total, combined(tiler, total, before, false));
        }
        scope_close(scope);
    }
    if (!tiler->accumulates || finish->op == EXPR_TOTAL) {
        store_vectors(tiler, sums, finish);
        return;
    }
    scope_open(scope, "if (%s)", at_edge(tiler, true));
    store_vectors(tiler, sums, finish);
    scope_else(scope);
    store_vectors(tiler, sums, expr_total(finish->interner, sums->dtype));
    scope_close(scope);
}

/* Leaves the total of a row's vectors, and of all their lanes, in `total`. */
static void fold_totals(Tiler *tiler, Sums *sums, Point row) {
    Lanes *lanes = &tiler->lanes;
    Code *code = lanes->scope->code;
    const char *total = sum_at(sums, row)->total;
    for (row.vector = 1; row.vector < tiler->tiling.vectors; row.vector++)
        code_line(code, "%s = %s;", total,
                  combined(tiler, total, sum_at(sums, row)->total, tiler->quick_total));
    for (int distance = lanes->lanes / 2; distance > 0; distance /= 2) {
        const char *list = NULL;
        for (int lane = 0; lane < lanes->lanes; lane++)
            list = code_list(code, list, code_format(code, "%s[%d]", total, lane ^ distance));
        const char *swapped = lanes_declare(lanes, sums->dtype, code_format(code, "{%s}", list));
        code_line(code, "%s = %s;", total, combined(tiler, total, swapped, tiler->quick_total));
    }
    code_line(code, "%s total = %s;", c_arithmetic_type(sums->dtype),
              lanes_element(lanes, sums->dtype, total, "0"));
}

/* Lanes that tie are told apart by their positions. */
static void fold_positions(Tiler *tiler, const Sums *sums, const Sum *sum) {
    Lanes *lanes = &tiler->lanes;
    Code *code = lanes->scope->code;
    const char *type = c_arithmetic_type(sums->dtype);
    code_line(code, "%s best = %s;", type, lanes_element(lanes, sums->dtype, sum->total, "0"));
    code_line(code, "int64_t total = %s[0];", sum->position);
    scope_open(lanes->scope, "for (int lane = 1; lane < %d; lane++)", lanes->lanes);
    code_line(code, "const %s term = %s;", type,
              lanes_element(lanes, sums->dtype, sum->total, "lane"));
    code_line(code, "const bool ties = term == best%s;",
              dtype_is_float(sums->dtype) ? " || (term != term && best != best)" : "");
    code_line(code, "if (ties ? %s[lane] %c total : %s)", sum->position,
              tiler->nest.reducer >= REDUCE_ARGMIN_LAST ? '>' : '<',
              c_improves(tiler->nest.reducer));
    code_line(code, "    best = term, total = %s[lane];", sum->position);
    scope_close(lanes->scope);
}

static void finish_row(Tiler *tiler, Sums *sums, Point row) {
    Scope *scope = tiler->lanes.scope;
    Code *code = scope->code;
    Expr place = tile_at(tiler, tiler->place, row);
    scope_open(scope, "%s", "");
    if (sum_at(sums, row)->position)
        fold_positions(tiler, sums, sum_at(sums, row));
    else
        fold_totals(tiler, sums, row);
    const char *element =
        code_format(code, "x%d[%s]", place->value->id, scope_value(scope, place->args[0]));
    if (tiler->accumulates) {
        code_line(code, "if (!%s)", at_edge(tiler, false));
        code_line(
            code, "    total = %s;",
            c_operation(code, reducer_op(tiler->nest.reducer), sums->dtype, "total", element));
        code_line(code, "%s = total;", element);
        scope_open(scope, "if (%s)", at_edge(tiler, true));
    }
    code_line(
        code, "%s = %s;", element,
        c_stored(code, place->dtype, scope_value(scope, tile_at(tiler, tiler->nest.finish, row))));
    for (int blocks = 0; blocks <= tiler->accumulates; blocks++)
        scope_close(scope);
}

void tile_emit_reduction(Tiler *tiler) {
    Lanes *lanes = &tiler->lanes;
    const Nest *nest = &tiler->nest;
    bool few = shape_count(nest->interner, &nest->domain)->high <= INT32_MAX && lanes->width <= 4;
    g_autofree Sums *sums = g_new0(Sums, 1);
    sums->dtype = nest->body->dtype;
    sums->position_dtype = few ? DTYPE_I32 : DTYPE_I64;
    if (!is_across(tiler))
        tiler->vectors = tiler->tiling.vectors;
    Point points[MOST_POINTS];
    int count = tile_points(tiler, points);
    for (const Point *point = points; point < points + count; point++) {
        Sum *sum = sum_at(sums, *point);
        sum->total = lanes_variable(lanes, sums->dtype, lanes_value(lanes, nest_identity(nest)));
        if (reducer_gives_position(nest->reducer))
            sum->position = lanes_variable(lanes, sums->position_dtype, "{0}");
    }
    emit_domain_loops(tiler, nest->shape.rank, sums);
    if (is_across(tiler))
        finish_across(tiler, sums);
    for (const Point *point = points; point < points + count && !is_across(tiler); point++)
        if (point->vector == 0)
            finish_row(tiler, sums, *point);
}
