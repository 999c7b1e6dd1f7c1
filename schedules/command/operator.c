/* A command as an operator, and its settings as a script sees them. */
#include "schedules/command/command.h"

#include <inttypes.h>

static int no_operands(G_GNUC_UNUSED const Workload *workload, G_GNUC_UNUSED Operand *operands) {
    return 0;
}

static double no_flops(G_GNUC_UNUSED const Workload *workload) {
    return 0;
}

/* Where nothing is built, no setting is cheaper to try than another. */
static void add_knobs(const Problem *problem, Space *space) {
    const UserCommand *command = command_of(&problem->workload);
    bool any = false;
    declared_add_knobs(problem, space);
    space->has_no_sizes = true;
    for (int i = 0; i < space->knob_count; i++)
        any |= command->is_built_in[i];
    for (int i = 0; i < space->knob_count; i++)
        space->knobs[i].rebuilds = !any || command->is_built_in[i];
}

UserCommand *command_new(GPtrArray *directives) {
    UserCommand *command = g_new0(UserCommand, 1);
    command->directives = directives;
    command->common = g_ptr_array_new();
    command->files = g_ptr_array_new_with_free_func(g_free);
    command->goal.limits = g_array_new(FALSE, FALSE, sizeof(Limit));
    command->checks_output = true;
    return command;
}

void command_free(UserCommand *command) {
    declared_clear(&command->base);
    g_ptr_array_unref(command->directives);
    g_ptr_array_unref(command->common);
    g_ptr_array_unref(command->files);
    g_array_unref(command->goal.limits);
    json_decref(command->received);
    g_free(command->script);
    g_free(command);
}

static void close_command(const Workload *workload) {
    command_free((UserCommand *)command_of(workload));
}

Workload command_describe(UserCommand *command, const char *version) {
    Declared *base = &command->base;
    base->template = (Template){
        .name = "user", .add_knobs = add_knobs, .version = declared_keep(base, g_strdup(version))};
    base->op = (Operator){.name = declared_keep(base, g_strconcat("command ", command->name, NULL)),
                          .operands = no_operands,
                          .flops = no_flops,
                          .goal = &command->goal,
                          .files = command->files,
                          .define = command_define,
                          .close = close_command};
    return declared_describe(base, command->common, command->origin);
}

static char **set_number(char **environment, const char *name, int64_t number) {
    g_autofree char *text = g_strdup_printf("%" PRId64, number);
    return g_environ_setenv(environment, name, text, TRUE);
}

char **command_environment(char **environment, const Schedule *schedule, bool for_build) {
    const Workload *workload = &schedule->problem.workload;
    const Declaration *declaration = declaration_of(workload);
    const Space *space = declaration->space;
    environment = set_number(environment, "HONE_THREADS", schedule->problem.threads);
    for (int i = 0; i < declaration->size_count; i++)
        environment = set_number(environment, declaration->sizes[i].name, workload->size[i]);
    for (int i = 0; i < space->knob_count; i++) {
        const Knob *knob = &space->knobs[i];
        int64_t value = for_build && !command_of(workload)->is_built_in[i]
                            ? config_value(space, &space->start, i)
                            : schedule->knobs[i];
        environment = knob->labels
                          ? g_environ_setenv(environment, knob->name, knob->labels[value], TRUE)
                          : set_number(environment, knob->name, value);
    }
    return environment;
}

char *command_build_key(const Schedule *schedule) {
    g_auto(GStrv) variables = command_environment(NULL, schedule, true);
    g_autofree char *setting = g_strjoinv("\n", variables);
    return g_strconcat(schedule->template->version, "\n", setting, NULL);
}
