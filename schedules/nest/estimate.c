/* The cycles of a group: its tiles, what they repeat, and the bytes that pass between caches. */
#include "schedules/nest/estimate.h"

#include <math.h>

enum {
    LINE = 64,
    TEAM_CYCLES = 3000,
    RECENT_RESULTS = 4096,
    TERMS_PER_RESULT = 16,
    MOST_LOOPS = 2 * MAX_AXES + 1
};

typedef struct {
    const Setting *setting;
    const StagePlan *plan;
    const Stage *root;
    int64_t block[MAX_AXES];
    int order[MAX_AXES];
    double tiles;
} Group;

/* What some loops touch: the room that it takes in a cache, and the cycles to bring it in. */
typedef struct {
    double room, near, far, trips;
} Touched;

static void touch(Touched *touched, Footprint print, double near, double far) {
    double lines = print.bytes / LINE, runs = print.bytes / print.run;
    touched->room += print.crowded;
    touched->near += near * (lines * COSTS.near_line + runs * COSTS.near_run);
    touched->far += far * (lines * COSTS.far_line + runs * COSTS.far_run);
}

/* The loops go from the innermost outwards. What one of them touches comes in only once if each of
 * its trips fits in the cache. Caches are not perfect, so two sizes are averaged. */
static double traffic(const Touched *loops, int count, double capacity, bool far) {
    double cycles = 0;
    for (int half = 0; half < 2; half++) {
        int level = 0;
        while (level < count - 1 && loops[level].room <= capacity * (half ? 0.9 : 0.5))
            level++;
        double once = far ? loops[level].far : loops[level].near;
        while (++level < count)
            once *= loops[level].trips;
        cycles += once / 2;
    }
    return cycles;
}

/* The stage's box when the root's is `tile`. */
static void box_of(const Group *group, const Stage *stage, const int64_t *tile, int64_t *box) {
    for (int axis = 0; axis < stage->profile->axes; axis++) {
        const Span *span = &stage->spans[axis];
        int64_t size = span->high - span->low + 1;
        for (int along = 0; along < group->root->profile->axes; along++)
            size += span->slopes[along] * (tile[along] - 1);
        box[axis] =
            span->whole ? stage->profile->extents[axis] : MIN(size, stage->profile->extents[axis]);
    }
}

static double tiles_along(const Group *group, int axis) {
    return (double)ceil_div(group->root->profile->extents[axis], group->block[axis]);
}

/* The root's axes that those of the stage follow. */
static uint32_t followed_axes(const Stage *stage, uint32_t axes) {
    uint32_t followed = 0;
    for (int axis = 0; axis < stage->profile->axes; axis++)
        for (int along = 0; along < MAX_AXES && (axes & axis_bit(axis)); along++)
            followed |= stage->spans[axis].slopes[along] ? axis_bit(along) : 0;
    return followed;
}

/* How often a buffer is filled, since it is kept while its box stays. `moving` gets the axis that
 * changes most often. */
static double count_fills(const Group *group, uint32_t followed, int *moving) {
    double fills = group->tiles;
    *moving = NO_AXIS;
    for (int i = 0; i < group->root->profile->axes && *moving == NO_AXIS; i++) {
        int axis = group->order[i];
        if (!(followed & axis_bit(axis)))
            fills /= tiles_along(group, axis);
        else if (tiles_along(group, axis) > 1)
            *moving = axis;
    }
    const Blocking *blocking = &PLAN_OF(group->plan, group->root)->blocking;
    if (!(followed & axis_bit(blocking->inner)))
        fills *= fmin((double)blocking->parts, tiles_along(group, blocking->inner));
    return fmin(fmax(fills, group->setting->threads), group->tiles);
}

static Footprint dense_footprint(const Access *access, int axes, const int64_t *box) {
    double bytes = access->size;
    for (int axis = 0; axis < axes; axis++)
        bytes *= access->strides[axis] ? (double)(box[axis] + access->halo[axis]) : 1;
    return (Footprint){bytes, bytes, bytes};
}

static bool is_buffered(const Stage *stage, const Tiling *tiling, const Access *access) {
    if (access == &stage->profile->result)
        return stage_is_member(stage) || tiling_is_staged(stage, tiling);
    return stage_is_member(access->array) || tiling_packs(stage, tiling, access);
}

static const Access *access_number(const Profile *profile, int number) {
    return number < profile->access_count ? &profile->accesses[number] : &profile->result;
}

static Touched touched_by_stage(const Stage *stage, const Tiling *tiling, const int64_t *box) {
    const Profile *profile = stage->profile;
    Touched touched = {0};
    for (int i = 0; i <= profile->access_count; i++) {
        const Access *access = access_number(profile, i);
        touch(&touched,
              (is_buffered(stage, tiling, access) ? dense_footprint
                                                  : access_footprint)(access, profile->axes, box),
              access == &profile->result ? COSTS.near_store : 1,
              access == &profile->result ? COSTS.far_store : 1);
    }
    return touched;
}

/* The loops inside a box, from the innermost: the domain, the vectors, and the rest of the shape.
 * `part` gets what one trip of the innermost takes. */
static void order_loops(const Stage *stage, const Tiling *tiling, const int64_t *box, int *order,
                        int64_t *part) {
    const Profile *profile = stage->profile;
    for (int axis = profile->axes - 1; axis >= 0; axis--) {
        if (axis == (tiling->vector < profile->rank ? profile->rank : profile->axes) - 1)
            *order++ = tiling->vector;
        if (axis != tiling->vector)
            *order++ = axis;
        /* A copy does the two axes that it transposes at once. */
        bool whole =
            profile->is_copy && (axis == tiling->vector || profile->accesses[0].strides[axis] == 1);
        part[axis] = whole ? box[axis] : MIN(tiling_step(stage, tiling, axis), box[axis]);
    }
}

/* Shrinks a box to what is computed at about the same time, which is all that prefetchers see. */
static void keep_recent(const Stage *stage, const Tiling *tiling, int64_t *box) {
    const Profile *profile = stage->profile;
    int order[MAX_AXES] = {0};
    int64_t part[MAX_AXES] = {0};
    order_loops(stage, tiling, box, order, part);
    double results = 1, terms = 1;
    for (int axis = 0; axis < profile->axes; axis++)
        *(axis < profile->rank ? &results : &terms) *=
            (double)(axis < profile->rank ? part : box)[axis];
    results *= fmax(terms / TERMS_PER_RESULT, 1);
    for (const int *axis = order; axis < order + profile->axes; axis++) {
        if (*axis >= profile->rank || (*axis == tiling->vector && !profile->is_copy))
            continue;
        int64_t trips = MAX((int64_t)(RECENT_RESULTS / results), 1);
        box[*axis] = MIN(box[*axis], trips * part[*axis]);
        results *= (double)box[*axis] / (double)part[*axis];
    }
}

/* Returns how many there are. */
static int box_loops(const Stage *stage, const Tiling *tiling, const int64_t *box, Touched *loops) {
    int order[MAX_AXES] = {0}, count = stage->profile->axes, levels = 1;
    int64_t part[MAX_AXES] = {0};
    order_loops(stage, tiling, box, order, part);
    loops[0] = touched_by_stage(stage, tiling, part);
    for (const int *axis = order; axis < order + count; axis++) {
        double trips = (double)box[*axis] / (double)part[*axis];
        if (trips == 1)
            continue;
        part[*axis] = box[*axis];
        loops[levels] = touched_by_stage(stage, tiling, part);
        loops[levels++].trips = trips;
    }
    return levels;
}

/* Returns the cycles for what comes from afar if the box has to go there for everything. */
static double add_copies(Estimate *estimate, const Group *group, const Stage *stage,
                         const int64_t *box) {
    const Profile *profile = stage->profile;
    const Tiling *tiling = &PLAN_OF(group->plan, stage)->tiling;
    double far = 0;
    for (int i = 0, moving; i <= profile->access_count; i++) {
        const Access *access = access_number(profile, i);
        if (!is_buffered(stage, tiling, access) ||
            (i < profile->access_count && stage_is_member(access->array)))
            continue;
        estimate->buffer_bytes += dense_footprint(access, profile->axes, box).bytes;
        if (stage_is_member(access->array))
            continue;
        double fills = count_fills(group, followed_axes(stage, access->axes), &moving);
        Touched touched = {0};
        touch(&touched, access_footprint(access, profile->axes, box), 1, 1);
        Footprint buffer = dense_footprint(access, profile->axes, box);
        touch(&touched, buffer, 1,
              buffer.bytes > 0.75 * (double)group->setting->target->l2 ? COSTS.far_store : 0);
        double copying = estimate_copy(stage, access, tiling_pack_axis(tiling, access), box);
        estimate->packing += fills * fmax(copying, touched.near);
        far += fills * touched.far;
    }
    return far;
}

static double register_tiles(const Stage *stage, const Tiling *tiling, const int64_t *box) {
    double tiles = 1;
    for (int axis = 0; axis < stage->profile->rank; axis++)
        tiles *= (double)ceil_div(box[axis], tiling_step(stage, tiling, axis));
    return tiles;
}

/* The same for the stage as a whole. */
static double add_stage(Estimate *estimate, const Group *group, const Stage *stage) {
    const Profile *profile = stage->profile;
    const Tiling *tiling = &PLAN_OF(group->plan, stage)->tiling;
    int64_t box[MAX_AXES] = {0};
    box_of(group, stage, group->block, box);
    double far = add_copies(estimate, group, stage, box), points = 1, needed = 1;
    int moving;
    double fills = count_fills(group, followed_axes(stage, UINT32_MAX), &moving);
    const Span *ring = &stage->spans[MAX(stage->rolled, 0)];
    if (stage->rolled >= 0 && moving != NO_AXIS && ring->slopes[moving]) {
        int64_t fresh = MIN(ring->slopes[moving] * group->block[moving], box[stage->rolled]);
        fills *=
            1 + (double)(box[stage->rolled] - fresh) / (double)fresh / tiles_along(group, moving);
        box[stage->rolled] = fresh;
    }
    for (int axis = 0; axis < profile->axes; axis++) {
        points *= (double)box[axis];
        needed *= (double)profile->extents[axis];
    }
    bool is_root = stage == group->root;
    if (is_root && !profile->is_copy)
        estimate->compute +=
            estimate_box(stage, tiling, profile->extents, estimate->sum_blocks, true);
    else
        estimate->compute += fills * estimate_box(stage, tiling, box, 1, false);
    estimate->overhead += group->tiles * COSTS.box;
    if (PLAN_OF(group->plan, group->root)->blocking.ahead && !profile->is_copy)
        estimate->overhead += COSTS.fetch * fills * register_tiles(stage, tiling, box);
    estimate->points += (is_root ? needed : fills * points) * profile->nodes;
    estimate->needed += needed * profile->nodes;

    Touched loops[MOST_LOOPS];
    int count = box_loops(stage, tiling, box, loops);
    fills = is_root ? needed / points : fills;
    estimate->near += fills * traffic(loops, count, (double)group->setting->target->l1, false);
    return far + fills * traffic(loops, count, (double)group->setting->target->l2, true);
}

/* The ends of each run of a tile are parts of lines, which cannot stream and cost more for it. */
static double streamed_weight(const Group *group) {
    const Profile *profile = group->root->profile;
    double run = access_footprint(&profile->result, profile->axes, group->block).run;
    return COSTS.streamed_store + COSTS.far_store * fmin(8 * LINE / run, 1);
}

/* What the group touches of whole arrays.  */
static Touched touched_by_group(const Group *group, const int64_t *tile, Estimate *estimate) {
    Touched touched = {.room = estimate->buffer_bytes + 1};
    FOR_STAGES (stage, group->setting->pipeline) {
        if (stage->root != group->root)
            continue;
        int64_t box[MAX_AXES] = {0}, one[MAX_AXES] = {0}, next[MAX_AXES];
        box_of(group, stage, tile, box);
        memcpy(next, group->block, sizeof next);
        next[group->order[0]] = MIN(2 * next[group->order[0]], tile[group->order[0]]);
        box_of(group, stage, next, one);
        const Tiling *tiling = &PLAN_OF(group->plan, stage)->tiling;
        int64_t recent[MAX_AXES];
        keep_recent(stage, tiling, memcpy(recent, one, sizeof recent));
        for (int i = 0; i <= stage->profile->access_count; i++) {
            const Access *access = access_number(stage->profile, i);
            if (stage_is_member(access->array) || !access->axes)
                continue;
            Footprint print = access_footprint(access, stage->profile->axes, box);
            print.run = access_footprint(access, stage->profile->axes,
                                         is_buffered(stage, tiling, access) ? one : recent)
                            .run;
            print.crowded = sqrt(print.crowded * print.bytes);
            if (print.bytes > (double)group->setting->target->l2)
                estimate->shortest_run = fmin(estimate->shortest_run, print.run);

            bool streamed = access->array == stage && tiling->streams;
            print.crowded = streamed ? 0 : print.crowded;
            touch(&touched, print, 1,
                  streamed                 ? streamed_weight(group)
                  : access->array == stage ? COSTS.far_store
                                           : 1);
        }
    }
    return touched;
}

static double far_cycles(Estimate *estimate, const Group *group, double by_boxes) {
    const Profile *profile = group->root->profile;
    const Target *target = group->setting->target;
    Touched loops[MOST_LOOPS];
    int64_t tile[MAX_AXES];
    memcpy(tile, group->block, sizeof tile);
    loops[0] = touched_by_group(group, tile, estimate);
    int count = 1;
    for (const int *axis = group->order; axis < group->order + profile->axes; axis++) {
        double trips = (double)profile->extents[*axis] / (double)tile[*axis];
        if (trips == 1)
            continue;
        tile[*axis] = profile->extents[*axis];
        loops[count] = touched_by_group(group, tile, estimate);
        loops[count++].trips = trips;
    }
    estimate->tile_bytes = loops[0].room;
    bool streams = PLAN_OF(group->plan, group->root)->tiling.streams;
    estimate->all_bytes = loops[count - 1].room + (streams ? stage_bytes(group->root) : 0);
    double l2 = (double)target->l2, by_tiles = fmin(traffic(loops, count, l2, true), by_boxes);
    double spilt = CLAMP(loops[0].room / l2 - 0.7, 0, 1);
    double missed = CLAMP(estimate->all_bytes / (l2 * group->setting->threads) - 0.5, 0, 1);
    double beyond =
        CLAMP(2 * estimate->all_bytes / (double)MAX(target->l3, target->l2) - 0.7, 0, 1);
    return missed * (1 + beyond * (COSTS.memory - 1)) * (by_tiles + spilt * (by_boxes - by_tiles));
}

static void share_out(Estimate *estimate, const Group *group) {
    const Blocking *blocking = &PLAN_OF(group->plan, group->root)->blocking;
    double threads = group->setting->threads, inner = tiles_along(group, blocking->inner);
    double parts = fmin((double)blocking->parts, inner);
    estimate->chunks = group->tiles / estimate->sum_blocks / inner * parts;
    /* The share that is left when the last tile along each axis is not whole. */
    double filled = inner / (parts * ceil(inner / parts));
    for (int axis = 0; axis < group->root->profile->rank; axis++)
        filled *= (double)group->root->profile->extents[axis] /
                  (tiles_along(group, axis) * (double)group->block[axis]);
    double rounds = ceil(estimate->chunks / threads);
    estimate->balance = estimate->chunks / (rounds * threads);
    if (threads > 1 && estimate->chunks > 1)
        estimate->balance *= (1 - (1 - filled) / rounds) * (1 - 0.04 / rounds);
}

/* There must be arithmetic to hide the wait behind, and room for the next tile beside this one. The
 * partial sums of a tile would be asked for again and again. */
static bool suits_fetching(const Estimate *estimate, const Stage *root, const Target *target) {
    double l2 = (double)target->l2;
    bool sums = root->nest.kind == NEST_REDUCE; /* a Map's own prefetches keep up with L3 */
    return estimate->compute + estimate->near > estimate->far && estimate->tiles > 4 &&
           (estimate->sum_blocks == 1 || stage_bytes(root) < STAYS_IN_CACHE) &&
           2 * estimate->tile_bytes < l2 &&
           estimate->all_bytes > (sums ? 8 * l2 : fmax(8 * l2, 0.75 * (double)target->l3));
}

Estimate estimate_group(const Setting *setting, const StagePlan *plan, const Stage *root) {
    Group group = {setting, plan, root, .tiles = 1};
    Estimate estimate = {.sum_blocks = 1, .shortest_run = (double)setting->target->l1};
    tile_order(root, PLAN_OF(plan, root), group.order);
    for (int axis = 0; axis < root->profile->axes; axis++) {
        group.block[axis] = block_size(root, PLAN_OF(plan, root), axis);
        group.tiles *= tiles_along(&group, axis);
        estimate.sum_blocks *= axis >= root->profile->rank ? tiles_along(&group, axis) : 1;
    }
    estimate.tiles = group.tiles;
    double by_boxes = 0;
    FOR_STAGES (stage, setting->pipeline)
        by_boxes += stage->root == root ? add_stage(&estimate, &group, stage) : 0;
    estimate.far = far_cycles(&estimate, &group, by_boxes);
    share_out(&estimate, &group);

    const Blocking *blocking = &PLAN_OF(plan, root)->blocking;
    double busy = overlapped(estimate.compute, estimate.near, COSTS.near_shows) + estimate.packing +
                  estimate.overhead;
    double shows = blocking->prefetch > 1 ? COSTS.prefetched_shows : COSTS.far_shows,
           far = estimate.far;
    if (blocking->ahead && suits_fetching(&estimate, root, setting->target))
        shows = COSTS.fetched_shows;
    else if (blocking->ahead)
        far *= COSTS.fetched_in_vain;
    estimate.cycles = overlapped(busy, far, shows) / (setting->threads * estimate.balance);
    estimate.cycles += setting->threads > 1 && estimate.chunks > 1 ? TEAM_CYCLES : 0;
    return estimate;
}

Estimate estimate_plan(const Setting *setting, const StagePlan *plan, const Stage *root) {
    Estimate sum = {0}, all = {0};
    FOR_STAGES (stage, setting->pipeline) {
        if (stage->root != stage)
            continue;
        Estimate own = estimate_group(setting, plan, stage);
        all = stage == root ? own : all;
        sum.cycles += own.cycles;
        sum.compute += own.compute;
        sum.packing += own.packing;
        sum.overhead += own.overhead;
        sum.near += own.near;
        sum.far += own.far;
    }
    memcpy(&all, &sum, offsetof(Estimate, points));
    return all;
}

double estimate_scratch(const Setting *setting, const StagePlan *plan) {
    double most = 0;
    FOR_STAGES (stage, setting->pipeline)
        if (stage->root == stage)
            most = fmax(most,
                        (stage->operand < 0 ? stage_bytes(stage) : 0) +
                            setting->threads * estimate_group(setting, plan, stage).buffer_bytes);
    return most;
}
