/* A schedule as C: the constants that kernels/hone_kernel.h describes, then the template. */
#include "base/embedded.h"
#include "schedules/operators/builtin.h"
#include "schedules/template.h"

#include <inttypes.h>

static void define_size(GString *text, const Workload *workload, const Parameter *parameter,
                        int part, KeySet free) {
    static const char *const ENDINGS[][4] = {
        [1] = {""}, [2] = {"_H", "_W"}, [4] = {"_TOP", "_LEFT", "_BOTTOM", "_RIGHT"}};
    g_autofree char *upper = g_ascii_strup(parameter->name, -1);
    g_autofree char *name = g_strconcat(upper, ENDINGS[parameter->width][part], NULL);
    int key = parameter->key + part;
    bool is_free = free & KEY_BIT(key);
    if (is_free)
        g_string_append_printf(text, "#define %s (call->sizes[%d])\n", name, key);
    else
        g_string_append_printf(text, "#define %s %" PRId64 "L\n", name, workload->size[key]);
    if (workload_free_keys(workload) & KEY_BIT(key))
        g_string_append_printf(text, "#define FREE_%s %d\n#define USUAL_%s %" PRId64 "L\n", name,
                               is_free, name, workload->size[key]);
}

static void define_sizes(GString *text, const Workload *workload, KeySet free) {
    for (const Parameter *const *each = workload->op->parameters; *each; each++) {
        for (int i = 0; i < (*each)->width; i++)
            define_size(text, workload, *each, i, free);
        if ((*each)->key == KEY_ACT && workload->size[KEY_ACT] == ACT_NONE)
            g_string_append(text, "#define ACTIVATE(v) (v)\n");
        else if ((*each)->key == KEY_ACT)
            g_string_append_printf(text, "#define ACTIVATE(v) vec_%s(v)\n",
                                   (*each)->words[workload->size[KEY_ACT]]);
    }
}

static void define_operands(GString *text, const Workload *workload) {
    Operand operands[MAX_OPERANDS];
    int count = workload_operands(workload, operands);
    for (int i = 0; i < count; i++) {
        g_autofree char *name = g_ascii_strup(operands[i].name, -1);
        g_string_append_printf(text, "#define OPERAND_%s %d\n", name, i);
    }
}

static void define_knobs(GString *text, const Schedule *schedule, bool tuning) {
    g_autoptr(Space) space = template_space(schedule->template, &schedule->problem);
    for (int i = 0; i < space->knob_count; i++) {
        const Knob *knob = &space->knobs[i];
        g_autofree char *name = g_ascii_strup(knob->name, -1);
        if (tuning && !knob->rebuilds && knob->count > 1)
            g_string_append_printf(text, "#define %s (call->knobs[%d])\n", name, i);
        else
            g_string_append_printf(text, "#define %s %" PRId64 "L\n", name, schedule->knobs[i]);
    }
}

static void define_packing(GString *text, hone_packing p) {
    g_string_append_printf(
        text,
        "#define PACKING ((hone_packing){%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64
        ", %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 "})\n",
        p.groups, p.columns, p.depth, p.width, p.points, p.kernel, p.terms, p.channels, p.turns);
}

char *schedule_source(const Schedule *schedule, const SourceForm *form) {
    const Template *template = schedule->template;
    if (template->source)
        return template->source(schedule, form);
    if (template->device_code) {
        g_autoptr(DeviceCode) code = template->device_code(schedule, form);
        return device_code_source(code, form->name);
    }
    const Workload *workload = &schedule->problem.workload;
    g_autofree char *spelling = workload_format(workload);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "/* %s */\n#define KERNEL(name) %s_##name\n", spelling, form->name);
    define_sizes(text, workload, form->free);
    define_operands(text, workload);
    define_knobs(text, schedule, form->tuning);
    if (template->packing && form->prepacked)
        g_string_append(text, "#define PREPACKED\n");
    if (template->packing)
        define_packing(text, template->packing(schedule));
    g_string_append_printf(text, "#include \"include/%s\"\n", template->file);
    return g_string_free(text, FALSE);
}

DeviceCode *schedule_device_code(const Schedule *schedule, const SourceForm *form) {
    return schedule->template->device_code(schedule, form);
}

static void further_source_clear(void *source) {
    g_free(((FurtherSource *)source)->text);
}

GArray *schedule_further_sources(const Schedule *schedule) {
    GArray *sources = g_array_new(FALSE, FALSE, sizeof(FurtherSource));
    g_array_set_clear_func(sources, further_source_clear);
    if (schedule->template->add_sources)
        schedule->template->add_sources(schedule, sources);
    return sources;
}

char **schedule_flags(const Schedule *schedule) {
    return schedule->template->flags ? schedule->template->flags(schedule) : g_new0(char *, 1);
}

char *schedule_describe(const Schedule *schedule) {
    return schedule->template->describe ? schedule->template->describe(schedule) : NULL;
}

bool schedule_write_includes(const char *folder, GError **error) {
    g_autofree char *include = g_build_filename(folder, "include", NULL);
    return embedded_write_folder("base/runtime", include, error) &&
           embedded_write_folder("schedules/kernels", include, error);
}
