#include "tuner/plan/built.h"

#include "base/files.h"
#include "compiler/emit/compile.h"
#include "compiler/plan/chain_rows.h"
#include "compiler/plan/stored.h"

json_t *plan_of_decisions(json_t *decisions) {
    return json_pack("{s[] so}", "kernels", "decisions", decisions);
}

void built_free(Built *built) {
    if (built->path)
        remove_tree(built->path);
    g_clear_pointer(&built->decided, program_free);
    folder_close(built->folder);
    g_ptr_array_unref(built->step_nodes);
    g_free(built->library);
    g_free(built->path);
    g_free(built);
}

static bool compile(Built *built, const Device *device, const json_t *json, GError **error) {
    g_autoptr(Plan) plan =
        plan_from_json(built->program, device->target, device->options.threads, json, error);
    if (!plan || !(built->path = toolchain_temporary_folder(device->toolchain, error)))
        return false;
    if (row_flag(json, "apart"))
        plan_keep_apart(plan, built->program);
    plan_complete(plan, built->program);
    g_autofree char *path = g_build_filename(built->path, "model", NULL);
    CompileOptions options = {path,
                              "model",
                              .observer = device->options.observer,
                              .quiet = true,
                              .without_spares = true,
                              .step_nodes = built->step_nodes};
    g_autoptr(json_t) compiled = program_compile(built->program, plan, &options, error);
    if (!compiled)
        return false;
    built->library = g_build_filename(path, row_text(compiled, "library"), NULL);
    return (built->folder = folder_read(path, error)) != NULL;
}

Built *built_new(const Device *device, const Program *program, const json_t *plan, GError **error) {
    g_autoptr(Built) built = g_new0(Built, 1);
    built->step_nodes = g_ptr_array_new();
    const json_t *decisions = json_object_get(plan, "decisions");
    if (decisions_change_graph(decisions) &&
        !(built->decided = program_decide(program, decisions, device->options.observer, error)))
        return NULL;
    built->program = built->decided ?: program;
    return compile(built, device, plan, error) ? g_steal_pointer(&built) : NULL;
}
