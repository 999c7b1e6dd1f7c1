#include "schedules/user/launch.h"

#include "schedules/user/adapters.h"
#include "schedules/user/knobs.h"
#include "schedules/user/wrapper.h"

#include <inttypes.h>
#include <string.h>

bool device_kernel_detect(const char *path) {
    return g_regex_match_simple("\\.cl\\z", path, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool check_flags(const Declaration *declaration, GError **error) {
    for (guint i = 0; i < declaration->flags->len; i++)
        if (g_regex_match_simple("^-(l|L|Wl,)|\\s", declaration->flags->pdata[i], G_REGEX_RAW, 0))
            return fail_at(declaration->kernel.origin, error,
                           "an OpenCL kernel takes no libraries, and no flags with spaces: '%s'",
                           (const char *)declaration->flags->pdata[i]);
    return true;
}

bool launch_check(const UserKernel *kernel, const char *path, GError **error) {
    const Declaration *declaration = &kernel->base.declaration;
    const Directive *shape = declaration->grid.origin ?: declaration->block.origin;
    if (!device_kernel_detect(path))
        return !shape || fail_at(shape, error, "grid and block are for a kernel in a .cl file");
    if (!declaration->grid.origin || !declaration->block.origin)
        return fail_at(declaration->kernel.origin, error,
                       "say how %s is launched, with lines like #pragma hone grid N / TILE (its "
                       "work-groups) and #pragma hone block TILE (the threads of one)",
                       declaration->kernel.name);
    if (kernel->further->len > 0)
        return fail_at(declaration->kernel.origin, error,
                       "an OpenCL kernel has no further source files; #include them");
    return check_flags(declaration, error);
}

static void evaluate(DeviceCode *code, const Schedule *schedule, const Extents *extents,
                     hone_grid values) {
    const Declaration *declaration = declaration_of(&schedule->problem.workload);
    for (int axis = 0; axis < HONE_GRID_AXES; axis++) {
        values[axis] = 1;
        if (extents->at[axis] &&
            !(knobs_evaluate(declaration, extents->at[axis], schedule->knobs, &values[axis]) &&
              values[axis] >= 1 && values[axis] <= INT32_MAX))
            code->problem = code_format(&code->host, "%s:%d: '%s' must give numbers from 1 to %d",
                                        extents->origin->file, extents->origin->line,
                                        extents->origin->text, INT32_MAX);
    }
}

/* Whether the function asks which work-item it is, as plain loops over all the points do not. */
static bool is_parallel(const Unit *unit, const char *name) {
    g_autofree char *pattern =
        g_strdup_printf("\\b%s\\s*(\\((?:[^()]++|(?1))*\\))\\s*(\\{(?:[^{}]++|(?2))*\\})", name);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!regex || !g_regex_match(regex, unit->code->str, 0, &match))
        return false;
    g_autofree char *body = g_match_info_fetch(match, 2);
    return g_regex_match_simple("\\bget_(global|group|local)_(linear_)?id\\b", body, G_REGEX_RAW,
                                0);
}

static void add_function(DeviceCode *code, const Schedule *schedule, const Callee *callee,
                         hone_purpose purpose, const char *source) {
    const Declaration *declaration = declaration_of(&schedule->problem.workload);
    if (!callee->name)
        return;
    DeviceKernel kernel = {callee->name,       source,
                           .purpose = purpose, .block = {1, 1, 1},
                           .grid = {1, 1, 1},  .arguments = g_array_new(FALSE, FALSE, sizeof(int))};
    if (purpose == HONE_RUN ||
        is_parallel(kernel_of(&schedule->problem.workload)->unit, callee->name)) {
        evaluate(code, schedule, &declaration->grid, kernel.grid);
        evaluate(code, schedule, &declaration->block, kernel.block);
    }
    for (int i = 0; i < declaration->argument_count; i++)
        g_array_append_vals(kernel.arguments, &(int){operand_position(declaration, i)}, 1);
    device_code_add_kernel(code, kernel, NULL);
}

DeviceCode *launch_code(const Schedule *schedule, const SourceForm *form) {
    const Workload *workload = &schedule->problem.workload;
    const Declaration *declaration = declaration_of(workload);
    DeviceCode *code = device_code_new(schedule->problem.target);
    g_auto(GStrv) flags = kernel_own_flags(schedule);
    g_autofree char *options = g_strjoinv(" ", flags);
    code->options = device_code_keep(code, options);
    Operand operands[MAX_OPERANDS];
    for (int i = 0, count = workload_operands(workload, operands); i < count; i++)
        device_code_add_array(code, device_role(&operands[i]),
                              (int64_t)tensor_bytes(&operands[i].tensor), NULL);
    g_autofree char *source = wrapper_device_source(schedule);
    add_function(code, schedule, &declaration->kernel, HONE_RUN, source);
    if (form->reference) {
        add_function(code, schedule, &declaration->setup, HONE_SETUP, source);
        add_function(code, schedule, &declaration->reference, HONE_REFERENCE, source);
    }
    return code;
}
