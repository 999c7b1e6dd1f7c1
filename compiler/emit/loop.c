#include "compiler/emit/loop.h"

enum {
    TINY_NEST = 128, /* points; vectorising fewer only slows the build */
    SPARE_CUTS = 10,
    MOST_CUTS = 256,
    LONGEST_UNROLLED = 4,
    SHORT_ROW = 2048,
    BLOCK_ROWS = 64,
    BLOCK_COLUMNS = 32,
    SCATTERED_COST = 4,
};

static bool is_tiny(const Nest *nest) {
    Dim points = expr_mul(shape_count(nest->interner, &nest->shape),
                          shape_count(nest->interner, &nest->domain));
    int64_t count;
    return dim_is_static(points, &count) && count < TINY_NEST;
}

Row loop_row(const Loop *loop, int axis) {
    const Nest *nest = loop->nest;
    Row row = {.scope = loop->scope, .axis = axis, .extent = nest_extent(nest, axis)};
    if (!is_tiny(nest) && !expr_is(row.extent, 1)) {
        row.clauses = "";
        row.cuts = MIN(SPARE_CUTS + (int)nest->operands->len, MOST_CUTS);
    }
    return row;
}

/* Makes the row's statement a store to the result. */
static void store_row(const Loop *loop, Row *row) {
    const char *stored = c_stored(loop->code, loop->nest->dtype, "@"), *value = strchr(stored, '@');
    row->stores = loop->nest->dtype;
    row->before =
        code_format(loop->code, "y[i%d] = %.*s", row->axis, (int)(value - stored), stored);
    row->after = code_format(loop->code, "%s;", value + 1);
}

void loop_open_rows(const Loop *loop, const char *first, const char *end, Dim row_size) {
    Scope *scope = loop->scope;
    scope_open(scope, "for (int64_t row = %s; row < %s; row++)", first, end);
    const char *rest = "(uint64_t)row";
    for (int axis = loop->rows.rank - 1; axis > 0; axis--) {
        const char *extent = scope_value(scope, loop->rows.dims[axis]);
        code_line(loop->code, "const int64_t i%d = %s %% %s;", axis, rest, extent);
        rest = code_format(loop->code, "%s / %s", rest, extent);
    }
    if (loop->rows.rank > 0)
        code_line(loop->code, "const int64_t i0 = %s;", rest);
    code_line(loop->code, "%s *const y = result + row * %s;", dtype_info(loop->nest->dtype)->c_type,
              scope_value(scope, row_size));
}

/* A last axis of a few elements, such as the colours of an image, is written out, and the axis
 * before it is vectorised. */
static void emit_unrolled_map(Loop *loop, int width) {
    const Nest *nest = loop->nest;
    Expr last = nest_axis(nest, nest->shape.rank - 1), bodies[LONGEST_UNROLLED];
    for (int i = 0; i < width; i++)
        bodies[i] = expr_replace(nest->body, last, expr_int(nest->interner, i));
    loop->columns = loop->rows.dims[--loop->rows.rank];
    loop->width = width;
    loop->cost *= width;
    Row row = loop_row(loop, loop->rows.rank);
    loop_open_rows(loop, "tile.first_row", "tile.end_row", dim_affine(loop->columns, width, 0));
    row_open(&row, bodies, width, "tile.first_column", "tile.end_column");
    for (int i = 0; i < width; i++)
        code_line(loop->code, "y[i%d * %d + %d] = %s;", row.axis, width, i,
                  c_stored(loop->code, nest->dtype, scope_value(loop->scope, bodies[i])));
    scope_close(loop->scope);
    scope_close(loop->scope);
}

/* A transpose goes block by block, so that each cache line read is used up while it is there. */
static void emit_blocked_map(Loop *loop, Row *row) {
    scope_open(loop->scope, "for (int64_t top = tile.first_row; top < tile.end_row; top += %d)",
               BLOCK_ROWS);
    scope_open(loop->scope,
               "for (int64_t left = tile.first_column; left < tile.end_column; left += %d)",
               BLOCK_COLUMNS);
    code_line(loop->code, "const int64_t bottom = hone_min(top + %d, tile.end_row);", BLOCK_ROWS);
    code_line(loop->code, "const int64_t right = hone_min(left + %d, tile.end_column);",
              BLOCK_COLUMNS);
    loop_open_rows(loop, "top", "bottom", loop->columns);
    row_emit(row, loop->nest->body, "left", "right");
    for (int level = 0; level < 3; level++)
        scope_close(loop->scope);
}

static void emit_map(Loop *loop) {
    const Nest *nest = loop->nest;
    int last = nest->shape.rank - 1;
    int64_t columns = INT64_MAX;
    dim_is_static(loop->columns, &columns);
    Row row = loop_row(loop, last);
    store_row(loop, &row);
    if (row.clauses && last > 0 && columns > 0 && columns <= LONGEST_UNROLLED) {
        emit_unrolled_map(loop, (int)columns);
        return;
    }
    int scattered = expr_accesses(nest->body, nest_axis(nest, last)).scattered;
    loop->cost += scattered * SCATTERED_COST;
    if (row.clauses && last > 0 && scattered > 0 && columns > BLOCK_COLUMNS &&
        expr_accesses(nest->body, nest_axis(nest, last - 1)).contiguous > 0) {
        emit_blocked_map(loop, &row);
        return;
    }
    loop_open_rows(loop, "tile.first_row", "tile.end_row", loop->columns);
    if (columns <= SHORT_ROW && (!loop->cut_every || loop->cut_every % columns == 0)) {
        /* Constant bounds save each row the vector loop's tests. */
        loop->grain = 0;
        row_emit(&row, nest->body, "0", scope_value(loop->scope, loop->columns));
    } else {
        row_emit(&row, nest->body, "tile.first_column", "tile.end_column");
    }
    scope_close(loop->scope);
}

static void name_symbol(Expr x, void *scope) {
    if (x->op == EXPR_SYMBOL)
        scope_variable(scope, x);
}

/* Symbols are read once, so that no store can seem to change them. */
static void declare_operands(const Loop *loop) {
    const Nest *nest = loop->nest;
    code_line(loop->code, "%s *const result = tensors[0];", dtype_info(nest->dtype)->c_type);
    for (guint i = 0; i < nest->operands->len; i++) {
        const Value *operand = nest->operands->pdata[i];
        code_line(loop->code, "const %s *const x%u = tensors[%u];",
                  dtype_info(operand->dtype)->c_type, i, i + 1);
    }
    Expr parts[] = {nest->body, nest->finish, nest->target};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        expr_walk(parts[i], name_symbol, loop->scope);
}

void loop_emit(Loop *loop) {
    static void (*const EMITTERS[])(Loop *) = {[NEST_MAP] = emit_map,
                                               [NEST_REDUCE] = emit_reduce,
                                               [NEST_CUMULATE] = emit_cumulate,
                                               [NEST_SCATTER] = emit_scatter};
    const Nest *nest = loop->nest;
    loop->rows = nest->shape;
    loop->columns = loop->rows.dims[--loop->rows.rank];
    loop->width = 1;
    loop->grain = LINE_ELEMENTS;
    loop->cost = expr_cost(nest->body);
    declare_operands(loop);
    code_line(loop->code, "int fault = 0;");
    EMITTERS[nest->kind](loop);
    code_line(loop->code, "return fault;");
}
