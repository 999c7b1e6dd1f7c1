#include "schedules/nest/study.h"

#include "ir/work.h"
#include "schedules/nest/workload.h"

enum { KEPT_STUDIES = 64 };

/* A stage with less of the first's work is not worth knobs of its own. */
static const double SLIGHT_SHARE = 0.01;

static GRecMutex lock;
static GQueue kept = G_QUEUE_INIT;

GRecMutexLocker *study_lock(void) {
    return g_rec_mutex_locker_new(&lock);
}

int axis_to_knob(const Stage *stage, int axis) {
    const Profile *profile = stage->profile;
    return axis < profile->rank ? profile->rank - 1 - axis : axis - profile->axes;
}

int axis_from_knob(const Stage *stage, int64_t knob) {
    const Profile *profile = stage->profile;
    if (knob >= profile->rank || knob < profile->rank - profile->axes)
        return NO_AXIS;
    return (int)(knob >= 0 ? profile->rank - 1 - knob : profile->axes + knob);
}

/* A bit for each axis along which some of its loads overlap. */
static uint32_t halo_axes(const Profile *profile) {
    uint32_t axes = 0;
    for (int i = 0; i < profile->access_count; i++)
        for (int axis = 0; axis < profile->axes; axis++)
            axes |= profile->accesses[i].halo[axis] ? axis_bit(axis) : 0;
    return axes;
}

bool stages_are_alike(const Stage *a, const Stage *b) {
    const Profile *first = a->profile, *second = b->profile;
    bool alike = first->rank == second->rank && first->axes == second->axes &&
                 first->is_copy == second->is_copy && first->width == second->width &&
                 halo_axes(first) == halo_axes(second) &&
                 MAX(first->nodes, second->nodes) <= 2 * MIN(first->nodes, second->nodes);
    for (int i = 0; i < MIN(first->access_count, second->access_count); i++)
        alike &= first->accesses[i].axes == second->accesses[i].axes;
    return alike;
}

/* By counting, not by the estimate, so that stored knobs keep their stages when that changes. */
static void find_leads(Variant *variant) {
    const Pipeline *pipeline = variant->setting.pipeline;
    double least = 0;
    for (int lead = 0; lead < LEADS; lead++) {
        double most = least;
        FOR_STAGES (stage, pipeline) {
            double work = nest_operations(&stage->nest, pipeline->symbols);
            if (work < most ||
                (lead && variant->leads[0] && stages_are_alike(stage, variant->leads[0])))
                continue;
            most = work;
            variant->leads[lead] = stage;
        }
        least = SLIGHT_SHARE * most;
    }
}

static Variant *plan_variant(Pipeline *pipeline, const Problem *problem, const Structure *wish,
                             const Variant *like) {
    Variant *variant = g_new(Variant, 1);
    *variant = (Variant){*wish, .setting = {pipeline, problem->target, problem->threads},
                         .others = g_ptr_array_new_with_free_func(g_free)};
    variant->plan = like ? g_memdup2(like->plan, pipeline->numbered->len * sizeof(StagePlan))
                         : choose_plan(&variant->setting, variant->others);
    variant->cycles = estimate_plan(&variant->setting, variant->plan, NULL).cycles;
    find_leads(variant);
    return variant;
}

Variant *variant_new(const Formula *formula, const Problem *problem, const Structure *wish,
                     const Variant *like) {
    return plan_variant(pipeline_new(formula, wish, problem->threads), problem, wish, like);
}

void variant_free(Variant *variant) {
    pipeline_free(variant->setting.pipeline);
    g_free(variant->plan);
    g_ptr_array_unref(variant->others);
    g_free(variant);
}

static Variant *find_or_plan(Study *study, const Structure *wish) {
    g_autoptr(Pipeline) pipeline = pipeline_new(study->formula, wish, study->problem.threads);
    for (guint i = 0; i < study->variants->len; i++) {
        Variant *known = study->variants->pdata[i];
        if (memcmp(&known->setting.pipeline->met, &pipeline->met, sizeof pipeline->met) == 0)
            return known;
    }
    Variant *variant = plan_variant(g_steal_pointer(&pipeline), &study->problem, wish, NULL);
    g_ptr_array_add(study->variants, variant);
    return variant;
}

const Variant *study_variant(Study *study, const Structure *wish) {
    g_autoptr(GBytes) key = g_bytes_new(wish, sizeof *wish);
    Variant *variant = g_hash_table_lookup(study->by_wish, key);
    if (!variant) {
        variant = find_or_plan(study, wish);
        g_hash_table_insert(study->by_wish, g_steal_pointer(&key), variant);
    }
    return variant;
}

/* An earlier choice is the likelier one, so a later must be clearly better. */
static void try_structure(Study *study, Structure wish) {
    const Variant *variant = study_variant(study, &wish);
    if (!study->best || variant->cycles < 0.97 * study->best->cycles)
        study->best = variant;
}

static void choose_structure(Study *study) {
    Structure wish = {.unrolls = true, .places = {AT_ROWS, AT_ROWS, AT_ROWS}};
    for (int turn = 1; turn <= PRODUCT_ORDERS; turn++) {
        wish.product_order = turn % PRODUCT_ORDERS;
        try_structure(study, wish);
    }
    for (int level = 0; level < study->best->setting.pipeline->levels; level++)
        for (Placement place = 0; place < PLACEMENTS; place++) {
            wish = study->best->structure;
            wish.places[level] = place;
            try_structure(study, wish);
        }
    wish = study->best->structure;
    wish.unrolls = false;
    try_structure(study, wish);
    study->shortlisted = study->variants->len;
}

static int differs(gconstpointer kept_study, gconstpointer wanted) {
    const Problem *a = &((const Study *)kept_study)->problem, *b = wanted;
    return !workload_equal(&a->workload, &b->workload) || a->threads != b->threads ||
           a->target->isa != b->target->isa || a->target->l1 != b->target->l1 ||
           a->target->l2 != b->target->l2 || a->target->l3 != b->target->l3;
}

static Study *study_new(const Problem *problem) {
    Study *study = g_rc_box_new(Study);
    *study = (Study){
        {problem->workload, &study->target, problem->threads},
        *problem->target,
        workload_formula(&problem->workload, 0),
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        .variants = g_ptr_array_new_with_free_func((GDestroyNotify)variant_free)};
    choose_structure(study);
    return study;
}

Study *study_open(const Problem *problem) {
    GList *link = g_queue_find_custom(&kept, problem, differs);
    Study *study = link ? link->data : study_new(problem);
    if (link)
        g_queue_delete_link(&kept, link);
    g_queue_push_head(&kept, study);
    if (kept.length > KEPT_STUDIES)
        study_close(g_queue_pop_tail(&kept));
    return g_rc_box_acquire(study);
}

static void study_clear(gpointer pointer) {
    Study *study = pointer;
    g_hash_table_unref(study->by_wish);
    g_ptr_array_unref(study->variants);
    formula_free(study->formula);
}

void study_close(Study *study) {
    g_rc_box_release_full(study, study_clear);
}
