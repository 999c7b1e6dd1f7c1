#include "schedules/device/kernel.h"

#include <inttypes.h>

enum { FIRST_OWN_ARRAY = 1000 };

Expr writer_int(const Writer *w, int64_t number) {
    return expr_int(w->nest->interner, number);
}

Expr writer_axis(Writer *w, OwnAxis axis, const char *name, Dim extent) {
    Expr variable = expr_axis((int)axis, extent);
    if (variable->op == EXPR_AXIS && !scope_recall(&w->scope, variable, 0))
        scope_remember(&w->scope, variable, 0, name);
    return variable;
}

Vectors writer_vectors(Writer *w, int64_t lanes) {
    return (Vectors){&w->scope, lanes, expr_axis(AXIS_LANE, writer_int(w, lanes))};
}

Value *flat_value(Interner *interner, int id, DType dtype) {
    Value flat = {interner, id, dtype, .shape = *SHAPE(expr_int(interner, INT64_MAX))};
    return interner_copy(interner, &flat, sizeof flat);
}

Value *writer_array(Writer *w, const char *kind, DType dtype, int64_t count, const char *what) {
    code_line(w->code, "%s%s x%d[%" PRId64 "]; /* %s */", kind, dtype_info(dtype)->c_type,
              w->next_id, count, what);
    return flat_value(w->nest->interner, w->next_id++, dtype);
}

Expr writer_run(const Writer *w, Side side, int64_t own) {
    return w->plan->is_cpu ? dim_affine(w->threads[side], tiling_runs(w->tiling, side), own)
                           : dim_affine(w->threads[side], 1, own * w->tiling->group[side]);
}

Expr run_start(const Plane *plane, const GroupTiling *tiling, Side side, Expr run) {
    int64_t length = tiling_run(tiling, side);
    Expr wanted = dim_affine(run, length, 0), last = dim_affine(plane->extents[side], 1, -length);
    return wanted->high <= last->low ? wanted : expr_min(wanted, last);
}

static Expr run_among_all(const Writer *w, Side side, Expr run_in_group) {
    int64_t runs = w->tiling->group[side] * tiling_runs(w->tiling, side);
    return expr_add(dim_affine(w->groups[side], runs, 0), run_in_group);
}

Expr writer_start(const Writer *w, Side side, Expr run_in_group) {
    return run_start(w->plane, w->tiling, side, run_among_all(w, side, run_in_group));
}

/* How many indices at the start of a thread's run belong to others. */
static Expr overlap(const Writer *w, Side side, int64_t own) {
    Expr run = writer_run(w, side, own);
    Expr wanted = dim_affine(run_among_all(w, side, run), tiling_run(w->tiling, side), 0);
    return expr_sub(wanted, writer_start(w, side, run));
}

void plane_place(const Plane *plane, Side side, Expr position, Expr index[MAX_AXES]) {
    for (uint32_t left = plane->axes[side]; left;) {
        int axis = 31 - __builtin_clz(left);
        left &= ~axis_bit(axis);
        Dim extent = nest_extent(plane->nest, axis);
        index[axis] = left ? expr_mod(position, extent) : position;
        position = expr_floor_div(position, extent);
    }
}

void writer_point(const Writer *w, int64_t row, int64_t vector, Expr lane, Expr index[MAX_AXES]) {
    nest_axes(w->nest, index);
    plane_place(w->plane, ROWS, dim_affine(writer_start(w, ROWS, writer_run(w, ROWS, 0)), 1, row),
                index);
    plane_place(w->plane, COLUMNS,
                expr_add(writer_start(w, COLUMNS, writer_run(w, COLUMNS, vector)), lane), index);
}

Expr kernel_condition(const KernelPlan *plan) {
    Interner *interner = plan->plane->nest->interner;
    Expr holds = expr_number(interner, DTYPE_BOOL, 1);
    for (Side side = 0; side < SIDES; side++)
        if (tiling_run(&plan->tiling, side) > 1)
            holds = expr_and(holds, expr_le(expr_int(interner, tiling_run(&plan->tiling, side)),
                                            plan->plane->extents[side]));
    return holds;
}

static Dim groups_along(const Writer *w, Side side) {
    return dim_ceil_div(w->plane->extents[side], writer_int(w, tiling_span(w->tiling, side)));
}

/* Declares the variable as the fastest digit of `*number`, which keeps the rest. */
static Expr take_digit(Writer *w, Expr variable, Dim extent, Expr *number) {
    if (variable->op != EXPR_AXIS)
        return variable;
    const char *digit = scope_value(&w->scope, expr_mod(*number, extent));
    code_line(w->code, "const %s %s = %s;", dialect_index_type(extent),
              scope_value(&w->scope, variable), digit);
    *number = expr_floor_div(*number, extent);
    return variable;
}

static Expr take_own_digit(Writer *w, OwnAxis axis, const char *name, Dim extent, Expr *number) {
    return take_digit(w, writer_axis(w, axis, name, extent), extent, number);
}

/* The grid has one axis, since CUDA's others are short. Returns its length. */
static Dim find_group(Writer *w) {
    static const char *const NAMES[SIDES] = {"group_row", "group_column"};
    uint32_t others = plane_other_axes(w->plane) & shape_bits(w->nest);
    Dim count = expr_mul(groups_along(w, ROWS), groups_along(w, COLUMNS));
    for (int axis = 0; axis < w->nest->shape.rank; axis++)
        count = others & axis_bit(axis) ? expr_mul(count, nest_extent(w->nest, axis)) : count;
    code_line(w->code, "const %s group = HONE_GROUP;", dialect_index_type(count));
    Expr number = writer_axis(w, AXIS_GROUP, "group", count);
    for (int turn = 0; turn < SIDES; turn++) {
        Side side = turn == w->tiling->rows_first ? COLUMNS : ROWS;
        w->groups[side] =
            take_own_digit(w, AXIS_GROUP_ALONG + side, NAMES[side], groups_along(w, side), &number);
    }
    for (int axis = MAX_RANK - 1; axis >= 0; axis--)
        if (others & axis_bit(axis))
            take_digit(w, nest_axis(w->nest, axis), nest_extent(w->nest, axis), &number);
    return count;
}

/* Neighbouring threads are to read neighbouring elements. */
static void find_thread(Writer *w) {
    static const char *const NAMES[SIDES] = {"thread_row", "thread_column"};
    const GroupTiling *tiling = w->tiling;
    bool parts_first = w->plane->along_depth.contiguous > w->plane->along_columns.contiguous;
    Dim parts = writer_int(w, tiling->split);
    code_line(w->code, "const int thread = HONE_THREAD;");
    Expr number = w->thread =
        writer_axis(w, AXIS_THREAD, "thread", writer_int(w, tiling_threads(tiling)));
    if (parts_first)
        w->part = take_own_digit(w, AXIS_PART, "part", parts, &number);
    for (int side = COLUMNS; side >= ROWS; side--)
        w->threads[side] = take_own_digit(w, AXIS_THREAD_ALONG + side, NAMES[side],
                                          writer_int(w, tiling->group[side]), &number);
    if (!parts_first)
        w->part = take_own_digit(w, AXIS_PART, "part", parts, &number);
    w->part_stride = parts_first ? 1 : tiling->group[ROWS] * tiling->group[COLUMNS];
}

/* Where there are barriers, every thread has to come to them. */
static void leave_if_idle(Writer *w) {
    for (Side side = 0; side < SIDES && w->tiling->split == 1 && !w->tiling->chunk; side++) {
        Expr first = dim_affine(run_among_all(w, side, writer_run(w, side, 0)),
                                tiling_run(w->tiling, side), 0);
        Expr is_past = expr_le(w->plane->extents[side], first);
        if (!expr_is(is_past, 0))
            code_line(w->code, "if (%s) return;", scope_value(&w->scope, is_past));
    }
}

static const char *guard_with(Writer *w, Expr condition) {
    return expr_is(condition, 1)
               ? ""
               : code_format(w->code, "if (%s) ", scope_value(&w->scope, condition));
}

/* Stores the lanes from `first` on, if the condition holds. */
static void store(Writer *w, const Vectors *vectors, Expr value, Expr offset, Expr condition,
                  Expr first) {
    DType dtype = w->nest->dtype;
    Scope *scope = &w->scope;
    if (vectors->count == 1 || !dtype_is_float(dtype) || dtype_is_half(dtype)) {
        for (int64_t lane = 0; lane < vectors->count; lane++) {
            const char *text = scope_value(scope, vectors_at(vectors, value, lane));
            const char *at = scope_value(scope, vectors_at(vectors, offset, lane));
            const char *guard =
                guard_with(w, expr_and(condition, expr_le(first, writer_int(w, lane))));
            code_line(w->code, "%sy[%s] = %s;", guard, at, c_stored(w->code, dtype, text));
        }
        return;
    }
    Expr start = vectors_at(vectors, offset, 0);
    const char *text = vectors_value(vectors, value), *at = scope_value(scope, start);
    const char *stride = scope_value(scope, expr_sub(vectors_at(vectors, offset, 1), start));
    const char *from = scope_value(scope, expr_min(first, writer_int(w, vectors->count)));
    code_line(w->code, "%s{ HONE_STORE_FROM(%s, %" PRId64 ", %s, y + %s, %s, %s) }",
              guard_with(w, condition), c_arithmetic_type(dtype), vectors->count, text, at, stride,
              from);
}

/* `totals` is NULL for a Map. */
static void store_tile(Writer *w, Value *totals) {
    const Nest *nest = w->nest;
    Vectors vectors = writer_vectors(w, tiling_run(w->tiling, COLUMNS));
    for (int64_t at = 0; at < w->tiling->tile[ROWS] * w->tiling->tile[COLUMNS]; at++) {
        int64_t row = at / w->tiling->tile[COLUMNS], vector = at % w->tiling->tile[COLUMNS];
        Expr index[MAX_AXES];
        writer_point(w, row, vector, vectors.lane, index);
        Expr value = expr_substitute(totals ? nest->finish : nest->body, index, nest->shape.rank);
        if (totals)
            value = expr_replace(
                value, expr_total(nest->interner, totals->dtype),
                expr_load(totals, (Expr[]){dim_affine(vectors.lane, 1, at * vectors.count)}));
        Expr is_ours = expr_and(expr_le(overlap(w, ROWS, 0), writer_int(w, row)),
                                expr_with(EXPR_EQ, w->part, 0));
        store(w, &vectors, value, shape_offset(nest->interner, &nest->shape, index), is_ours,
              overlap(w, COLUMNS, vector));
    }
}

/* An array without axes arrives by value, and becomes one again in `preamble`. */
static const char *list_reads(Writer *w, Code *preamble) {
    const GPtrArray *operands = w->nest->operands;
    int packs = kernel_pack_count(w->plan);
    const char *list = NULL;
    for (int i = 0; i < (int)operands->len + packs; i++) {
        const Value *value = i < (int)operands->len ? operands->pdata[i]
                                                    : w->staged[COLUMNS][i - (int)operands->len];
        const char *type = dtype_info(value->dtype)->c_type;
        bool by_value = g_hash_table_contains(w->plan->by_value, value);
        if (by_value)
            code_line(preamble, "const %s x%d[1] = {scalar%d};", type, i, i);
        list = code_list(
            w->code, list,
            by_value ? code_format(w->code, "%s scalar%d", type, i)
                     : code_format(w->code, "HONE_GLOBAL const %s *HONE_RESTRICT x%d", type, i));
    }
    return list;
}

static char *frame(Writer *w, const KernelText *text, int free_sizes) {
    g_auto(Code) preamble = code_new();
    preamble.depth = 1;
    const char *sizes = NULL, *list = list_reads(w, &preamble);
    list = code_list(w->code, list,
                     code_format(w->code, "HONE_GLOBAL %s *HONE_RESTRICT y",
                                 dtype_info(w->nest->dtype)->c_type));
    for (int i = 0; i < free_sizes; i++) {
        list = code_list(w->code, list, code_format(w->code, "int64_t size%d", i));
        sizes = code_list(w->code, sizes, code_format(w->code, "size%d", i));
    }
    if (sizes)
        code_line(&preamble, "const int64_t symbols[] = {%s};", sizes);
    if (text->has_checks) {
        list = code_list(w->code, list, "HONE_GLOBAL int *faults");
        code_line(&preamble, "int fault = 0;");
        code_line(w->code, "if (fault) HONE_RAISE(faults, fault);");
    }
    if (w->plan->flag != FLAG_UNUSED) {
        list = code_list(w->code, list, "HONE_GLOBAL int *flag");
        code_line(&preamble,
                  w->plan->flag == FLAG_AWAITED ? "if (!*flag) return;" : "int tripped = 0;");
    }
    if (w->plan->flag == FLAG_TRIPPED_HERE)
        code_line(w->code, "if (tripped) HONE_RAISE(flag, 1);");
    return g_strdup_printf("HONE_KERNEL(%" PRId64 ") %s(%s) {\n%s%s}\n", tiling_threads(w->tiling),
                           w->plan->name, list, preamble.text->str, w->code->text->str);
}

KernelText kernel_write(const KernelPlan *plan, int free_sizes) {
    g_auto(Code) code = code_new();
    code.depth = 1;
    const Nest *nest = plan->plane->nest;
    Writer w = {plan,
                plan->plane,
                &plan->tiling,
                nest,
                scope_new(&code, "symbols"),
                &code,
                .next_id = FIRST_OWN_ARRAY};
    w.scope.dialect = &DEVICE_DIALECT;
    g_ptr_array_unref(w.scope.messages);
    w.scope.messages = g_ptr_array_ref(plan->messages);
    KernelText text = {.has_checks = nest_has_checks(nest)};
    sharing_declare(&w);
    text.groups = find_group(&w);
    find_thread(&w);
    leave_if_idle(&w);
    store_tile(&w, nest->kind == NEST_REDUCE ? sums_write(&w) : NULL);
    text.source = frame(&w, &text, free_sizes);
    scope_clear(&w.scope);
    return text;
}
