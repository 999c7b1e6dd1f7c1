#include "schedules/nest/profile.h"

#include "ir/work.h"

#include <math.h>
#include <stdlib.h>

enum { LINE = 64, CACHE_WAY = 4096, UNKNOWN_STRIDE = 4099, PROBE_STEPS = 8, LONG_PERIOD = 64 };

static int64_t offset_at(const Pipeline *pipeline, const Stage *stage, Expr offset, int moved) {
    Expr index[MAX_AXES];
    for (int axis = 0; axis < axis_count(&stage->nest); axis++)
        index[axis] = expr_int(pipeline->interner, stage->profile->extents[axis] / 2 +
                                                       (axis == moved ? PROBE_STEPS : 0));
    return dim_evaluate(expr_substitute(offset, index, axis_count(&stage->nest)),
                        pipeline->symbols);
}

/* A clamped or wrapped index counts as even, since it is so in all but the vectors at the edges. */
static Expr unclamp(Expr x, G_GNUC_UNUSED void *context) {
    if (x->op == EXPR_MOD && !x->args[1]->axes && x->args[1]->high >= LONG_PERIOD)
        return x->args[0];
    bool clamps = (x->op == EXPR_MIN || x->op == EXPR_MAX) && x->dtype == DTYPE_I64;
    return clamps && !(x->args[0]->axes && x->args[1]->axes) ? x->args[x->args[0]->axes ? 0 : 1]
                                                             : x;
}

static void find_erratic_strides(const Pipeline *pipeline, const Stage *stage, Expr offset,
                                 Access *access) {
    for (int axis = 0; axis < stage->profile->axes; axis++) {
        if (!(offset->axes & axis_bit(axis)))
            continue;
        Expr slope =
            expr_slope(expr_rewrite(offset, unclamp, NULL), nest_axis(&stage->nest, axis), NULL);
        if (slope && !(slope->uses & ~USES_SYMBOL)) {
            access->strides[axis] = dim_evaluate(slope, pipeline->symbols);
            continue;
        }
        access->erratic |= axis_bit(axis);
        int64_t moved =
            offset->uses & ~(USES_SYMBOL | USES_AXIS)
                ? PROBE_STEPS * UNKNOWN_STRIDE
                : offset_at(pipeline, stage, offset, axis) - offset_at(pipeline, stage, offset, -1);
        access->strides[axis] = MAX(ceil_div(llabs(moved), PROBE_STEPS), 1);
    }
}

/* Its `shifts` is its own offset, as far as that is known. */
static Access access_of(const Pipeline *pipeline, const Stage *stage, const Stage *array,
                        Expr offset) {
    Access access = {array, .count = 1, .size = dtype_info(array->value->dtype)->size,
                     .axes = offset->axes};
    Dim strides[MAX_AXES], base;
    if (!expr_strides(offset, stage->profile->axes, strides, &base)) {
        find_erratic_strides(pipeline, stage, offset, &access);
        if (!(offset->uses & ~(USES_SYMBOL | USES_AXIS)))
            access.shifts = offset_at(pipeline, stage, offset, -1);
        return access;
    }
    access.is_even = true;
    for (int axis = 0; axis < stage->profile->axes; axis++) {
        access.strides[axis] = dim_evaluate(strides[axis], pipeline->symbols);
        access.is_even &= access.strides[axis] >= 0;
    }
    access.shifts = dim_evaluate(base, pipeline->symbols);
    access.packable = !stage_is_member(array) && __builtin_popcount(access.axes) <= MAX_RANK;
    return access;
}

/* Splits the distance between two loads into steps along the axes, the longest strides first. */
static void widen_halo(Access *access, int axes, int64_t distance) {
    for (int64_t below = INT64_MAX; distance;) {
        int longest = -1;
        for (int axis = 0; axis < axes; axis++) {
            int64_t stride = llabs(access->strides[axis]);
            if (stride && stride < below &&
                (longest < 0 || stride > llabs(access->strides[longest])))
                longest = axis;
        }
        if (longest < 0)
            return;
        below = llabs(access->strides[longest]);
        int64_t steps = llround((double)distance / (double)below);
        access->halo[longest] = MAX(access->halo[longest], llabs(steps));
        distance -= steps * below;
    }
}

static void add_access(GArray *accesses, GArray *earlier, Access access, int axes) {
    Access *all = (Access *)accesses->data, *same = all;
    while (same < all + accesses->len &&
           (same->array != access.array || same->in_finish != access.in_finish ||
            memcmp(same->strides, access.strides, sizeof access.strides) != 0))
        same++;
    int64_t place[] = {same - all, access.shifts};
    g_array_append_val(earlier, place);
    if (same == all + accesses->len) {
        g_array_append_val(accesses, access);
        return;
    }
    same->count++;
    if (load_offset(access.load)->low < load_offset(same->load)->low)
        same->load = access.load;
    same->packable = false;
    same->is_even &= access.is_even;
    same->shifts |= access.shifts;
    for (const int64_t *other = (int64_t *)earlier->data, *end = other + 2 * earlier->len;
         other < end; other += 2)
        if (other[0] == place[0])
            widen_halo(same, axes, access.shifts - other[1]);
}

static void find_accesses(const Pipeline *pipeline, const Stage *stage) {
    g_autoptr(GArray) accesses = g_array_new(FALSE, FALSE, sizeof(Access));
    g_autoptr(GArray) earlier = g_array_new(FALSE, FALSE, 2 * sizeof(int64_t));
    g_autoptr(GHashTable) certain = g_hash_table_new(NULL, NULL);
    expr_add_certain(stage->nest.body, certain);
    for (int part = 0; part < 2; part++) {
        g_autoptr(GPtrArray) loads =
            expr_collect(part ? stage->nest.finish : stage->nest.body, EXPR_LOAD);
        for (guint i = 0; i < loads->len; i++) {
            Expr load = loads->pdata[i];
            Access access =
                access_of(pipeline, stage, stage_loaded(pipeline, load), load_offset(load));
            access.load = load;
            access.in_finish = part;
            access.packable &= !part && g_hash_table_contains(certain, load);
            add_access(accesses, earlier, access, stage->profile->axes);
        }
    }
    stage->profile->access_count = (int)accesses->len;
    stage->profile->accesses =
        interner_copy(pipeline->interner, accesses->data, accesses->len * sizeof(Access));
}

typedef struct {
    Profile *profile;
    GArray *work;
    bool in_finish;
} Census;

static Work *work_on(Census *census, uint32_t axes) {
    Work *all = (Work *)census->work->data;
    for (Work *work = all; work < all + census->work->len; work++)
        if (work->axes == axes && work->in_finish == census->in_finish)
            return work;
    g_array_append_val(census->work, ((Work){.axes = axes, .in_finish = census->in_finish}));
    return &g_array_index(census->work, Work, census->work->len - 1);
}

static void count_operation(Expr x, void *context) {
    /* Those that are not listed take one slot, or go through libm if they are functions. */
    static const double SLOTS[EXPR_LIMIT] = {
        [EXPR_DIV] = 8,  [EXPR_SQRT] = 10, [EXPR_EXP] = 16,  [EXPR_SIGMOID] = 24, [EXPR_LOG] = 26,
        [EXPR_ERF] = 30, [EXPR_SIN] = 26,  [EXPR_COS] = 26,  [EXPR_TANH] = 30,    [EXPR_POW] = 70,
        [EXPR_MIN] = 2,  [EXPR_MAX] = 2,   [EXPR_GUARD] = 4, [EXPR_SELECT] = 2};
    enum { LIBM_SLOTS = 40, DIVISION_SLOTS = 8 };
    Census *census = context;
    bool real = dtype_is_float(x->dtype);
    if (x->axes && (real || x->op == EXPR_LOAD || (x->op == EXPR_CAST && x->dtype != DTYPE_I64)))
        census->profile->width =
            MAX(census->profile->width, dtype_is_half(x->dtype) ? 4 : dtype_info(x->dtype)->size);
    if (x->op <= EXPR_LOAD || x->op == EXPR_WATCH ||
        !(real || (x->uses & (USES_LOAD | USES_TOTAL))))
        return;
    Work *work = work_on(census, x->uses & USES_TOTAL ? UINT32_MAX : x->axes);
    if (x->op == EXPR_MUL)
        work->products++;
    else if (x->op == EXPR_ADD || x->op == EXPR_SUB)
        work->sums++;
    else if (x->op == EXPR_CHECK || (!real && x->op >= EXPR_DIV && x->op <= EXPR_POW))
        work->by_lane += DIVISION_SLOTS;
    else if (!SLOTS[x->op] && x->op > EXPR_SQRT && x->op <= EXPR_ATANH)
        work->by_lane += LIBM_SLOTS;
    else
        work->others += MAX(SLOTS[x->op], 1);
}

static void find_work(Interner *interner, const Nest *nest, Profile *profile) {
    g_autoptr(GArray) work = g_array_new(FALSE, FALSE, sizeof(Work));
    Census census = {profile, work, false};
    expr_walk(nest->body, count_operation, &census);
    if (nest->kind == NEST_REDUCE) {
        Work *step = work_on(&census, nest->body->axes);
        step->sums += nest->reducer == REDUCE_SUM;
        step->others += reducer_gives_position(nest->reducer) ? 5 : nest->reducer != REDUCE_SUM;
        census.in_finish = true;
        expr_walk(nest->finish, count_operation, &census);
    }
    profile->work_count = (int)work->len;
    profile->work = interner_copy(interner, work->data, work->len * sizeof(Work));
}

static void find_sharing(const Nest *nest, Profile *profile) {
    for (int axis = 0; axis < profile->rank; axis++) {
        bool overlaps = false;
        for (int i = 0; i < profile->access_count; i++)
            overlaps |= profile->accesses[i].halo[axis] > 0;
        profile->fresh[axis] = 1;
        if (!overlaps || profile->extents[axis] == 1)
            continue;
        Expr index = nest_axis(nest, axis), rows = nest->body;
        int operations[] = {expr_operations(rows), 0, 0};
        for (int row = 1; row < 3; row++) {
            rows = expr_min(rows, expr_replace(nest->body, index, dim_affine(index, 1, row)));
            operations[row] = expr_operations(rows) - row;
        }
        profile->fresh[axis] =
            CLAMP((operations[2] - operations[1]) / (operations[0] + 1e-9), 0.1, 1);
    }
}

/* Functions are long, and a load that cannot be one instruction is many. */
static int code_size(const Nest *nest, const Profile *profile) {
    double size = 1 + expr_work(nest->body) + expr_work(nest->finish);
    for (const Work *work = profile->work; work < profile->work + profile->work_count; work++)
        size += work->others + work->by_lane;
    for (const Access *access = profile->accesses;
         access < profile->accesses + profile->access_count; access++) {
        int64_t stride = llabs(access->strides[MAX(profile->rank - 1, 0)]);
        if (!access->packable && (stride > 1 || !access->is_even))
            size += access->count * 4 * (double)CLAMP(stride, 2, 8);
    }
    return (int)size;
}

static void profile_stage(Pipeline *pipeline, Stage *stage) {
    const Nest *nest = &stage->nest;
    Profile *profile = stage->profile = interner_alloc(pipeline->interner, sizeof *profile);
    *profile = (Profile){nest->shape.rank, axis_count(nest),
                         .width = dtype_info(expr_widened(nest->body)->dtype)->size};
    for (int axis = 0; axis < profile->axes; axis++)
        profile->extents[axis] = pipeline_extent(pipeline, nest, axis);
    profile->result =
        access_of(pipeline, stage, stage,
                  shape_offset(pipeline->interner, &nest->shape, shape_axes(&nest->shape).at));
    find_accesses(pipeline, stage);
    find_work(pipeline->interner, nest, profile);
    find_sharing(nest, profile);
    profile->nodes = code_size(nest, profile);
    profile->is_copy = nest->kind == NEST_MAP && nest->body->op == EXPR_LOAD &&
                       nest->dtype != DTYPE_BOOL && profile->access_count == 1 &&
                       profile->accesses[0].packable && stage->rolled < 0 && nest->body->axes;
}

void profile_stages(Pipeline *pipeline) {
    FOR_STAGES (stage, pipeline)
        profile_stage(pipeline, stage);
}

typedef struct {
    int64_t stride, count;
} Walk;

/* The axes that the box moves along, by rising stride in bytes. Returns how many. */
static int sorted_walks(const Access *access, int axes, const int64_t *box, Walk *walks) {
    int count = 0;
    for (int axis = 0; axis < axes; axis++) {
        Walk walk = {llabs(access->strides[axis]) * access->size, box[axis] + access->halo[axis]};
        if (walk.stride == 0 || walk.count == 1)
            continue;
        int at = count++;
        for (; at > 0 && walks[at - 1].stride > walk.stride; at--)
            walks[at] = walks[at - 1];
        walks[at] = walk;
    }
    return count;
}

static Footprint hull_footprint(const Access *access, int axes, const int64_t *box) {
    Walk walks[MAX_AXES];
    int count = sorted_walks(access, axes, box, walks), at = 0;
    double run = access->size, runs = 1;
    for (; at < count && (double)walks[at].stride <= fmax(run, LINE); at++)
        run += (double)walks[at].stride * (double)(walks[at].count - 1);
    int64_t strides = CACHE_WAY;
    for (; at < count; at++) {
        double steps = (double)walks[at].count;
        for (; at + 1 < count && walks[at + 1].stride == walks[at].stride; at++)
            steps += (double)(walks[at + 1].count - 1);
        runs *= steps;
        strides |= walks[at].stride;
    }
    double alignment = (double)(strides & -strides);
    run = alignment >= LINE ? LINE * ceil(run / LINE) : run + LINE - alignment;
    return (Footprint){runs * run, run, runs * (runs > 1 ? fmax(run, alignment) : run)};
}

/* Loads that lie further apart than the box is wide touch less than all that is between them. */
Footprint access_footprint(const Access *access, int axes, const int64_t *box) {
    Footprint hull = hull_footprint(access, axes, box);
    if (access->count == 1)
        return hull;
    Access one = *access;
    memset(one.halo, 0, sizeof one.halo);
    Footprint each = hull_footprint(&one, axes, box);
    return hull.bytes <= each.bytes * access->count
               ? hull
               : (Footprint){each.bytes * access->count, each.run, each.crowded * access->count};
}
