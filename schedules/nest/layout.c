#include "schedules/nest/layout.h"

#include "schedules/kernels/hone_names.h"

enum { LINE = 64, BOX_BYTES = 2 * MAX_AXES * sizeof(int64_t), CROWDED_LINES = 8 };

/* Large enough for any size, and small enough that no index seems to overflow. */
static const int64_t MOST = (int64_t)1 << 44;

static Dim new_symbol(Layout *layout, Dim value, const char *text) {
    Definition definition = {expr_symbol(layout->pipeline->interner, NULL, 0, MOST), value, text};
    g_array_append_val(layout->definitions, definition);
    return definition.symbol;
}

static Dim define(Layout *layout, Dim value) {
    return value->count ? new_symbol(layout, value, NULL) : value;
}

static const char *element_text(Interner *interner, const char *array, int index) {
    g_autofree char *text = g_strdup_printf("call->%s[%d]", array, index);
    return interner_text(interner, text);
}

static Dim knob_or(Layout *layout, int knob, int64_t value) {
    Interner *interner = layout->pipeline->interner;
    return layout->tuning && knob
               ? new_symbol(layout, NULL, element_text(interner, "knobs", knob - 1))
               : expr_int(interner, value);
}

static Dim parts_in(Layout *layout, Dim total, Dim part) {
    return define(layout, expr_div(expr_add(total, dim_affine(part, 1, -1)), part));
}

/* The same as block_size. */
static Dim block_along(Layout *layout, const Stage *root, int axis) {
    const StagePlan *plan = PLAN_OF(layout->plan, root);
    Dim extent = nest_extent(&root->nest, axis);
    int64_t limit = block_limit(root, axis);
    if (limit == 0)
        return define(layout, extent);
    Dim step = expr_like(extent, (double)tiling_step(root, &plan->tiling, axis));
    Dim wanted = knob_or(layout, plan->blocking.knobs.wanted[axis], plan->blocking.wanted[axis]);
    Dim steps = parts_in(layout, extent, step);
    Dim most = parts_in(layout, expr_with(EXPR_MIN, wanted, (double)limit), step);
    Dim even = parts_in(layout, steps, parts_in(layout, steps, most));
    return define(layout, expr_min(expr_mul(even, step), extent));
}

static void lay_out_tiles(Layout *layout, const Stage *root) {
    const Blocking *blocking = &PLAN_OF(layout->plan, root)->blocking;
    Room *room = room_of(layout, root);
    int last = root->nest.shape.rank - 1;
    for (int axis = 0; axis < axis_count(&root->nest); axis++)
        room->blocks[axis] = block_along(layout, root, axis);
    /* Its knob counts from the last axis. */
    Dim back = knob_or(layout, blocking->knobs.inner, last - blocking->inner);
    room->inner = expr_with(EXPR_MAX, dim_affine(back, -1, last), 0);
    room->parts = knob_or(layout, blocking->knobs.parts, blocking->parts);
    room->prefetch = knob_or(layout, blocking->knobs.prefetch, blocking->prefetch);
    room->ahead = knob_or(layout, blocking->knobs.ahead, blocking->ahead);
}

/* The most indices that a box of the stage has along the axis. */
static Dim capacity(Layout *layout, const Stage *stage, int axis) {
    const Span *span = &stage->spans[axis];
    Dim extent = stage->nest.shape.dims[axis];
    Dim size = expr_int(extent->interner, span->high - span->low + 1);
    for (int along = 0; along < axis_count(&stage->root->nest); along++)
        size = expr_add(size, dim_affine(room_of(layout, stage->root)->blocks[along],
                                         span->slopes[along], -span->slopes[along]));
    return define(layout, span->whole ? extent : expr_min(size, extent));
}

static Dim ring_mask(Layout *layout, Dim rows) {
    Dim mask = dim_affine(rows, 1, -1);
    for (int shift = 1; shift < 64; shift *= 2)
        mask = define(layout, expr_or(mask, expr_with(EXPR_SHR, mask, shift)));
    return mask;
}

/* Rows start on a cache line, and are not so many lines apart that they fall in few sets. */
static Dim padded(Layout *layout, Dim elements, int size) {
    Dim per_line = expr_like(elements, (double)LINE / size),
        lines = parts_in(layout, elements, per_line);
    Expr crowded = expr_with(EXPR_EQ, expr_with(EXPR_REM, lines, CROWDED_LINES), 0);
    Dim spread = expr_mul(expr_add(lines, expr_cast(crowded, DTYPE_I64)), per_line);
    return define(layout,
                  expr_select(expr_le(dim_affine(elements, 2, 0), per_line), elements, spread));
}

static Dim whole_lines(Layout *layout, Dim elements, const Stage *stage) {
    Dim bytes = dim_affine(elements, dtype_info(stage->value->dtype)->size, 0);
    return dim_affine(parts_in(layout, bytes, expr_like(bytes, LINE)), LINE, 0);
}

/* Returns its bytes. A staged root has its vectors' axis last, and to be streamed is dense. */
static Dim lay_out_buffer(Layout *layout, const Stage *stage) {
    Room *room = room_of(layout, stage);
    int rank = stage->nest.shape.rank, last = rank - 1;
    if (stage->root == stage && !stage->profile->is_copy)
        last = MIN(PLAN_OF(layout->plan, stage)->tiling.vector, last);
    Dim elements = expr_int(layout->pipeline->interner, 1);
    for (int turn = rank; turn >= 0; turn--) {
        int axis = turn == rank ? last : turn;
        if (turn == last)
            continue;
        Dim count = capacity(layout, stage, axis);
        if (axis == stage->rolled)
            count = dim_affine(room->ring = ring_mask(layout, count), 1, 1);
        room->strides[axis] = elements;
        elements = define(layout, expr_mul(elements, count));
        if (stage->root != stage || last < rank - 1)
            elements = padded(layout, elements, dtype_info(stage->value->dtype)->size);
    }
    room->is_buffer = true;
    return whole_lines(layout, elements, stage);
}

/* Returns the bytes that a thread needs. */
static Dim lay_out_group(Layout *layout, const Stage *root) {
    Room *group = room_of(layout, root);
    lay_out_tiles(layout, root);
    FOR_STAGES (stage, layout->pipeline)
        if (stage->root == root && stage != root)
            room_of(layout, stage)->number = group->members++;
    Dim bytes = expr_int(layout->pipeline->interner, HONE_OWN_BYTES + group->members * BOX_BYTES);
    FOR_STAGES (stage, layout->pipeline) {
        if (stage->root != root ||
            (stage == root && !tiling_is_staged(root, &PLAN_OF(layout->plan, root)->tiling)))
            continue;
        room_of(layout, stage)->own_at = bytes;
        bytes = define(layout, expr_add(bytes, lay_out_buffer(layout, stage)));
    }
    return bytes;
}

/* The position of the root of the last group that reads the stage. */
static guint last_use(const Pipeline *pipeline, const Stage *stage) {
    guint last = 0, position = 0;
    FOR_STAGES (reader, pipeline)
        if (stage_count_loads(reader, stage) &&
            g_ptr_array_find(pipeline->stages, reader->root, &position))
            last = MAX(last, position);
    return last;
}

/* Whole arrays take turns in slots, each as large as its largest. Returns the bytes of all. */
static Dim lay_out_arrays(Layout *layout) {
    const GPtrArray *stages = layout->pipeline->stages;
    g_autofree guint *slots = g_new0(guint, stages->len), *taken_until = g_new0(guint, stages->len);
    g_autofree Dim *sizes = g_new0(Dim, stages->len);
    for (guint i = 0; i < stages->len; i++) {
        const Stage *stage = stages->pdata[i];
        if (stage->root != stage || stage->operand >= 0)
            continue;
        while (sizes[slots[i]] && taken_until[slots[i]] >= i)
            slots[i]++;
        Dim bytes = whole_lines(layout, value_count(stage->value), stage);
        sizes[slots[i]] = define(layout, expr_max(sizes[slots[i]] ?: bytes, bytes));
        taken_until[slots[i]] = last_use(layout->pipeline, stage);
    }
    Dim at = expr_int(layout->pipeline->interner, 0);
    for (guint slot = 0; slot < stages->len && sizes[slot]; slot++) {
        for (guint i = 0; i < stages->len; i++)
            if (slots[i] == slot)
                room_of(layout, stages->pdata[i])->at = at;
        at = define(layout, expr_add(at, sizes[slot]));
    }
    return at;
}

Layout layout_new(Pipeline *pipeline, const StagePlan *plan, KeySet free, bool tuning) {
    Interner *interner = pipeline->interner;
    Layout layout = {pipeline,
                     plan,
                     tuning,
                     g_array_new(FALSE, FALSE, sizeof(Definition)),
                     g_new0(Room, pipeline->numbered->len),
                     .own_bytes = expr_int(interner, 0),
                     .prefix = ""};
    for (int key = 0; key < MAX_KEYS; key++) {
        if (!(free & KEY_BIT(key)))
            continue;
        Definition size = {interner_symbol(interner, (int)layout.definitions->len),
                           .text = element_text(interner, "sizes", key)};
        g_array_append_val(layout.definitions, size);
    }
    layout.own_at = lay_out_arrays(&layout);
    FOR_STAGES (stage, pipeline)
        if (stage->root == stage)
            layout.own_bytes =
                define(&layout, expr_max(layout.own_bytes, lay_out_group(&layout, stage)));
    return layout;
}

void layout_clear(Layout *layout) {
    g_array_unref(layout->definitions);
    g_free(layout->rooms);
}

static Expr element_of(const Layout *layout, const Stage *stage, const Expr *index) {
    const Room *room = room_of(layout, stage);
    Expr offset = expr_int(layout->pipeline->interner, 0);
    if (!room->is_buffer)
        offset = shape_offset(offset->interner, &stage->nest.shape, index);
    for (int axis = 0; room->is_buffer && axis < stage->nest.shape.rank; axis++)
        offset = expr_add(offset, expr_mul(axis == stage->rolled ? expr_and(index[axis], room->ring)
                                                                 : index[axis],
                                           room->strides[axis]));
    return expr_load(stage->flat, &offset);
}

static Expr load_from_buffer(Expr x, void *context) {
    const Layout *layout = context;
    const Stage *stage = x->op == EXPR_LOAD ? stage_loaded(layout->pipeline, x) : NULL;
    return stage && x->value != stage->flat ? element_of(layout, stage, x->args) : x;
}

Nest layout_nest(const Layout *layout, const Stage *stage, Expr *place) {
    Nest nest = stage->nest;
    nest_rewrite(&nest, load_from_buffer, (void *)layout);
    *place = element_of(layout, stage, shape_axes(&nest.shape).at);
    return nest;
}

bool layout_is_whole(const Layout *layout, const Stage *stage, int axis) {
    if (stage->root != stage)
        return stage->spans[axis].whole;
    return block_limit(stage, axis) == 0 ||
           room_of(layout, stage)->blocks[axis] == nest_extent(&stage->nest, axis);
}
