/* A schedule's loops, for `hone explain`. */
#include "schedules/nest/emit.h"

#include <inttypes.h>

static const char *const REDUCER_NAMES[] = {[REDUCE_SUM] = "sum",
                                            [REDUCE_PRODUCT] = "product",
                                            [REDUCE_MIN] = "min",
                                            [REDUCE_MAX] = "max",
                                            [REDUCE_ARGMIN] = "argmin",
                                            [REDUCE_ARGMAX] = "argmax",
                                            [REDUCE_ARGMIN_LAST] = "argmin",
                                            [REDUCE_ARGMAX_LAST] = "argmax"};

/* The names of those axes that are longer than 1; NULL for none. */
static const char *axis_list(Code *code, const Stage *stage, uint32_t axes) {
    const char *list = NULL;
    for (int axis = 0; axis < axis_count(&stage->nest); axis++)
        if ((axes & axis_bit(axis)) && !expr_is(nest_extent(&stage->nest, axis), 1))
            list = code_list(code, list, stage->axis_names[axis]);
    return list;
}

static const char *tile_text(Code *code, const Stage *stage, const Tiling *tiling) {
    const char *text = "";
    for (int i = 1; i >= 0; i--)
        if (tiling->rows[i] > 1)
            text = code_format(code, "%s%d %s by ", text, tiling->rows[i],
                               stage->axis_names[tiling->row_axes[i]]);
    return code_format(code, "%s%d vector%s of %d %s", text, tiling->vectors,
                       tiling->vectors > 1 ? "s" : "", tiling_lanes(stage, tiling),
                       stage->axis_names[tiling->vector]);
}

static const char *work_text(Code *code, const Layout *layout, const Stage *stage) {
    const Nest *nest = &stage->nest;
    if (stage->is_pack || stage->profile->is_copy)
        return code_format(code, "%s of %s", stage->is_pack ? "a packed copy" : "a copy",
                           stage_loaded(layout->pipeline, nest->body)->name);
    const char *tile = tile_text(code, stage, &PLAN_OF(layout->plan, stage)->tiling);
    const char *domain = axis_list(code, stage, domain_bits(nest));
    return domain ? code_format(code, "%s over %s, in registers of %s",
                                REDUCER_NAMES[nest->reducer], domain, tile)
                  : code_format(code, "in registers of %s", tile);
}

static void describe_stage(Code *code, const Layout *layout, const Stage *stage) {
    const char *where = "";
    if (stage->rolled >= 0)
        where = code_format(code, "; a ring keeps earlier %s", stage->axis_names[stage->rolled]);
    else if (stage->root != stage)
        where = "; what the tile needs, if that has changed";
    else if (PLAN_OF(layout->plan, stage)->tiling.streams)
        where = "; streamed to memory";
    else if (room_of(layout, stage)->is_buffer)
        where = "; transposed into place";
    code_line(code, "%s[%s]: %s%s", stage->name,
              axis_list(code, stage, shape_bits(&stage->nest)) ?: "",
              work_text(code, layout, stage), where);
}

static void describe_group(Code *code, const Layout *layout, const Stage *root, int threads) {
    const StagePlan *plan = PLAN_OF(layout->plan, root);
    const Profile *profile = root->profile;
    int order[MAX_AXES], inner = (int)plan->blocking.inner;
    tile_order(root, plan, order);
    int64_t parts =
        MIN(plan->blocking.parts, ceil_div(profile->extents[inner], block_size(root, plan, inner)));
    const char *shared = threads > 1 ? code_format(code, ", on %d threads", threads) : "";
    if (parts > 1) {
        code_line(code, "for each of %" PRId64 " parts of %s%s", parts, root->axis_names[inner],
                  shared);
        code->depth++;
    }
    for (int i = profile->axes - 1; i >= 0; i--) {
        int axis = order[i];
        int64_t block = block_size(root, plan, axis);
        if (block == profile->extents[axis])
            continue;
        code_line(code, "for %s < %" PRId64 " in tiles of %" PRId64 "%s", root->axis_names[axis],
                  profile->extents[axis], block,
                  axis < profile->rank && axis != inner ? shared : "");
        code->depth++;
    }
    FOR_STAGES (stage, layout->pipeline)
        if (stage->root == root)
            describe_stage(code, layout, stage);
    if (plan->blocking.prefetch)
        code_line(code, "prefetching at a distance of %" PRId64, plan->blocking.prefetch);
    if (plan->blocking.ahead)
        code_line(code, "fetching the next tile's operands meanwhile");
    code->depth = 0;
}

char *describe_pipeline(const Layout *layout, int threads) {
    g_auto(Code) code = code_new();
    const Pipeline *pipeline = layout->pipeline;
    const char *inlined = NULL;
    for (guint i = 0; i < pipeline->numbered->len; i++) {
        const Stage *stage = pipeline->numbered->pdata[i];
        if (stage->nest.body && !stage->root)
            inlined = code_list(&code, inlined, stage->name);
    }
    if (inlined)
        code_line(&code, "inlined: %s", inlined);
    FOR_STAGES (stage, pipeline)
        if (stage->root == stage)
            describe_group(&code, layout, stage, threads);
    return g_strdup(code.text->str);
}
