/* The plan that the estimate likes best: first each stage's register tile, then the roots' tiles.
 */
#include "ir/work.h"
#include "schedules/nest/estimate.h"
#include "schedules/templates/common.h"

enum { NARROWEST_BITS = 128, ROUNDS = 3, SHORTLIST = 4 };

/* Less than this is not worth leaving a simpler choice for. */
static const double REAL_GAIN = 0.998;

/* A tiling that is slower than the best by more will not make up for it in the caches. */
static const double WORTH_A_DESCENT = 1.6;

typedef struct {
    Tiling tiling;
    double cycles;
} Candidate;

/* Operands count as packed once, and larger code must earn the time that it takes to build. */
static double tiling_cycles(const Setting *setting, const Stage *stage, const Tiling *tiling) {
    const Profile *profile = stage->profile;
    double cycles = estimate_box(stage, tiling, profile->extents, 1, true);
    for (int i = 0; i < profile->access_count; i++)
        if (tiling_packs(stage, tiling, &profile->accesses[i]))
            cycles += estimate_copy(stage, &profile->accesses[i], tiling->vector, profile->extents);
    if (tiling_is_staged(stage, tiling))
        cycles += estimate_copy(stage, &profile->result, tiling->vector, profile->extents);
    double nodes = profile->nodes * tiling->vectors * tiling->rows[0] * tiling->rows[1];
    double stages = setting->pipeline->stages->len;
    return cycles * (1 + nodes * stages * stages * 2e-5);
}

static void consider(const Setting *setting, const Stage *stage, Tiling wish, Candidate *best) {
    Tiling tiling = tiling_fit(stage, wish);
    if (tiling.vectors != wish.vectors || tiling.rows[0] != wish.rows[0] ||
        tiling.rows[1] != wish.rows[1] || !tiling_is_sensible(setting, stage, &tiling))
        return;
    double cycles = tiling_cycles(setting, stage, &tiling);
    if (cycles < REAL_GAIN * best->cycles)
        *best = (Candidate){tiling, cycles};
}

static void try_sizes(const Setting *setting, const Stage *stage, Tiling wish, Candidate *best) {
    int most_rows = wish.row_axes[0] == NO_AXIS ? 1 : MOST_ROWS;
    for (wish.vectors = 1; wish.vectors <= MOST_VECTORS; wish.vectors++)
        for (wish.rows[0] = 1; wish.rows[0] <= most_rows; wish.rows[0]++)
            consider(setting, stage, wish, best);
}

static Candidate best_along(const Setting *setting, const Stage *stage, int vector, int row_axis) {
    const Profile *profile = stage->profile;
    Candidate best = {.cycles = INFINITY};
    Tiling wish = {vector,
                   32 * setting->target->isa->lanes,
                   .row_axes = {row_axis, NO_AXIS},
                   .rows = {1, 1},
                   .pack = PACK_STRIDED,
                   .shuffles = stage_may_shuffle(setting, stage)};
    /* Narrower vectors can pay only on a short axis. */
    do
        try_sizes(setting, stage, wish, &best);
    while (profile->extents[vector] < 2 * tiling_lanes(stage, &wish) &&
           (wish.bits /= 2) >= NARROWEST_BITS);
    return best;
}

static void try_second_rows(const Setting *setting, const Stage *stage, Candidate *best) {
    enum { MOST_SECOND_ROWS = 4 };
    Tiling wish = best->tiling;
    Candidate deeper = *best;
    for (wish.row_axes[1] = 0; wish.row_axes[1] < stage->profile->rank; wish.row_axes[1]++)
        for (wish.rows[1] = 2; wish.rows[1] <= MOST_SECOND_ROWS; wish.rows[1]++)
            try_sizes(setting, stage, wish, &deeper);
    /* It multiplies the code for the edges. */
    if (deeper.cycles < 0.95 * best->cycles)
        *best = deeper;
}

static int by_cycles(gconstpointer a, gconstpointer b) {
    double first = ((const Candidate *)a)->cycles, second = ((const Candidate *)b)->cycles;
    return (first > second) - (first < second);
}

/* The best few tilings that differ in their axes, as a GArray of Candidate. */
static GArray *shortlist(const Setting *setting, const Stage *stage) {
    GArray *list = g_array_new(FALSE, FALSE, sizeof(Candidate));
    for (int vector = stage->profile->axes - 1; vector >= 0; vector--)
        for (int row = stage->profile->rank - 1;
             row >= NO_AXIS && axis_suits_vectors(stage, vector); row--) {
            Candidate best = best_along(setting, stage, vector, row);
            if (best.tiling.row_axes[0] == row && isfinite(best.cycles))
                g_array_append_val(list, best);
        }
    g_array_sort(list, by_cycles);
    g_array_set_size(list, MIN(list->len, SHORTLIST));
    for (guint i = 0; i < list->len; i++)
        if (g_array_index(list, Candidate, i).tiling.rows[0] > 1)
            try_second_rows(setting, stage, &g_array_index(list, Candidate, i));
    g_array_sort(list, by_cycles);
    return list;
}

/* A descent, one choice at a time, for one group. */
typedef struct {
    const Setting *setting;
    StagePlan *plan;
    const Stage *root;
    double cycles;
    bool moved;
} Descent;

static void try_plan(Descent *descent, const Stage *stage, StagePlan changed) {
    StagePlan *own = PLAN_OF(descent->plan, stage), before = *own;
    *own = changed;
    double cycles = estimate_group(descent->setting, descent->plan, descent->root).cycles;
    if (cycles >= REAL_GAIN * descent->cycles) {
        *own = before;
        return;
    }
    descent->cycles = cycles;
    descent->moved = true;
}

static void try_blocks(Descent *descent, int axis) {
    const Stage *root = descent->root;
    StagePlan changed = *PLAN_OF(descent->plan, root);
    int64_t *wanted = &changed.blocking.wanted[axis], tried = block_size(root, &changed, axis);
    for (*wanted = ladder_up(root->profile->extents[axis]);; *wanted = ladder_down(*wanted - 1)) {
        if (block_size(root, &changed, axis) != tried)
            try_plan(descent, root, changed);
        tried = block_size(root, &changed, axis);
        if (*wanted <= tiling_step(root, &changed.tiling, axis))
            return;
    }
}

static void try_orders(Descent *descent) {
    const Stage *root = descent->root;
    int threads = descent->setting->threads;
    StagePlan changed = *PLAN_OF(descent->plan, root);
    for (int inner = root->profile->rank - 1; inner >= 0; inner--)
        for (int i = 0; i < (threads > 1 ? 3 : 1); i++) {
            changed.blocking.inner = inner;
            changed.blocking.parts = (int64_t[]){1, threads, 4 * threads}[i];
            try_plan(descent, root, changed);
        }
}

/* What fits in the cache had better stay there, for whoever reads it next. */
static bool may_stream(const Setting *setting, const Stage *root) {
    const Pipeline *pipeline = setting->pipeline;
    double bytes = 0, cache = (double)MAX(setting->target->l3, 3 * setting->target->l2);
    for (guint i = 0; i < pipeline->numbered->len; i++) {
        const Stage *stage = pipeline->numbered->pdata[i];
        if (stage->operand >= 0)
            bytes += shape_points(&stage->value->shape, pipeline->symbols) *
                     dtype_info(stage->value->dtype)->size;
    }
    return root->operand >= 0 && bytes > 0.9 * cache && 3 * stage_bytes(root) > cache;
}

static void try_memory(Descent *descent) {
    enum { USUAL_PREFETCH = 8 };

    const Stage *root = descent->root;
    StagePlan changed = *PLAN_OF(descent->plan, root);
    changed.blocking.prefetch = USUAL_PREFETCH;
    try_plan(descent, root, changed);
    changed = *PLAN_OF(descent->plan, root);
    changed.blocking.ahead = !changed.blocking.ahead && !root->profile->is_copy;
    try_plan(descent, root, changed);
    changed = *PLAN_OF(descent->plan, root);
    changed.tiling.streams = !changed.tiling.streams && may_stream(descent->setting, root);
    try_plan(descent, root, changed);
}

static void try_packs(Descent *descent, const Stage *stage) {
    StagePlan changed = *PLAN_OF(descent->plan, stage);
    for (Pack pack = PACK_NONE; pack < PACKS; pack++) {
        changed.tiling.pack = pack;
        if (tiling_fit(stage, changed.tiling).pack == pack &&
            PLAN_OF(descent->plan, stage)->tiling.pack != pack)
            try_plan(descent, stage, changed);
    }
}

static double descend(const Setting *setting, StagePlan *plan, const Stage *root) {
    Descent descent = {setting, plan, root, estimate_group(setting, plan, root).cycles, true};
    for (int round = 0; round < ROUNDS && descent.moved; round++) {
        descent.moved = false;
        for (int axis = 0; axis < root->profile->axes; axis++)
            try_blocks(&descent, axis);
        try_orders(&descent);
        try_memory(&descent);
        FOR_STAGES (stage, setting->pipeline)
            if (stage->root == root)
                try_packs(&descent, stage);
    }
    return descent.cycles;
}

/* The places that descents start from. */
typedef enum { FROM_WHOLE, FROM_PANELS, FROM_ROWS, STARTS } Start;

static StagePlan starting_plan(const Setting *setting, const Stage *root, Tiling tiling,
                               Start start) {
    const Profile *profile = root->profile;
    Blocking blocking = {.inner = 0, .parts = setting->threads};
    for (int axis = 0; axis < profile->axes; axis++)
        blocking.wanted[axis] = ladder_up(profile->extents[axis]);
    if (start == FROM_PANELS && tiling.vector < profile->rank) {
        blocking.wanted[tiling.vector] = ladder_down(tiling_step(root, &tiling, tiling.vector));
        blocking.inner = MAX(tiling.row_axes[0], 0);
        tiling.pack = PACK_VECTORS;
    }
    blocking.ahead = start == FROM_ROWS && !profile->is_copy;
    tiling.streams = start == FROM_ROWS && may_stream(setting, root);
    for (int axis = 0; start == FROM_ROWS && axis < profile->rank; axis++)
        if (axis != tiling.vector)
            blocking.wanted[axis] = ladder_down(tiling_step(root, &tiling, axis));
    return (StagePlan){tiling_fit(root, tiling), blocking};
}

/* Leaves the best in the plan, and the end of every descent in `others`. */
static void choose_group(const Setting *setting, StagePlan *plan, const Stage *root,
                         GPtrArray *others) {
    size_t bytes = setting->pipeline->numbered->len * sizeof *plan;
    g_autofree StagePlan *trial = g_memdup2(plan, bytes);
    g_autoptr(GArray) list = shortlist(setting, root);
    const Candidate *candidates = (const Candidate *)list->data;
    double least = INFINITY, members = 0;
    FOR_STAGES (stage, setting->pipeline)
        if (stage->root == root && stage != root)
            members += tiling_cycles(setting, stage, &PLAN_OF(plan, stage)->tiling);
    double limit = WORTH_A_DESCENT * (candidates[0].cycles + members) - members;
    for (guint i = 0; i < list->len && candidates[i].cycles <= limit; i++)
        for (Start start = 0; start < STARTS; start++) {
            *PLAN_OF(trial, root) = starting_plan(setting, root, candidates[i].tiling, start);
            double cycles = descend(setting, trial, root);
            g_ptr_array_add(others, g_memdup2(trial, bytes));
            if (cycles < REAL_GAIN * least) {
                least = cycles;
                memcpy(plan, trial, bytes);
            }
        }
}

StagePlan *choose_plan(const Setting *setting, GPtrArray *others) {
    StagePlan *plan = g_new0(StagePlan, setting->pipeline->numbered->len);
    FOR_STAGES (stage, setting->pipeline) {
        g_autoptr(GArray) list = stage->root == stage ? NULL : shortlist(setting, stage);
        if (list)
            PLAN_OF(plan, stage)->tiling = g_array_index(list, Candidate, 0).tiling;
        else
            choose_group(setting, plan, stage, others);
    }
    /* Each of the others lacks the stages that were planned after it. */
    for (guint i = 0; i < others->len; i++)
        FOR_STAGES (stage, setting->pipeline)
            if (!PLAN_OF((StagePlan *)others->pdata[i], stage)->tiling.bits)
                *PLAN_OF((StagePlan *)others->pdata[i], stage) = *PLAN_OF(plan, stage);
    return plan;
}
