/* The generator as a template. */
#include "schedules/template.h"
#include "schedules/nest/plain.h"
#include "schedules/nest/workload.h"

static void add_knobs(G_GNUC_UNUSED const Problem *problem, Space *space) {
    space_add_knob(space, "prefetch", (int64_t[]){0, 1, 2, 4}, 4, false);
}

static char *source(const Schedule *schedule, const SourceForm *form) {
    g_autoptr(Formula) formula = workload_formula(&schedule->problem.workload, 0);
    g_auto(Code) code = code_new();
    code_line(&code, "#define KERNEL(name) %s_##name", form->name);
    code_line(&code, "#define HONE_PLAIN");
    code_line(&code, "#include \"include/hone_call.h\"");
    code_line(&code, "#include \"include/hone_scalar.h\"");
    code_line(&code, "void KERNEL(run)(const hone_call *call);");
    plain_emit(&code, formula);
    code_line(&code, "size_t KERNEL(scratch_bytes)(const hone_call *call) { return !call; }");
    code_line(&code, "void KERNEL(run)(const hone_call *call) { KERNEL(reference)(call); }");
    return g_strdup(code.text->str);
}

const Template NEST_TEMPLATE = {.name = "nest", .add_knobs = add_knobs, .source = source};
