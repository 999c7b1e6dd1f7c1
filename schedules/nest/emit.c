#include "schedules/nest/emit.h"

#include "schedules/nest/boxes.h"
#include "schedules/nest/tile.h"
#include "schedules/nest/watch.h"

typedef struct {
    Code *code;
    const Layout *layout;
    VectorTypes *types;
} Writer;

static const char *type_of(const Stage *stage) {
    return dtype_info(stage->value->dtype)->c_type;
}

/* The arrays that it loads, once each. */
static GPtrArray *sources_of(const Layout *layout, const Stage *stage) {
    GPtrArray *sources = g_ptr_array_new();
    g_autoptr(GPtrArray) loads = nest_loads(&stage->nest);
    for (guint i = 0; i < loads->len; i++)
        if (!g_ptr_array_find(sources, stage_loaded(layout->pipeline, loads->pdata[i]), NULL))
            g_ptr_array_add(sources, stage_loaded(layout->pipeline, loads->pdata[i]));
    return sources;
}

static void name_symbol(Expr x, void *scope) {
    if (x->op == EXPR_SYMBOL)
        scope_variable(scope, x);
}

static bool is_copy(const Stage *stage) {
    return stage->is_pack || stage->profile->is_copy;
}

/* Copies a box between two places whose offsets are even in the stage's axes. */
static void emit_copy(Scope *scope, const Layout *layout, const Stage *stage, Expr to, Expr from,
                      const char *const names[2], bool streams) {
    Code *code = scope->code;
    const Shape *shape = &stage->nest.shape;
    Dim strides[2][MAX_AXES], bases[2];
    const char *starts[2], *axes = NULL;
    for (int side = 0; side < 2; side++) {
        expr_strides(side ? from : to, shape->rank, strides[side], &bases[side]);
        starts[side] =
            code_format(code, "%s + %s", names[side], scope_value(scope, side ? from : to));
    }
    int count = 0, across = NO_AXIS;
    Dim last = NULL;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (expr_is(shape->dims[axis], 1))
            continue;
        across = expr_is(last, 1) ? count - 1 : across;
        last = strides[1][axis];
        axes =
            code_list(code, axes,
                      code_format(code, "{box->high[%d] - i%d, %s, %s}", axis, axis,
                                  scope_value(scope, last), scope_value(scope, strides[0][axis])));
        count++;
    }
    const char *arguments =
        code_format(code, "%s, %s, sizeof *%s, %d, (const hone_stride[]){%s}", starts[0], starts[1],
                    names[0], MAX(count, 1), axes ?: "{1, 1, 1}");
    if (across != NO_AXIS && !expr_is(last, 1) && !expr_is(last, 0))
        code_line(code, "hone_copy_transposed(%s, %d, %s);", arguments, across,
                  scope_value(scope, room_of(layout, stage->root)->prefetch));
    else
        code_line(code, "hone_copy_rows(%s, %d);", arguments, streams);
}

static void declare_corner(Code *code, const Stage *stage) {
    for (int axis = 0; axis < stage->nest.shape.rank; axis++)
        code_line(code, "const int64_t i%d = box->low[%d];", axis, axis);
}

static void emit_copy_stage(Scope *scope, const Layout *layout, const Stage *stage) {
    Expr place;
    Nest nest = layout_nest(layout, stage, &place);
    const char *names[] = {code_format(scope->code, "x%d", place->value->id),
                           code_format(scope->code, "x%d", nest.body->value->id)};
    declare_corner(scope->code, stage);
    emit_copy(scope, layout, stage, place->args[0], nest.body->args[0], names,
              !room_of(layout, stage)->is_buffer && PLAN_OF(layout->plan, stage)->tiling.streams);
}

static bool accumulates(const Layout *layout, const Stage *stage) {
    bool partial = false;
    for (int axis = stage->nest.shape.rank; axis < axis_count(&stage->nest); axis++)
        partial |= !layout_is_whole(layout, stage, axis);
    return partial;
}

static bool has_quick_terms(const Layout *layout, const Stage *stage) {
    enum { FEW_STAGES = 16 }; /* with more, the careful copies take too long to build */
    return layout->pipeline->stages->len <= FEW_STAGES && expr_takes_extremes(stage->nest.body) &&
           !accumulates(layout, stage) && !nest_has_checks(&stage->nest);
}

static bool has_quick_total(const Stage *stage) {
    const Nest *nest = &stage->nest;
    return nest->kind == NEST_REDUCE &&
           (nest->reducer == REDUCE_MIN || nest->reducer == REDUCE_MAX) &&
           dtype_is_float(nest->body->dtype) && !nest_has_checks(nest);
}

/* Where min and max are quick only if they may lose a NaN, a box that met one is done again. */
static bool is_redone(const Layout *layout, const Stage *stage) {
    return has_quick_terms(layout, stage) || has_quick_total(stage);
}

static void emit_faults(Scope *scope) {
    for (guint i = 0; i < scope->messages->len; i++) {
        code_line(scope->code, "if (fault == %u)", i + 1);
        code_line(scope->code, "    hone_report(call, %s);",
                  c_string(scope->code, scope->messages->pdata[i]));
    }
}

static void emit_tiled_stage(Writer *writer, Scope *scope, const Stage *stage, bool careful) {
    const Layout *layout = writer->layout;
    Interner *interner = layout->pipeline->interner;
    Tiler tiler = {.layout = layout,
                   .stage = stage,
                   .tiling = PLAN_OF(layout->plan, stage)->tiling,
                   .quick_total = !careful && has_quick_total(stage),
                   .accumulates = accumulates(layout, stage)};
    if (careful)
        tiler.tiling.vectors = tiler.tiling.rows[0] = tiler.tiling.rows[1] = 1;
    tiler.nest = layout_nest(layout, stage, &tiler.place);
    int lanes = tiling_lanes(stage, &tiler.tiling);
    tiler.any_count = expr_symbol(interner, NULL, 1, lanes);
    /* Where every axis is of size 1, the vectors have one that nothing uses. */
    Dim extent = nest_extent(&tiler.nest, tiler.tiling.vector);
    tiler.lanes =
        (Lanes){scope,
                writer->types,
                expr_axis(tiler.tiling.vector, expr_is(extent, 1) ? expr_like(extent, 2) : extent),
                lanes,
                stage->profile->width,
                .lane = expr_symbol(interner, NULL, 0, lanes - 1),
                .quick = !careful && has_quick_terms(layout, stage)};
    /* Symbols are read once, so that no store can seem to change them. */
    Expr parts[] = {tiler.nest.body,
                    tiler.nest.finish,
                    tiler.place,
                    room_of(layout, stage->root)->prefetch,
                    room_of(layout, stage->root)->ahead,
                    shape_count(interner, &tiler.nest.shape),
                    shape_count(interner, &tiler.nest.domain)};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        expr_walk(parts[i], name_symbol, scope);
    code_line(scope->code, "int fault = 0;");
    watch_begin(&tiler.lanes, &tiler.nest);
    tile_emit_box(&tiler);
    watch_end(&tiler.lanes, &tiler.nest);
    emit_faults(scope);
}

static void emit_stage(Writer *writer, const Stage *stage, bool careful) {
    Code *code = writer->code;
    g_auto(Scope) scope = scope_new(code, "symbols");
    g_autoptr(GPtrArray) sources = sources_of(writer->layout, stage);
    const char *parameters =
        code_format(code, "%s *restrict x%d", type_of(stage), stage->value->id);
    for (guint i = 0; i < sources->len; i++) {
        const Stage *source = sources->pdata[i];
        parameters = code_list(
            code, parameters,
            code_format(code, "const %s *restrict x%d", type_of(source), source->value->id));
    }
    code_line(code, "/* %s */", c_comment(code, stage->name));
    scope_open(&scope,
               "HONE_STAGE void %s%s%d(const hone_call *call, const int64_t *symbols, hone_ahead "
               "*ahead, const hone_box *box, %s)",
               writer->layout->prefix, careful ? "careful" : "stage", stage->value->id, parameters);
    if (is_copy(stage))
        emit_copy_stage(&scope, writer->layout, stage);
    else
        emit_tiled_stage(writer, &scope, stage, careful);
    scope_close(&scope);
    code_blank(code);
}

static void call_stage(Scope *scope, const Layout *layout, const Stage *stage, const char *box) {
    Code *code = scope->code;
    g_autoptr(GPtrArray) sources = sources_of(layout, stage);
    const char *arguments = code_format(
        code, "call, symbols, &own->ahead, %s, %s", box,
        (room_of(layout, stage)->is_buffer ? buffer_address : whole_address)(scope, layout, stage));
    for (guint i = 0; i < sources->len; i++) {
        const Stage *source = sources->pdata[i];
        arguments = code_list(
            code, arguments,
            (stage_is_member(source) ? buffer_address : whole_address)(scope, layout, source));
    }
    bool redone = is_redone(layout, stage);
    if (redone)
        code_line(code, "const unsigned watch = hone_nan_watch();");
    code_line(code, "%sstage%d(%s);", layout->prefix, stage->value->id, arguments);
    if (redone) {
        code_line(code, "if (hone_nan_seen(watch))");
        code_line(code, "    %scareful%d(%s);", layout->prefix, stage->value->id, arguments);
    }
}

static void call_member(Scope *scope, const Layout *layout, const Stage *stage) {
    for (int axis = 0; axis < stage->nest.shape.rank; axis++)
        emit_span(scope, stage, axis, "box", axis);
    scope_open(scope, "if (hone_lacks(&own->held[%d], &part, %d, %d))",
               room_of(layout, stage)->number, stage->nest.shape.rank, stage->rolled);
    call_stage(scope, layout, stage, "&part");
    scope_close(scope);
}

/* A staged tile goes to its array once it has all its terms. */
static void emit_unstaging(Scope *scope, const Layout *layout, const Stage *root) {
    Code *code = scope->code;
    Expr place;
    Nest nest = layout_nest(layout, root, &place);
    for (int axis = nest.shape.rank; axis < axis_count(&nest); axis++) {
        code_line(code, "if (box->high[%d] < %s)", axis,
                  scope_value(scope, nest_extent(&nest, axis)));
        code_line(code, "    return;");
    }
    declare_corner(code, root);
    code_line(code, "%s *const to = %s;", type_of(root), whole_address(scope, layout, root));
    code_line(code, "const %s *const from = %s;", type_of(root),
              buffer_address(scope, layout, root));
    emit_copy(scope, layout, root,
              shape_offset(nest.interner, &nest.shape, shape_axes(&nest.shape).at), place->args[0],
              (const char *[]){"to", "from"}, PLAN_OF(layout->plan, root)->tiling.streams);
}

static void emit_group(Writer *writer, const Stage *root) {
    const Layout *layout = writer->layout;
    Code *code = writer->code;
    FOR_STAGES (stage, layout->pipeline)
        for (int careful = 0; stage->root == root && careful <= is_redone(layout, stage); careful++)
            emit_stage(writer, stage, careful);
    g_auto(Scope) scope = scope_new(code, "symbols");
    scope_open(
        &scope,
        "static void %sgroup%d(const hone_call *call, const int64_t *symbols, hone_own *own, "
        "const hone_box *box, const hone_box *next)",
        layout->prefix, root->value->id);
    code_line(code, "hone_box part;");
    emit_lookahead(&scope, layout, root);
    FOR_STAGES (stage, layout->pipeline)
        if (stage->root == root && stage != root)
            call_member(&scope, layout, stage);
    call_stage(&scope, layout, root, "box");
    if (room_of(layout, root)->is_buffer)
        emit_unstaging(&scope, layout, root);
    scope_close(&scope);
    code_blank(code);
}

static void emit_walk(Scope *scope, const Layout *layout, const Stage *root) {
    Code *code = scope->code;
    const Room *room = room_of(layout, root);
    const char *extents = NULL, *blocks = NULL;
    for (int axis = 0; axis < axis_count(&root->nest); axis++) {
        extents = code_list(code, extents, scope_value(scope, nest_extent(&root->nest, axis)));
        blocks = code_list(code, blocks, scope_value(scope, room->blocks[axis]));
    }
    code_line(code,
              "hone_walk_tiles(&(hone_walk){%sgroup%d, call, symbols, %s, %s, %d, %d, %d, %s, %d, "
              "%d, %s, "
              "(const int64_t[]){%s}, (const int64_t[]){%s}, 0, 0});",
              layout->prefix, root->value->id, scope_value(scope, layout->own_at),
              scope_value(scope, layout->own_bytes), room->members, root->nest.shape.rank,
              axis_count(&root->nest), scope_value(scope, room->inner), room->is_buffer,
              PLAN_OF(layout->plan, root)->tiling.streams, scope_value(scope, room->parts), extents,
              blocks);
}

static void emit_symbols(Code *code, const Layout *layout) {
    g_auto(Scope) scope = scope_new(code, "symbols");
    const Definition *definitions = (const Definition *)layout->definitions->data;
    guint count = layout->definitions->len;
    code_line(code, "enum { %sSYMBOLS = %d };", layout->prefix,
              count ? definitions[count - 1].symbol->number + 1 : 1);
    scope_open(&scope, "%s void %sset_symbols(const hone_call *call, int64_t *symbols)",
               count ? "HONE_STAGE" : "INLINE", layout->prefix);
    for (const Definition *each = definitions; each < definitions + count; each++)
        code_line(code, "symbols[%d] = %s;", each->symbol->number,
                  each->text ?: scope_value(&scope, each->value));
    scope_close(&scope);
    code_blank(code);
}

static void emit_entries(Code *code, const Layout *layout) {
    for (int running = 0; running < 2; running++) {
        g_auto(Scope) scope = scope_new(code, "symbols");
        const char *type = running ? "void" : "size_t", *name = running ? "run" : "scratch_bytes";
        if (*layout->prefix)
            scope_open(&scope, "static %s %s%s(const hone_call *call)", type, layout->prefix, name);
        else
            scope_open(&scope, "%s KERNEL(%s)(const hone_call *call)", type, name);
        code_line(code, "int64_t symbols[%sSYMBOLS] = {0};", layout->prefix);
        code_line(code, "%sset_symbols(call, symbols);", layout->prefix);
        if (!running)
            code_line(code, "return %s + hone_team_size(call->team) * (size_t)%s;",
                      scope_value(&scope, layout->own_at), scope_value(&scope, layout->own_bytes));
        FOR_STAGES (stage, layout->pipeline)
            if (running && stage->root == stage)
                emit_walk(&scope, layout, stage);
        scope_close(&scope);
        code_blank(code);
    }
}

void emit_pipelines(Code *code, const Layout *const *layouts) {
    g_auto(Code) functions = code_new();
    VectorTypes types = {0};
    for (const Layout *layout; (layout = *layouts); layouts++) {
        Writer writer = {&functions, layout, &types};
        FOR_STAGES (stage, layout->pipeline)
            if (stage->root == stage)
                emit_group(&writer, stage);
        emit_symbols(&functions, layout);
        emit_entries(&functions, layout);
    }
    vector_types_define(&types, code);
    code_blank(code);
    g_string_append(code->text, functions.text->str);
}
