#include "schedules/device/knobs.h"

#include "schedules/nest/workload.h"

#include <math.h>

enum { VARIANTS = PRODUCT_ORDERS << (2 + PLACEMENT_LEVELS), MOST_VALUES = 16 };

/* An element that is stored and read again costs about so many operations. */
enum { ELEMENT_COST = 24 };

/* Of stages that are no operands. More are kept only where the default keeps nearly as many. */
enum { PLENTY_OF_ELEMENTS = 1 << 26 };

#define AT(member) offsetof(Wishes, member)
#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})

/* Numbers end at the first that is not larger. */
static const struct Row {
    const char *name;
    size_t offset;
    int64_t values[MOST_VALUES];
    const char *const *words;
} ROWS_OF_KNOBS[] = {
    {"product_order", AT(product_order), .values = {0, 1, 2, 3}},
    {"windows", AT(unrolls), WORDS("looped", "unrolled")},
    {"padding", AT(copies), WORDS("inline", "copied")},
    {"place_1", AT(inlines[0]), WORDS("whole", "inline")},
    {"place_2", AT(inlines[1]), WORDS("whole", "inline")},
    {"place_3", AT(inlines[2]), WORDS("whole", "inline")},
    {"column_axis", AT(column_axis), .values = {0, 1, 2, 3, 4, 5, 6, 7}},
    {"row_axis", AT(row_axis), .values = {0, 1, 2, 3, 4, 5, 6, 7}},
    {"vector_width", AT(tiling.lanes), .values = {1, 2, 4, 8, 16}},
    {"vector_along", AT(tiling.lanes_on_depth), WORDS("columns", "sum")},
    {"tile_rows", AT(tiling.tile[ROWS]), .values = {1, 2, 3, 4, 5, 6, 8, 12, 16}},
    {"tile_vectors", AT(tiling.tile[COLUMNS]), .values = {1, 2, 3, 4, 6, 8}},
    {"group_rows", AT(tiling.group[ROWS]), .values = {1, 2, 4, 8, 16, 32, 64, 128, 256}},
    {"group_columns", AT(tiling.group[COLUMNS]), .values = {1, 2, 4, 8, 16, 32, 64, 128, 256}},
    {"split", AT(tiling.split), .values = {1, 2, 4, 8, 16, 32, 64, 128, 256}},
    {"rows_from", AT(tiling.from[ROWS]), WORDS("global", "local")},
    {"columns_from", AT(tiling.from[COLUMNS]), WORDS("global", "local", "packed")},
    {"chunk", AT(tiling.chunk), .values = {4, 8, 16, 32, 64, 128}},
    {"unroll", AT(tiling.unroll), .values = {1, 2, 4, 8, 16}},
    {"group_order", AT(tiling.rows_first), WORDS("across", "down")},
};

enum { KNOBS = G_N_ELEMENTS(ROWS_OF_KNOBS) };

/* A space's context. Variants and planes are worked out when first asked for. */
typedef struct {
    hone_device_info device;
    Formula *formula;
    Stages *variants[VARIANTS];
    Plane *planes[VARIANTS][MAX_RANK][MAX_RANK];
    Wishes start;
    double usual_cycles;           /* by its estimate */
    const struct Row *rows[KNOBS]; /* of the space's knobs */
} Choices;

static int64_t *wish(Wishes *wishes, const struct Row *row) {
    return (int64_t *)((char *)wishes + row->offset);
}

static Wishes wishes_from(const Space *space, const int64_t *values) {
    const Choices *choices = space->context;
    Wishes wishes = choices->start;
    for (int i = 0; i < space->knob_count; i++)
        *wish(&wishes, choices->rows[i]) = values[i];
    return wishes;
}

Wishes wishes_of_schedule(const Schedule *schedule) {
    g_autoptr(Space) space = device_space(&schedule->problem);
    return wishes_from(space, schedule->knobs);
}

Rewrites wishes_rewrites(const Wishes *w) {
    return (Rewrites){(int)w->product_order,
                      w->unrolls,
                      w->copies,
                      {w->inlines[0], w->inlines[1], w->inlines[2]}};
}

Plane wishes_plane(const Wishes *wishes, const Stages *stages, const WholeStage *stage) {
    int last = stage->nest.shape.rank - 1;
    return plane_of(&stage->nest, stages->pipeline->symbols, last - (int)wishes->column_axis,
                    last - (int)wishes->row_axis);
}

static int variant_number(const Wishes *w) {
    return (int)(w->unrolls | w->copies << 1 | w->inlines[0] << 2 | w->inlines[1] << 3 |
                 w->inlines[2] << 4 | w->product_order << 5);
}

static const Stages *variant(Choices *choices, const Wishes *wishes) {
    Stages **stages = &choices->variants[variant_number(wishes)];
    Rewrites rewrites = wishes_rewrites(wishes);
    if (!*stages)
        *stages = stages_new(choices->formula, &rewrites);
    return *stages;
}

static const Plane *lead_plane(Choices *choices, const Wishes *wishes) {
    const Stages *stages = variant(choices, wishes);
    Plane **plane = &choices->planes[variant_number(wishes)][wishes->column_axis][wishes->row_axis];
    if (!*plane) {
        Plane found = wishes_plane(wishes, stages, stages->lead);
        *plane = interner_copy(choices->formula->interner, &found, sizeof found);
    }
    return *plane;
}

static Wishes wishes_at(const Space *space, const Config *config) {
    int64_t values[MAX_KNOBS];
    for (int i = 0; i < space->knob_count; i++)
        values[i] = config_value(space, config, i);
    return wishes_from(space, values);
}

static bool valid(const Space *space, const Config *config) {
    Choices *choices = space->context;
    Wishes wishes = wishes_at(space, config);
    const Plane *plane = lead_plane(choices, &wishes);
    GroupTiling tiling = tiling_for(plane, wishes.tiling);
    double room = fmax(PLENTY_OF_ELEMENTS, 2 * stages_elements(variant(choices, &choices->start)));
    return config_equal(config, &space->start) ||
           (tiling_fits(plane, &tiling, &choices->device) &&
            stages_elements(variant(choices, &wishes)) <= room);
}

static void features(const Space *space, const Config *config, float *out) {
    Choices *choices = space->context;
    Wishes wishes = wishes_at(space, config);
    const Plane *plane = lead_plane(choices, &wishes);
    GroupTiling tiling = tiling_for(plane, wishes.tiling);
    const Stages *stages = variant(choices, &wishes);
    out[0] =
        (float)(choices->usual_cycles / device_estimate(stages, plane, &tiling, &choices->device));
    device_features(stages, plane, &tiling, &choices->device, out + 1);
}

static double rough_cost(Choices *choices, const Wishes *wishes) {
    const Stages *stages = variant(choices, wishes);
    return stages_work(stages) + ELEMENT_COST * stages_elements(stages);
}

static Wishes with_default_tiling(Choices *choices, Wishes wishes, bool as_for_cpu) {
    const Stages *stages = variant(choices, &wishes);
    Plane plane = plane_of(&stages->lead->nest, stages->pipeline->symbols, NO_AXIS, NO_AXIS);
    int last = plane.nest->shape.rank - 1;
    wishes.column_axis = last - plane.column_axis;
    wishes.row_axis = plane.row_axis == NO_AXIS ? 0 : last - plane.row_axis;
    wishes.tiling = tiling_default(&plane, &choices->device, as_for_cpu);
    wishes.tiling.chunk = wishes.tiling.chunk ?: 16;
    return wishes;
}

/* Written out, the window of a convolution would hide that its rows and columns share loads. */
static bool is_convolution(const Stages *looped) {
    Plane plane = plane_of(&looped->lead->nest, looped->pipeline->symbols, NO_AXIS, NO_AXIS);
    return plane.shared_counts[ROWS] > 0 && plane.shared_counts[COLUMNS] > 0 &&
           plane.outer_terms > 1;
}

/* Factors are paired, and then each level in turn is inlined, if that looks cheaper. */
static Wishes default_wishes(Choices *choices) {
    Wishes wishes = {.copies = choices->device.is_cpu};
    wishes.unrolls = !is_convolution(variant(choices, &wishes));
    Wishes paired = wishes;
    paired.product_order = 1;
    wishes = rough_cost(choices, &paired) < rough_cost(choices, &wishes) ? paired : wishes;
    for (int level = 0; level < variant(choices, &wishes)->pipeline->levels; level++) {
        Wishes inlined = wishes;
        inlined.inlines[level] = true;
        wishes = rough_cost(choices, &inlined) < rough_cost(choices, &wishes) ? inlined : wishes;
    }
    return with_default_tiling(choices, wishes, choices->device.is_cpu);
}

static void raise_to(Wishes *most, Wishes other) {
    for (const struct Row *row = ROWS_OF_KNOBS; row < ROWS_OF_KNOBS + KNOBS; row++)
        *wish(most, row) = MAX(*wish(most, row), *wish(&other, row));
}

/* The greatest value of each knob that means something for a variant's heaviest stage. */
static Wishes room_in(const Stages *stages) {
    const Nest *nest = &stages->lead->nest;
    Plane plane = plane_of(nest, stages->pipeline->symbols, NO_AXIS, NO_AXIS);
    const int64_t *lengths = plane.lengths, last = nest->shape.rank - 1;
    bool has_lanes = plane_suits_vectors(&plane);
    bool shares = plane.shared_counts[ROWS] + plane.shared_counts[COLUMNS] > 0;
    Wishes most = {stages->met.product_order ? PRODUCT_ORDERS - 1 : 0, stages->met.unrolls,
                   stages->met.copies, .column_axis = last, .row_axis = last};
    most.tiling = (GroupTiling){has_lanes ? MAX(lengths[COLUMNS], plane.terms) : 1,
                                has_lanes && plane.terms > 1,
                                {lengths[ROWS], lengths[COLUMNS]},
                                {lengths[ROWS], lengths[COLUMNS]},
                                plane.terms,
                                {shares * FROM_LOCAL, shares * FROM_PACKED},
                                shares * plane.terms,
                                plane.terms,
                                last > 0};
    for (int level = 0; level < stages->pipeline->levels; level++)
        most.inlines[level] = true;
    return most;
}

/* Its values go up to the first that reaches `most`. */
static void add_knob(Space *space, const struct Row *row, int64_t most) {
    int count = 1;
    if (row->words)
        while (row->words[count] && count <= most)
            count++;
    else
        while (row->values[count] > row->values[count - 1] && row->values[count - 1] < most)
            count++;
    if (count == 1)
        return;
    ((Choices *)space->context)->rows[space->knob_count] = row;
    if (row->words)
        space_add_word_knob(space, row->name, row->words, count, true);
    else
        space_add_knob(space, row->name, row->values, count, true);
}

static Config config_of(const Space *space, Wishes wishes) {
    Schedule schedule = {0};
    for (int i = 0; i < space->knob_count; i++)
        schedule.knobs[i] = *wish(&wishes, ((const Choices *)space->context)->rows[i]);
    return schedule_config(&schedule, space);
}

static void add_landmark(Space *space, Wishes wishes) {
    Config config = config_of(space, wishes);
    if (!config_equal(&config, &space->start) && valid(space, &config))
        g_array_append_val(space->landmarks, config);
}

/* What no small step from the default would find. */
static void add_landmarks(Space *space, Choices *choices) {
    Wishes other = choices->start;
    bool is_cpu = choices->device.is_cpu;
    add_landmark(space, with_default_tiling(choices, other, !is_cpu));
    other.tiling.lanes_on_depth = !other.tiling.lanes_on_depth;
    other.tiling.tile[ROWS] = 3;
    other.tiling.tile[COLUMNS] = other.tiling.lanes_on_depth ? 4 : 2;
    add_landmark(space, other);
    other = choices->start;
    other.unrolls = !other.unrolls;
    add_landmark(space, with_default_tiling(choices, other, is_cpu));
}

static void choices_free(void *context) {
    Choices *choices = context;
    for (int i = 0; i < VARIANTS; i++)
        g_clear_pointer(&choices->variants[i], stages_free);
    formula_free(choices->formula);
    g_free(choices);
}

Space *device_space(const Problem *problem) {
    Choices *choices = g_new0(Choices, 1);
    choices->device = problem->target->device;
    choices->formula = workload_formula(&problem->workload, 0);
    choices->start = default_wishes(choices);
    Wishes most = room_in(variant(choices, &choices->start));
    raise_to(&most, room_in(variant(choices, &(Wishes){.copies = true})));
    raise_to(&most, room_in(variant(choices, &(Wishes){.product_order = 1, .unrolls = true})));

    Space *space = space_new();
    *space = (Space){.valid = valid,
                     .feature_count = 1 + DEVICE_FEATURES,
                     .guesses = true,
                     .features = features,
                     .landmarks = g_array_new(FALSE, FALSE, sizeof(Config)),
                     .context = choices,
                     .free_context = choices_free};
    for (const struct Row *row = ROWS_OF_KNOBS; row < ROWS_OF_KNOBS + KNOBS; row++)
        add_knob(space, row, *wish(&most, row));
    space->start = config_of(space, choices->start);
    Wishes rounded = wishes_at(space, &space->start);
    const Plane *plane = lead_plane(choices, &rounded);
    GroupTiling tiling = tiling_for(plane, rounded.tiling);
    choices->usual_cycles =
        device_estimate(variant(choices, &rounded), plane, &tiling, &choices->device);
    add_landmarks(space, choices);
    return space;
}
