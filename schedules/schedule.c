/* Between templates, their spaces and the records. */
#include "schedules/operators/builtin.h"
#include "schedules/template.h"

#include <string.h>

static bool template_applies(const Template *template, const Problem *problem) {
    return target_is_device(problem->target) == (template->device_code != NULL) &&
           (!template->applies || template->applies(problem));
}

int problem_templates(const Problem *problem, const Template *templates[MAX_TEMPLATES]) {
    int count = 0;
    bool chosen = false;
    for (const Template *const *each = problem->workload.op->templates; *each; each++) {
        if (!template_applies(*each, problem))
            continue;
        templates[count] = *each;
        if (!chosen && (!(*each)->preferred || (*each)->preferred(problem))) {
            templates[count] = templates[0];
            templates[0] = *each;
            chosen = true;
        }
        count++;
    }
    return count;
}

bool problem_check(const Problem *problem, GError **error) {
    const Template *templates[MAX_TEMPLATES];
    if (problem_templates(problem, templates) > 0)
        return true;
    g_autofree char *label = workload_label(&problem->workload);
    if (!target_is_device(problem->target))
        return fail(error, HONE_USAGE,
                    "%s: an OpenCL kernel cannot run on %s; name a device with --target opencl",
                    label, problem->target->name);
    return fail(
        error, HONE_UNSUPPORTED,
        "%s: this cannot run on %s. A device takes formulas, einsum, .cl kernels, and dense, "
        "batch_matmul and conv2d in f32",
        label, problem->target->name);
}

const Template *problem_find_template(const Problem *problem, const char *name, GError **error) {
    for (const Template *const *each = problem->workload.op->templates; *each; each++) {
        if (strcmp((*each)->name, name) != 0)
            continue;
        if (!template_applies(*each, problem))
            return fail_null(error, HONE_INPUT, "template %s does not apply to this workload",
                             name);
        return *each;
    }
    return fail_null(error, HONE_INPUT, "%s has no template '%s'", problem->workload.op->name,
                     name);
}

const char *template_name(const Template *template) {
    return template->name;
}

Schedule schedule_at(const Problem *problem, const Template *template, const Space *space,
                     const Config *config) {
    Schedule schedule = {.problem = *problem, .template = template};
    for (int i = 0; i < space->knob_count; i++)
        schedule.knobs[i] = config_value(space, config, i);
    return schedule;
}

/* A space's context is a schedule without knobs. */
static Schedule schedule_in(const Space *space, const Config *config) {
    const Schedule *blank = space->context;
    return schedule_at(&blank->problem, blank->template, space, config);
}

static bool config_valid(const Space *space, const Config *config) {
    Schedule schedule = schedule_in(space, config);
    return schedule.template->valid(&schedule);
}

static void config_features(const Space *space, const Config *config, float *features) {
    Schedule schedule = schedule_in(space, config);
    schedule.template->features(&schedule, features);
}

Config schedule_config(const Schedule *schedule, const Space *space) {
    Config config = {{0}};
    for (int i = 0; i < space->knob_count; i++) {
        const Knob *knob = &space->knobs[i];
        int at = 0;
        while (at < knob->count && knob->values[at] != schedule->knobs[i])
            at++;
        if (at == knob->count)
            for (at = 0; at + 1 < knob->count && knob->values[at] < schedule->knobs[i];)
                at++;
        config.choice[i] = at;
    }
    return config;
}

Space *template_space(const Template *template, const Problem *problem) {
    if (template->space)
        return template->space(problem);
    Schedule schedule = {.problem = *problem, .template = template};
    Space *space = space_new();
    space->context = g_memdup2(&schedule, sizeof schedule);
    space->free_context = g_free;
    space->valid = template->valid ? config_valid : NULL;
    space->feature_count = template->feature_count;
    space->features = template->features ? config_features : NULL;
    template->add_knobs(problem, space);
    if (template->choose_default) {
        template->choose_default(&schedule);
        space->start = schedule_config(&schedule, space);
    }
    return space;
}

Schedule schedule_default(const Problem *problem) {
    const Template *templates[MAX_TEMPLATES];
    if (problem_templates(problem, templates) < 1)
        __builtin_unreachable(); /* the tests hold every operator to this */
    g_autoptr(Space) space = template_space(templates[0], problem);
    return schedule_at(problem, templates[0], space, &space->start);
}

bool problem_has_one_schedule(const Problem *problem) {
    enum { MOST_PROBES = 100000 };
    const Template *templates[MAX_TEMPLATES];
    if (problem_templates(problem, templates) != 1)
        return false;
    g_autoptr(Space) space = template_space(templates[0], problem);
    if (space_size(space) > MOST_PROBES)
        return false;
    for (int number = 0; number < (int)space_size(space); number++) {
        Config config = space_config(space, number);
        if (!config_equal(&config, &space->start) && space_valid(space, &config))
            return false;
    }
    return true;
}

bool schedule_from_record(const Problem *problem, const char *template, const json_t *knobs,
                          Schedule *schedule, GError **error) {
    const Template *found = problem_find_template(problem, template, error);
    if (!found)
        return false;
    g_autoptr(Space) space = template_space(found, problem);
    Config config;
    if (!config_from_json(space, knobs, &config, error))
        return false;
    *schedule = schedule_at(problem, found, space, &config);
    return true;
}

bool schedule_adapt(const Problem *problem, const char *template, const json_t *knobs,
                    Schedule *schedule) {
    /* A layer that was tuned with f32 weights keeps its schedule when they are stored narrow. */
    bool narrowed = problem->workload.op == &OP_DENSE && problem->workload.size[KEY_WEIGHTS] &&
                    strcmp(template, GEMM_TEMPLATE.name) == 0;
    const Template *found =
        narrowed ? &NARROW_TEMPLATE : problem_find_template(problem, template, NULL);
    if (!found)
        return false;
    g_autoptr(Space) space = template_space(found, problem);
    Config config = config_nearest(space, knobs);
    *schedule = schedule_at(problem, found, space, &config);
    return true;
}

bool schedules_equal(const Schedule *a, const Schedule *b) {
    return a->template == b->template && memcmp(a->knobs, b->knobs, sizeof a->knobs) == 0;
}

json_t *schedule_knobs(const Schedule *schedule) {
    g_autoptr(Space) space = template_space(schedule->template, &schedule->problem);
    Config config = schedule_config(schedule, space);
    return config_to_json(space, &config);
}

static hone_packing packing_of(const Schedule *schedule) {
    return schedule->template->packing ? schedule->template->packing(schedule) : (hone_packing){0};
}

size_t schedule_packed_bytes(const Schedule *schedule) {
    return schedule->template->packing ? hone_packed_bytes(packing_of(schedule)) : 0;
}

void schedule_pack(const Schedule *schedule, const void *weights, void *packed) {
    hone_pack(packing_of(schedule), weights, packed);
}

uint64_t schedule_packing_id(const Schedule *schedule) {
    hone_packing packing = packing_of(schedule);
    return (uint64_t)(packing.groups << 32 | packing.turns << 28 | packing.terms << 24 |
                      packing.points << 16 | packing.width);
}

bool schedule_packs_alike(const Schedule *a, const Schedule *b) {
    hone_packing first = packing_of(a), second = packing_of(b);
    return memcmp(&first, &second, sizeof first) == 0;
}
