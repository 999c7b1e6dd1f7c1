#include "compiler/passes/passes.h"

#include "base/files.h"
#include "compiler/passes/rewrite.h"

static const struct {
    const char *name;
    Pass *run;
} PASSES[] = {
    {"read", NULL},
    {"layout", choose_layout},
    {"duplicates", merge_duplicates},
    {"norms", recognise_norms},
    {"fold", fold_constants},
    {"attention", recognise_attention},
    {"elementwise", fuse_elementwise},
    /* Again, for values whose several readers the first round has made one. */
    {"elementwise", fuse_elementwise},
    {"round_trips", remove_round_trips},
    {"requantize", absorb_requantization},
    {"affine", fold_affine},
    {"epilogues", absorb_epilogues},
    {"duplicates", merge_duplicates},
    {"projections", merge_projections},
    {"rows", skip_unused_rows},
    /* A layer and the residual around it now select the same rows of one value. */
    {"duplicates", merge_duplicates},
    {"rows", skip_unused_rows},
    {"gates", gate_weights},
    {"fuse", fuse_maps},
    {"fuse", fuse_maps},
    {"padding", fold_padding},
    {"fold", fold_constants},
    {"duplicates", merge_duplicates},
};

static bool dump(const Graph *graph, size_t pass, GError **error) {
    const char *folder = g_getenv("HONE_DUMP");
    if (!folder || !*folder)
        return true;
    g_autofree char *path = g_strdup_printf("%s/%02zu-%s.txt", folder, pass, PASSES[pass].name);
    g_autofree char *text = graph_format(graph);
    return make_folder(folder, error) && write_text(path, text, error);
}

bool graph_optimise(Graph *graph, const Observer *observer, GError **error) {
    interner_observe(graph->interner, observer);
    Builder b = builder_new(graph);
    for (size_t pass = 0; pass < G_N_ELEMENTS(PASSES); pass++) {
        if (PASSES[pass].run)
            PASSES[pass].run(&b);
        builder_may_go_on(&b);
        if (!builder_finish(&b, error))
            return false;
        remove_dead_code(graph);
        if (!dump(graph, pass, error))
            return false;
        if (!graph_verify(graph, error)) {
            g_prefix_error(error, "after the pass \"%s\", ", PASSES[pass].name);
            return false;
        }
    }
    return true;
}
