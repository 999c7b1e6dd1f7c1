#include "schedules/nest/knobs.h"

Values knobs_read(const Knobs *knobs, const int64_t *values) {
    Values read;
    for (Role role = 0; role < KNOB_ROLES; role++)
        read.of[role] =
            knobs->knobs[role] ? values[knobs->knobs[role] - 1] : knobs->defaults.of[role];
    return read;
}

Structure values_structure(const Values *values) {
    Structure structure = {(int)values->of[KNOB_PRODUCT_ORDER], (int)values->of[KNOB_UNROLL], {0}};
    for (int level = 0; level < PLACEMENT_LEVELS; level++)
        structure.places[level] = (Placement)values->of[KNOB_PLACE + level];
    return structure;
}

Role block_role(const Stage *root, int axis) {
    int position = axis_to_knob(root, axis);
    if (position >= SHAPE_BLOCKS || position < -DOMAIN_BLOCKS)
        return KNOB_ROLES;
    return position >= 0 ? KNOB_BLOCK + position : KNOB_SUM_BLOCK - 1 - position;
}

/* A tile of one row still names an axis for rows: the last that would do. */
static int64_t row_axis_value(const Stage *stage, const Tiling *tiling, int side, int64_t taken) {
    if (tiling->row_axes[side] != NO_AXIS)
        return axis_to_knob(stage, tiling->row_axes[side]);
    int64_t value = 0;
    while (value == axis_to_knob(stage, tiling->vector) || value == taken)
        value++;
    return value;
}

static void write_tiling(const Stage *stage, const Tiling *tiling, int64_t *values, int count) {
    int64_t row_axis = row_axis_value(stage, tiling, 0, -1);
    const int64_t all[TILE_ROLES] = {[VECTOR_AXIS] = axis_to_knob(stage, tiling->vector),
                                     [VECTOR_BITS] = tiling->bits,
                                     [VECTORS] = tiling->vectors,
                                     [ROW_AXIS] = row_axis,
                                     [ROWS] = tiling->rows[0],
                                     [PACK] = tiling->pack,
                                     [SECOND_AXIS] = row_axis_value(stage, tiling, 1, row_axis),
                                     [SECOND_ROWS] = tiling->rows[1],
                                     [STREAM] = tiling->streams};
    memcpy(values, all, count * sizeof *all);
}

Values values_of_variant(const Variant *variant, Values values) {
    const Pipeline *pipeline = variant->setting.pipeline;
    values.of[KNOB_PRODUCT_ORDER] = pipeline->met.product_order;
    values.of[KNOB_UNROLL] = pipeline->met.unrolls;
    for (int level = 0; level < pipeline->levels; level++)
        values.of[KNOB_PLACE + level] = pipeline->met.places[level];
    for (int lead = 0; lead < (variant->leads[1] ? LEADS : 1); lead++)
        write_tiling(variant->leads[lead], &PLAN_OF(variant->plan, variant->leads[lead])->tiling,
                     &values.of[KNOB_TILE + lead * TILE_ROLES], lead ? SECOND_AXIS : TILE_ROLES);
    const Stage *root = variant->leads[0]->root;
    const Blocking *blocking = &PLAN_OF(variant->plan, root)->blocking;
    for (int axis = 0; axis < root->profile->axes; axis++)
        if (block_role(root, axis) < KNOB_ROLES)
            values.of[block_role(root, axis)] = blocking->wanted[axis];
    values.of[KNOB_INNER] = axis_to_knob(root, blocking->inner);
    values.of[KNOB_PARTS] = blocking->parts;
    values.of[KNOB_PREFETCH] = blocking->prefetch;
    values.of[KNOB_AHEAD] = blocking->ahead;
    FOR_STAGES (stage, pipeline)
        if (stage_may_shuffle(&variant->setting, stage))
            values.of[KNOB_SHUFFLE] = PLAN_OF(variant->plan, stage)->tiling.shuffles;
    return values;
}

/* A role without a knob leaves what the plan had. */
static Tiling wished_tiling(const Knobs *knobs, const Values *values, const Stage *stage,
                            const Tiling *planned, int lead) {
    int64_t own[TILE_ROLES];
    write_tiling(stage, planned, own, TILE_ROLES);
    for (int i = 0, first = KNOB_TILE + lead * TILE_ROLES; i < (lead ? SECOND_AXIS : TILE_ROLES);
         i++)
        own[i] = knobs->knobs[first + i] ? values->of[first + i] : own[i];
    return (Tiling){axis_from_knob(stage, own[VECTOR_AXIS]),
                    (int)own[VECTOR_BITS],
                    (int)own[VECTORS],
                    {axis_from_knob(stage, own[ROW_AXIS]), axis_from_knob(stage, own[SECOND_AXIS])},
                    {(int)own[ROWS], (int)own[SECOND_ROWS]},
                    (Pack)own[PACK],
                    planned->streams,
                    planned->shuffles};
}

static void apply_blocking(const Knobs *knobs, const Values *values, const Stage *root,
                           Blocking *blocking) {
    for (int axis = 0; axis < root->profile->axes; axis++) {
        Role role = block_role(root, axis);
        if (role < KNOB_ROLES && (blocking->knobs.wanted[axis] = knobs->knobs[role]))
            blocking->wanted[axis] = values->of[role];
    }
    if ((blocking->knobs.inner = knobs->knobs[KNOB_INNER]))
        blocking->inner = MAX(axis_from_knob(root, values->of[KNOB_INNER]), 0);
    if ((blocking->knobs.parts = knobs->knobs[KNOB_PARTS]))
        blocking->parts = values->of[KNOB_PARTS];
    if ((blocking->knobs.prefetch = knobs->knobs[KNOB_PREFETCH]))
        blocking->prefetch = values->of[KNOB_PREFETCH];
    if ((blocking->knobs.ahead = knobs->knobs[KNOB_AHEAD]))
        blocking->ahead = values->of[KNOB_AHEAD];
}

/* Groups that the estimate blocked in the same way go on being so. */
static bool blocks_alike(const Variant *variant, const Stage *a, const Stage *b) {
    return a->profile->axes == b->profile->axes && a->profile->rank == b->profile->rank &&
           memcmp(&PLAN_OF(variant->plan, a)->blocking, &PLAN_OF(variant->plan, b)->blocking,
                  offsetof(Blocking, knobs.wanted[0])) == 0;
}

StagePlan *knobs_plan(const Knobs *knobs, const Values *values, const Variant *variant) {
    const Pipeline *pipeline = variant->setting.pipeline;
    StagePlan *plan = g_memdup2(variant->plan, pipeline->numbered->len * sizeof *plan);
    const Stage *root = variant->leads[0]->root;
    PLAN_OF(plan, root)->tiling.streams = values->of[KNOB_TILE + STREAM];
    FOR_STAGES (stage, pipeline) {
        StagePlan *own = PLAN_OF(plan, stage);
        for (int lead = 0; lead < LEADS && variant->leads[lead]; lead++) {
            const Stage *leader = variant->leads[lead];
            if (!stages_are_alike(stage, leader))
                continue;
            /* One that is like its lead keeps its own plan for as long as the lead does. */
            const Tiling *planned = &PLAN_OF(variant->plan, leader)->tiling;
            Tiling led = tiling_fit(leader, wished_tiling(knobs, values, leader, planned, lead));
            Tiling tiling =
                tiling_fit(stage, wished_tiling(knobs, values, stage, &own->tiling, lead));
            if (!tilings_equal(&led, planned) &&
                tiling_is_sensible(&variant->setting, stage, &tiling))
                own->tiling = tiling;
        }
        own->tiling.shuffles &= !knobs->knobs[KNOB_SHUFFLE] || values->of[KNOB_SHUFFLE];
        if (stage->root == stage && blocks_alike(variant, stage, root))
            apply_blocking(knobs, values, stage, &own->blocking);
    }
    return plan;
}

static bool tiling_is_met(const Knobs *knobs, const Values *values, const Variant *variant,
                          int lead) {
    const Stage *stage = variant->leads[lead];
    if (!stage)
        return true;
    Tiling wish = wished_tiling(knobs, values, stage, &PLAN_OF(variant->plan, stage)->tiling, lead);
    Tiling tiling = tiling_fit(stage, wish);
    return tiling.vector == wish.vector && tiling.vectors == wish.vectors &&
           tiling.rows[0] == wish.rows[0] && tiling.rows[1] == wish.rows[1] &&
           tiling_is_sensible(&variant->setting, stage, &tiling);
}

bool knobs_are_met(const Knobs *knobs, const Values *values, const Variant *variant) {
    const Pipeline *pipeline = variant->setting.pipeline;
    Structure wish = values_structure(values);
    bool met = wish.product_order == pipeline->met.product_order;
    for (int level = 0; level < pipeline->levels; level++)
        met &= wish.places[level] == pipeline->met.places[level];
    return met && tiling_is_met(knobs, values, variant, 0) &&
           tiling_is_met(knobs, values, variant, 1);
}
