/* The generator for devices, as a template. */
#include "schedules/template.h"
#include "schedules/device/lower.h"
#include "schedules/nest/plain.h"
#include "schedules/nest/workload.h"
#include "schedules/operators/builtin.h"

#include <inttypes.h>

static DeviceCode *device_code(const Schedule *schedule, const SourceForm *form) {
    const Workload *workload = &schedule->problem.workload;
    g_autoptr(Formula) formula = workload_formula(workload, form->free);
    Wishes wishes = wishes_of_schedule(schedule);
    DeviceCode *code = device_code_new(schedule->problem.target);
    lower_formula(code, formula, form->free, &wishes);
    if (form->reference && !form->free && !workload->op->reference)
        plain_emit(&code->host, formula, false);
    return code;
}

static char **flags(const Schedule *schedule) {
    g_autoptr(Formula) formula = workload_formula(&schedule->problem.workload, 0);
    return formula_flags(formula);
}

static void describe_sum(Code *text, const Plane *plane, const GroupTiling *tiling) {
    static const char *const SIDE_NAMES[SIDES] = {"rows", "columns"};
    code_line(text, "    %.0f terms each, %" PRId64 " at a step, shared by %" PRId64 " thread%s",
              (double)plane->terms * plane->outer_terms,
              tiling->unroll * (tiling->lanes_on_depth ? tiling->lanes : 1), tiling->split,
              tiling->split == 1 ? "" : "s");
    for (Side side = 0; side < SIDES; side++) {
        if (tiling->from[side] == FROM_LOCAL)
            code_line(text,
                      "    what the %s read is staged in local memory, %" PRId64 " terms at a time",
                      SIDE_NAMES[side], tiling->chunk);
        else if (tiling->from[side] == FROM_PACKED)
            code_line(text, "    what the %s read is packed first", SIDE_NAMES[side]);
    }
}

static char *describe(const Schedule *schedule) {
    g_autoptr(Formula) formula = workload_formula(&schedule->problem.workload, 0);
    Wishes wishes = wishes_of_schedule(schedule);
    Rewrites rewrites = wishes_rewrites(&wishes);
    g_autoptr(Stages) stages = stages_new(formula, &rewrites);
    g_auto(Code) text = code_new();
    for (const WholeStage *stage = stages->stages; stage < stages->stages + stages->count;
         stage++) {
        Plane plane = stage_plane(&wishes, stages, stage);
        GroupTiling t =
            stage_tiling(&wishes, stages, stage, &plane, &schedule->problem.target->device);
        code_line(&text,
                  "%s: %" PRId64 " rows by %" PRId64 " columns, in %.0f work-groups of %" PRId64
                  " by %" PRId64 " threads",
                  stage->name, plane.lengths[ROWS], plane.lengths[COLUMNS],
                  tiling_groups(&plane, &t), t.group[ROWS], t.group[COLUMNS]);
        code_line(&text, "    a thread has %" PRId64 " by %" PRId64 " vectors of %" PRId64,
                  t.tile[ROWS], t.tile[COLUMNS], t.lanes);
        if (stage->nest.kind == NEST_REDUCE)
            describe_sum(&text, &plane, &t);
    }
    return g_strdup(text.text->str);
}

static bool applies(const Problem *problem) {
    return workload_is_nest(&problem->workload) || !problem->workload.size[KEY_WEIGHTS];
}

const Template DEVICE_TEMPLATE = {.name = "device",
                                  .applies = applies,
                                  .features_are_general = true,
                                  .space = device_space,
                                  .device_code = device_code,
                                  .flags = flags,
                                  .describe = describe};
