#include "schedules/nest/plan.h"

enum { MOST_TILE_NODES = 900, MOST_MAP_COPIES = 16 };

static bool is_usable_vector(const Stage *stage, int axis) {
    const Profile *profile = stage->profile;
    if (axis < 0 || axis >= profile->axes || profile->extents[axis] == 1)
        return false;
    /* Each lane must meet its terms in order. */
    return axis < profile->rank || axis == profile->axes - 1 ||
           !reducer_gives_position(stage->nest.reducer);
}

static int last_long_axis(const Profile *profile) {
    int axis = profile->rank - 1;
    while (axis > 0 && profile->extents[axis] == 1)
        axis--;
    return axis;
}

bool axis_suits_vectors(const Stage *stage, int axis) {
    const Profile *profile = stage->profile;
    if (axis == last_long_axis(profile))
        return true;
    if (!is_usable_vector(stage, axis) || profile->is_copy)
        return false;
    for (int i = 0; i < profile->access_count; i++)
        if (profile->accesses[i].strides[axis] == 1)
            return true;
    return axis == last_long_axis(profile) - 1;
}

bool stage_may_shuffle(const Setting *setting, const Stage *stage) {
    const Profile *profile = stage->profile;
    int vector = last_long_axis(profile);
    bool overlaps = false;
    for (const Access *access = profile->accesses;
         access < profile->accesses + profile->access_count; access++)
        for (int axis = 0;
             axis < profile->rank && access->strides[vector] == 1 && access->size >= 4; axis++)
            overlaps |= access->strides[axis] == 1 && (axis != vector || access->halo[axis] > 0);
    return overlaps && setting->target->isa->lanes == 16;
}

bool tilings_equal(const Tiling *a, const Tiling *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

int tiling_lanes(const Stage *stage, const Tiling *tiling) {
    return tiling->bits / 8 / stage->profile->width;
}

Tiling tiling_fit(const Stage *stage, Tiling wish) {
    const Profile *profile = stage->profile;
    Tiling tiling = wish;
    if (!is_usable_vector(stage, wish.vector) || profile->is_copy)
        tiling.vector = last_long_axis(profile);
    int64_t vectors = ceil_div(profile->extents[tiling.vector], tiling_lanes(stage, &tiling));
    bool one = profile->is_copy ||
               (tiling.vector >= profile->rank && reducer_gives_position(stage->nest.reducer));
    tiling.vectors = one ? 1 : (int)MIN(wish.vectors, vectors);
    for (int i = 0; i < 2; i++) {
        int axis = wish.row_axes[i];
        bool usable = axis >= 0 && axis < profile->rank && axis != tiling.vector &&
                      !(i == 1 && axis == tiling.row_axes[0]) && !profile->is_copy;
        tiling.rows[i] = usable ? (int)MIN(wish.rows[i], profile->extents[axis]) : 1;
        tiling.row_axes[i] = tiling.rows[i] > 1 ? axis : NO_AXIS;
    }
    tiling.pack = PACK_NONE;
    for (Pack pack = PACK_STRIDED; pack <= wish.pack; pack++)
        for (const Access *access = profile->accesses;
             access < profile->accesses + profile->access_count; access++)
            if (tiling_packs(stage, &(Tiling){tiling.vector, .pack = pack}, access) &&
                !tiling_packs(stage, &tiling, access))
                tiling.pack = pack;
    tiling.streams &= stage->root == stage;
    tiling.shuffles &= !profile->is_copy;
    return tiling;
}

double tiling_pressure(const Setting *setting, const Stage *stage, const Tiling *tiling) {
    const int copies[] = {tiling->vectors, tiling->rows[0], tiling->rows[1]};
    int sums = 1, fewest = INT32_MAX;
    for (size_t i = 0; i < G_N_ELEMENTS(copies); i++) {
        sums *= copies[i];
        fewest = copies[i] > 1 ? MIN(fewest, copies[i]) : fewest;
    }
    if (stage->nest.kind == NEST_MAP)
        return (double)sums / MOST_MAP_COPIES;
    const Expr body = stage->nest.body;
    bool fused = body->op == EXPR_LOAD ||
                 (stage->nest.reducer == REDUCE_SUM && dtype_is_float(body->dtype) &&
                  (body->op == EXPR_MUL || body->op == EXPR_ADD));
    int kept = fewest < sums ? fewest : 1;
    int per_sum = reducer_gives_position(stage->nest.reducer) ? 2 : 1;
    return (double)(sums * per_sum + kept + (fused ? 1 : 2)) / setting->target->isa->registers;
}

/* Large code is slow to build, and gains nothing by being larger. */
bool tiling_is_sensible(const Setting *setting, const Stage *stage, const Tiling *tiling) {
    int copies = tiling->vectors * tiling->rows[0] * tiling->rows[1];
    return copies == 1 || (tiling_pressure(setting, stage, tiling) <= 1 &&
                           copies * stage->profile->nodes <= MOST_TILE_NODES);
}

int64_t tiling_step(const Stage *stage, const Tiling *tiling, int axis) {
    if (axis == tiling->vector)
        return tiling->vectors * tiling_lanes(stage, tiling);
    return axis == tiling->row_axes[0]   ? tiling->rows[0]
           : axis == tiling->row_axes[1] ? tiling->rows[1]
                                         : 1;
}

bool tiling_packs(const Stage *stage, const Tiling *tiling, const Access *access) {
    const Profile *profile = stage->profile;
    if (!access->packable || !access->axes || profile->is_copy)
        return false;
    int64_t stride = access->strides[tiling->vector];
    if (stride != 0 && stride != 1)
        return tiling->pack >= PACK_STRIDED;
    bool reused = false;
    for (int axis = 0; axis < profile->rank; axis++)
        reused |= axis != tiling->vector && profile->extents[axis] > 1 && !access->strides[axis];
    if (!(access->axes & domain_bits(&stage->nest)))
        return false;
    return stride ? reused && tiling->pack >= PACK_VECTORS : tiling->pack == PACK_ALL;
}

int tiling_pack_axis(const Tiling *tiling, const Access *access) {
    return access->strides[tiling->vector] ? tiling->vector : (int)g_bit_storage(access->axes) - 1;
}

bool tiling_is_staged(const Stage *stage, const Tiling *tiling) {
    const Profile *profile = stage->profile;
    if (profile->is_copy)
        return tiling->streams && profile->accesses[0].strides[tiling->vector] != 1;
    return stage->root == stage && (tiling->streams || tiling->vector < last_long_axis(profile));
}

int64_t block_limit(const Stage *root, int axis) {
    const Nest *nest = &root->nest;
    if (axis >= nest->shape.rank && !nest_can_accumulate(nest))
        return 0;
    if (axis < nest->shape.rank || nest->reducer != REDUCE_SUM || !dtype_is_float(nest->dtype))
        return MAX_DIM;
    int64_t limit = LONGEST_SUM;
    for (int inner = axis + 1; inner < root->profile->axes; inner++)
        limit = MAX(limit / root->profile->extents[inner], 1);
    return limit;
}

int64_t block_size(const Stage *root, const StagePlan *plan, int axis) {
    int64_t extent = root->profile->extents[axis], limit = block_limit(root, axis);
    if (limit == 0)
        return extent;
    int64_t step = tiling_step(root, &plan->tiling, axis);
    int64_t steps = ceil_div(extent, step);
    int64_t most = ceil_div(MIN(plan->blocking.wanted[axis], limit), step);
    return MIN(ceil_div(steps, ceil_div(steps, most)) * step, extent);
}

void tile_order(const Stage *root, const StagePlan *plan, int order[MAX_AXES]) {
    const Profile *profile = root->profile;
    /* A staged tile must be complete before the next takes its buffer. */
    int count = 0,
        inner_at = tiling_is_staged(root, &plan->tiling) ? profile->axes - profile->rank : 0;
    for (int axis = profile->axes - 1; axis >= 0; axis--) {
        count += count == inner_at;
        if (axis != plan->blocking.inner)
            order[count++] = axis;
    }
    order[inner_at] = plan->blocking.inner;
}

static double stream_bytes(Stream stream) {
    const Profile *profile = stream.stage->profile;
    return access_footprint(stream.access, profile->axes, profile->extents).bytes;
}

static void keep_if_large(Stream *streams, int *count, Stream stream) {

    if (!stream.access->is_even || stage_is_member(stream.access->array) ||
        stream_bytes(stream) < STAYS_IN_CACHE)
        return;
    int smallest = *count;
    for (int i = 0; i < *count && *count == MOST_STREAMS; i++)
        smallest =
            i == 0 || stream_bytes(streams[i]) < stream_bytes(streams[smallest]) ? i : smallest;
    *count = MAX(*count, smallest + 1);
    streams[smallest] = stream;
}

int group_streams(const Pipeline *pipeline, const StagePlan *plan, const Stage *root,
                  Stream streams[MOST_STREAMS]) {
    int count = 0;
    if (!PLAN_OF(plan, root)->tiling.streams)
        keep_if_large(streams, &count, (Stream){root, &root->profile->result});
    FOR_STAGES (stage, pipeline)
        for (int i = 0; stage->root == root && !stage->is_pack && i < stage->profile->access_count;
             i++)
            keep_if_large(streams, &count, (Stream){stage, &stage->profile->accesses[i]});
    return count;
}
