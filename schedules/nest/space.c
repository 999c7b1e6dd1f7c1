/* Which knobs a nest has, and their values. */
#include "schedules/nest/knobs.h"
#include "schedules/templates/common.h"

enum { UNSET = INT32_MIN, MOST_VALUES = 96, MOST_SECOND_ROWS = 6, LEAST_STREAMED = 1 << 14 };

static const char *const PLACE_WORDS[] = {"whole", "tile", "rows", "inline"};
static const char *const PACK_WORDS[] = {"none", "strided", "vectors", "all"};

static const char *const NAMES[KNOB_ROLES] = {"product_order",
                                              "unroll",
                                              "shuffle",
                                              "place_1",
                                              "place_2",
                                              "place_3",
                                              "vector_axis",
                                              "vector_bits",
                                              "tile_vectors",
                                              "row_axis",
                                              "tile_rows",
                                              "pack",
                                              "second_axis",
                                              "second_rows",
                                              "stream",
                                              "other_vector_axis",
                                              "other_vector_bits",
                                              "other_tile_vectors",
                                              "other_row_axis",
                                              "other_tile_rows",
                                              "other_pack",
                                              "block_0",
                                              "block_1",
                                              "block_2",
                                              "block_3",
                                              "block_4",
                                              "sum_block_1",
                                              "sum_block_2",
                                              "inner_axis",
                                              "parts",
                                              "prefetch",
                                              "ahead"};

/* A variant that is thought to be far slower would only hold the search up. */
static bool is_hopeful(const Study *study, const Variant *variant) {
    return variant->cycles < 40 * study->best->cycles;
}

/* Sorted, and each once. */
typedef struct {
    int count;
    int64_t values[MOST_VALUES];
} Offer;

static void offer(Offer *to, int64_t value) {
    int at = 0;
    while (at < to->count && to->values[at] < value)
        at++;
    if ((at < to->count && to->values[at] == value) || to->count == MOST_VALUES)
        return;
    memmove(to->values + at + 1, to->values + at, (to->count++ - at) * sizeof value);
    to->values[at] = value;
}

static void offer_range(Offer *to, int64_t least, int64_t most) {
    for (int64_t value = least; value <= most; value++)
        offer(to, value);
}

static void offer_vectors(Offer *offers, const Setting *setting, const Stage *stage, int axis) {
    Tiling tiling = {axis,
                     32 * setting->target->isa->lanes,
                     MOST_VECTORS,
                     {NO_AXIS, NO_AXIS},
                     {1, 1},
                     PACK_ALL,
                     0,
                     0};
    offer(&offers[VECTOR_AXIS], axis_to_knob(stage, axis));
    if (tiling_fit(stage, tiling).pack != PACK_NONE)
        offer_range(&offers[PACK], PACK_NONE, PACK_ALL);
    /* Half a register may serve where loads are not aligned; less, only on a short axis. */
    for (int halvings = 0; tiling.bits >= 128 && !stage->profile->is_copy;
         tiling.bits /= 2, halvings++)
        if (halvings < 2 || stage->profile->extents[axis] < 4 * tiling_lanes(stage, &tiling)) {
            offer(&offers[VECTOR_BITS], tiling.bits);
            offer_range(&offers[VECTORS], 1, tiling_fit(stage, tiling).vectors);
        }
}

static void offer_tilings(Offer *offers, const Setting *setting, const Stage *stage, bool first) {
    const Profile *profile = stage->profile;
    for (int axis = 0; axis < profile->axes; axis++) {
        if (axis_suits_vectors(stage, axis))
            offer_vectors(offers, setting, stage, axis);
        if (axis >= profile->rank || profile->is_copy || profile->extents[axis] == 1)
            continue;
        offer(&offers[ROW_AXIS], axis_to_knob(stage, axis));
        offer_range(&offers[ROWS], 1, MIN(profile->extents[axis], MOST_ROWS));
        if (first && profile->rank > 2) {
            offer(&offers[SECOND_AXIS], axis_to_knob(stage, axis));
            offer_range(&offers[SECOND_ROWS], 1, MIN(profile->extents[axis], MOST_SECOND_ROWS));
        }
    }
}

static void offer_blocks(Offer *offers, const Variant *variant) {
    const Stage *root = variant->leads[0]->root;
    const Profile *profile = root->profile;
    for (int axis = 0; axis < profile->axes; axis++) {
        Role role = block_role(root, axis);
        int64_t most = ladder_up(MIN(profile->extents[axis], block_limit(root, axis)));
        /* Tiles that are thousands of times shorter than their axis are all overhead. */
        int64_t least =
            MAX(axis == profile->rank - 1 || axis == profile->axes - 1 ? 8 : 1, most >> 14);
        for (int64_t value = most; role < KNOB_ROLES && block_limit(root, axis);
             value = ladder_down(value - 1)) {
            offer(&offers[role], value);
            if (value <= least)
                break;
        }
        if (axis < profile->rank)
            offer(&offers[KNOB_INNER], axis_to_knob(root, axis));
    }
    int threads = variant->setting.threads;
    for (int i = 0; i < (threads > 1 ? 4 : 1); i++)
        offer(&offers[KNOB_PARTS], (int64_t[]){1, threads, 2 * threads, 4 * threads}[i]);
    for (int distance = 0; distance <= 16; distance = MAX(2 * distance, 1))
        offer(&offers[KNOB_PREFETCH], distance);
    offer_range(&offers[KNOB_AHEAD], 0, !profile->is_copy);
    if (stage_bytes(root) >= LEAST_STREAMED)
        offer_range(&offers[KNOB_TILE + STREAM], 0, 1);
}

static void offer_variant(Offer *offers, const Knobs *knobs, const Variant *variant) {
    Values values = values_of_variant(variant, knobs->defaults);
    for (Role role = 0; role < KNOB_ROLES; role++)
        if (values.of[role] != UNSET)
            offer(&offers[role], values.of[role]);
    for (int level = 0; level < variant->setting.pipeline->levels; level++)
        offer_range(&offers[KNOB_PLACE + level], 0, PLACEMENTS - 1);
    for (int lead = 0; lead < LEADS && variant->leads[lead]; lead++)
        offer_tilings(&offers[KNOB_TILE + lead * TILE_ROLES], &variant->setting,
                      variant->leads[lead], lead == 0);
    FOR_STAGES (stage, variant->setting.pipeline)
        if (stage_may_shuffle(&variant->setting, stage))
            offer_range(&offers[KNOB_SHUFFLE], 0, 1);
    offer_blocks(offers, variant);
}

static void add_knob(Space *space, Knobs *knobs, Role role, const Offer *values) {
    bool places = role >= KNOB_PLACE && role < KNOB_TILE;
    bool packs = role >= KNOB_TILE && role < KNOB_BLOCK && (role - KNOB_TILE) % TILE_ROLES == PACK;
    if (places || packs)
        space_add_word_knob(space, NAMES[role], places ? PLACE_WORDS : PACK_WORDS, values->count,
                            true);
    else
        space_add_knob(space, NAMES[role], values->values, values->count, role < KNOB_BLOCK);
    knobs->knobs[role] = space->knob_count;
}

static Config config_of(const Space *space, const Values *values) {
    const Knobs *knobs = space->context;
    Schedule schedule = {0};
    for (Role role = 0; role < KNOB_ROLES; role++)
        if (knobs->knobs[role])
            schedule.knobs[knobs->knobs[role] - 1] = values->of[role];
    return schedule_config(&schedule, space);
}

static Values values_of(const Space *space, const Config *config) {
    int64_t values[MAX_KNOBS];
    for (int i = 0; i < space->knob_count; i++)
        values[i] = config_value(space, config, i);
    return knobs_read(space->context, values);
}

/* A stage may be far larger than any operand, and fit in memory only tile by tile. */
static bool fits_in_memory(const Knobs *knobs, const Values *values, const Variant *variant) {
    const double PLENTY = 1 << 28;
    double largest = 0;
    FOR_STAGES (stage, variant->setting.pipeline)
        largest = fmax(largest, stage->operand < 0 ? stage_bytes(stage) : 0);
    if (largest <= PLENTY)
        return true;
    const Variant *best = knobs->study->best;
    g_autofree StagePlan *plan = knobs_plan(knobs, values, variant);
    return estimate_scratch(&variant->setting, plan) <=
           fmax(PLENTY, 2 * estimate_scratch(&best->setting, best->plan));
}

static bool valid(const Space *space, const Config *config) {
    LOCK_STUDIES;
    const Knobs *knobs = space->context;
    Values values = values_of(space, config);
    Structure structure = values_structure(&values);
    const Variant *variant = study_variant(knobs->study, &structure);
    return is_hopeful(knobs->study, variant) && knobs_are_met(knobs, &values, variant) &&
           fits_in_memory(knobs, &values, variant);
}

static void features(const Space *space, const Config *config, float *out) {
    LOCK_STUDIES;
    const Knobs *knobs = space->context;
    Values values = values_of(space, config);
    Structure structure = values_structure(&values);
    const Variant *variant = study_variant(knobs->study, &structure);
    g_autofree StagePlan *plan = knobs_plan(knobs, &values, variant);
    nest_features(knobs->study, variant, plan, out);
}

static void add_landmarks(Space *space, const Variant *variant) {
    Variant other = *variant;
    for (guint i = 0; i < variant->others->len; i++) {
        other.plan = variant->others->pdata[i];
        Values values = values_of_variant(&other, ((const Knobs *)space->context)->defaults);
        Config config = config_of(space, &values);
        bool known = config_equal(&config, &space->start);
        for (guint at = 0; at < space->landmarks->len; at++)
            known |= config_equal(&config, &g_array_index(space->landmarks, Config, at));
        if (!known && valid(space, &config))
            g_array_append_val(space->landmarks, config);
    }
}

static void knobs_free(gpointer knobs) {
    LOCK_STUDIES;
    study_close(((Knobs *)knobs)->study);
    g_free(knobs);
}

/* A knob that only other variants use starts where the first of them would have it. */
static Values default_values(const Study *study) {
    Values values;
    for (Role role = 0; role < KNOB_ROLES; role++)
        values.of[role] = role >= KNOB_PLACE && role < KNOB_TILE ? AT_ROOT : UNSET;
    for (guint i = study->shortlisted; i-- > 0;)
        if (is_hopeful(study, study->variants->pdata[i]))
            values = values_of_variant(study->variants->pdata[i], values);
    return values_of_variant(study->best, values);
}

Space *nest_space(const Problem *problem) {
    LOCK_STUDIES;
    Knobs *knobs = g_new0(Knobs, 1);
    const Study *study = knobs->study = study_open(problem);
    knobs->defaults = default_values(study);
    g_autofree Offer *offers = g_new0(Offer, KNOB_ROLES);
    for (guint i = 0; i < study->shortlisted; i++)
        if (is_hopeful(study, study->variants->pdata[i]))
            offer_variant(offers, knobs, study->variants->pdata[i]);

    Space *space = space_new();
    *space = (Space){.valid = valid,
                     .feature_count = NEST_FEATURES,
                     .features = features,
                     .guesses = true,
                     .landmarks = g_array_new(FALSE, FALSE, sizeof(Config)),
                     .context = knobs,
                     .free_context = knobs_free};
    for (Role role = 0; role < KNOB_ROLES; role++)
        if (offers[role].count > 1)
            add_knob(space, knobs, role, &offers[role]);
    space->start = config_of(space, &knobs->defaults);
    for (guint i = 0; i < study->shortlisted; i++)
        add_landmarks(space, study->variants->pdata[i]);
    return space;
}
