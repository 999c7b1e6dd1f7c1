/* Which stages are computed for each tile of which root, and what part of them a tile needs. */
#include "schedules/nest/pipeline.h"

/* Past these a new group starts, since its buffers would outgrow the cache. */
enum { MOST_MEMBERS = 8, WIDEST_HALO = 64 };

static const Span WHOLE = {.whole = true};

/* Both ends of a member's box are clamped to its array, so an index may go without that. */
static Expr without_clamps(Expr index, Dim size) {
    for (int side = 0; index->count == 2 && side < 2; side++) {
        Expr limit = index->args[side];
        if ((index->op == EXPR_MAX && expr_is(limit, 0)) ||
            (index->op == EXPR_MIN && limit == dim_affine(size, 1, -1)))
            return without_clamps(index->args[1 - side], size);
    }
    return index;
}

/* A guarded or clamped index may leave its array. The span grows so that it never misses the array
 * altogether, as the box would then be an edge that the spans of its producers know nothing of. */
static Span reaching_array(Span span, int64_t least, Dim greatest, Dim size) {
    int64_t over = 0;
    if (!expr_is(expr_lt(greatest, size), 1) &&
        !dim_is_static(dim_affine(expr_sub(greatest, size), 1, 1), &over))
        return WHOLE;
    span.low -= over;
    span.high += MAX(-least, 0);
    return span;
}

Span span_of_index(const Stage *reader, Expr index, Dim size) {
    const Nest *nest = &reader->nest;
    Dim strides[MAX_AXES], base;
    int64_t least;
    if (!expr_strides(without_clamps(index, size), axis_count(nest), strides, &base) ||
        !dim_is_static(base, &least))
        return WHOLE;
    Span span = {.low = least, .high = least};
    Dim greatest = base;
    for (int axis = 0; axis < axis_count(nest); axis++) {
        const Span *own = &reader->spans[axis];
        int64_t stride, extent = 1;
        if (!dim_is_static(strides[axis], &stride) || stride < 0 ||
            (stride && own->whole && !dim_is_static(nest_extent(nest, axis), &extent)))
            return WHOLE;
        greatest = expr_add(greatest, dim_affine(nest_extent(nest, axis), stride, -stride));
        span.low += stride * own->low;
        span.high += stride * (own->whole ? extent - 1 : own->high);
        for (int along = 0; along < MAX_AXES; along++)
            span.slopes[along] += stride * own->slopes[along];
    }
    return reaching_array(span, least, greatest, size);
}

static Span span_union(Span a, Span b) {
    if (a.whole || b.whole || memcmp(a.slopes, b.slopes, sizeof a.slopes) != 0)
        return WHOLE;
    a.low = MIN(a.low, b.low);
    a.high = MAX(a.high, b.high);
    return a;
}

/* Finds the spans, and returns the root that all the readers share; or NULL. */
static Stage *gather_spans(const Pipeline *pipeline, Stage *stage) {
    Stage *root = NULL;
    for (int axis = 0; axis < MAX_AXES; axis++)
        stage->spans[axis] = WHOLE;
    FOR_STAGES (reader, pipeline) {
        g_autoptr(GPtrArray) loads = reader->root ? nest_loads(&reader->nest) : NULL;
        for (guint i = 0; loads && i < loads->len; i++) {
            Expr load = loads->pdata[i];
            if (load->value != stage->value)
                continue;
            if (root && root != reader->root)
                return NULL;
            for (int axis = 0; axis < load->count; axis++) {
                Span span = span_of_index(reader, load->args[axis], stage->nest.shape.dims[axis]);
                stage->spans[axis] = root ? span_union(stage->spans[axis], span) : span;
            }
            root = reader->root;
        }
    }
    return root;
}

static int64_t span_slope(const Span *span) {
    int64_t slope = 0;
    for (int axis = 0; axis < MAX_AXES; axis++)
        slope += span->slopes[axis];
    return slope;
}

static int count_members(const Pipeline *pipeline, const Stage *root) {
    int count = 0;
    FOR_STAGES (stage, pipeline)
        count += stage->root == root && stage != root;
    return count;
}

/* One that every tile needs whole would only be repeated by every thread. */
static bool suits_tiles(const Stage *stage) {
    bool moves = false;
    for (const Span *span = stage->spans; span < stage->spans + stage->nest.shape.rank; span++) {
        moves |= span_slope(span) > 0;
        if (span_slope(span) > 0 && span->high - span->low > WIDEST_HALO * span_slope(span))
            return false;
    }
    return moves;
}

/* The first axis along which neighbouring tiles overlap. Vectors need the last one straight. */
static int ring_axis(const Stage *stage) {
    for (int axis = 0; axis < stage->nest.shape.rank - 1; axis++) {
        const Span *span = &stage->spans[axis];
        if (span_slope(span) > 0 && span->high - span->low >= span_slope(span))
            return axis;
    }
    return -1;
}

static void make_root(Stage *stage) {
    stage->root = stage;
    stage->place = AT_ROOT;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        stage->spans[axis] = (Span){0};
        stage->spans[axis].slopes[axis] = 1;
    }
}

static void join_group(Pipeline *pipeline, Stage *stage) {
    Stage *root = stage->place == AT_ROOT ? NULL : gather_spans(pipeline, stage);
    if (!root || !suits_tiles(stage) || count_members(pipeline, root) == MOST_MEMBERS) {
        make_root(stage);
        return;
    }
    stage->root = root;
    stage->rolled = stage->place == AT_ROWS ? ring_axis(stage) : -1;
    stage->place = stage->rolled >= 0 ? AT_ROWS : AT_TILE;
    Placement *met = &pipeline->met.places[stage->level - 1];
    *met = MAX(*met, stage->place);
}

static Expr load_by_offset(Expr x, void *pipeline) {
    if (x->op != EXPR_LOAD || stage_is_member(stage_loaded(pipeline, x)))
        return x;
    return expr_load(stage_loaded(pipeline, x)->flat, (Expr[]){load_offset(x)});
}

static Value *own_storage(Value *value) {
    return value;
}

static Expr load_operand(Expr x, void *operands) {
    return x->op == EXPR_LOAD ? expr_load(((GPtrArray *)operands)->pdata[x->value->id], x->args)
                              : x;
}

/* A merged axis is called by the names of its parts, as "i.j". */
static void name_merged_axes(Stage *stage, const Nest *merged) {
    const Nest *nest = &stage->nest;
    const char *names[MAX_AXES];
    for (int axis = 0, part = 0; axis < axis_count(merged); axis++) {
        g_autoptr(GString) name = g_string_new(NULL);
        Dim extent = expr_int(nest->interner, 1);
        part = axis == merged->shape.rank ? nest->shape.rank : part;
        for (; extent != nest_extent(merged, axis) && part < axis_count(nest); part++) {
            extent = expr_mul(extent, nest_extent(nest, part));
            if (!expr_is(nest_extent(nest, part), 1))
                g_string_append_printf(name, "%s%s", name->len ? "." : "", stage->axis_names[part]);
        }
        names[axis] = interner_text(nest->interner, name->len ? name->str : "_");
    }
    memcpy(stage->axis_names, names, axis_count(merged) * sizeof *names);
}

/* Longer axes waste less of their last vector. Members tie a root to the axes that it has. */
static void merge_axes(Stage *stage) {
    Nest merged = nest_simplify(&stage->nest, own_storage);
    nest_rewrite(&merged, load_operand, merged.operands);
    nest_clear(&merged);
    name_merged_axes(stage, &merged);
    stage->nest = merged;
}

/* Loops need a shape, so a scalar gets an axis of size 1. */
static void add_unit_axis(Stage *stage) {
    Nest *nest = &stage->nest;
    Expr index[MAX_AXES];
    nest->shape = *SHAPE(expr_int(nest->interner, 1));
    nest_axes(nest, index);
    nest->body = expr_substitute(nest->body, index + 1, nest->domain.rank);
    memmove(stage->axis_names + 1, stage->axis_names, nest->domain.rank * sizeof(char *));
    stage->axis_names[0] = "_";
}

/* Rows of a stencil share loads, which one long row would not. */
static bool has_long_stencil_rows(const Pipeline *pipeline, const Stage *stage) {
    enum { LONG_ROW = 48 };
    g_autoptr(GPtrArray) loads = nest_loads(&stage->nest);
    bool repeats = false;
    for (guint i = 0; i < loads->len && !repeats; i++)
        repeats = stage_count_loads(stage, stage_loaded(pipeline, loads->pdata[i])) > 2;
    return repeats &&
           pipeline_extent(pipeline, &stage->nest, stage->nest.shape.rank - 1) >= LONG_ROW;
}

void group_stages(Pipeline *pipeline) {
    FOR_STAGES (stage, pipeline)
        if (stage->nest.shape.rank == 0)
            add_unit_axis(stage);
    for (int i = (int)pipeline->stages->len - 1; i >= 0; i--)
        join_group(pipeline, pipeline->stages->pdata[i]);
    FOR_STAGES (stage, pipeline) {
        nest_rewrite(&stage->nest, load_by_offset, pipeline);
        if (stage->root == stage && count_members(pipeline, stage) == 0 &&
            !has_long_stencil_rows(pipeline, stage))
            merge_axes(stage);
    }
}
