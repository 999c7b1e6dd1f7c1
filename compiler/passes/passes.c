#include "compiler/passes/passes.h"

#include "base/files.h"
#include "compiler/passes/rewrite.h"
#include "compiler/precision/pass.h"

/* The first row stands for the graph as it was read. */
static const Pass PASSES[] = {
    {.name = "read"},
    {"halves", .whole = widen_halves},
    {"layout", .rewrite = choose_layout},
    {"duplicates", .merges_duplicates = true},
    {"variances", .rewrite = centre_variances},
    {"norms", .rewrite = recognise_norms},
    {"fold", .rewrite = fold_constants},
    {"narrow", .whole = narrow_weights},
    {"attention", .rewrite = recognise_attention},
    {"caches", .whole = find_caches},
    {"elementwise", .rewrite = fuse_elementwise},
    /* Again, for values whose several readers the first round has made one. */
    {"elementwise", .rewrite = fuse_elementwise},
    {"round_trips", .rewrite = remove_round_trips},
    {"requantize", .absorb = absorb_requantization},
    {"affine", .absorb = fold_affine},
    {"epilogues", .absorb = absorb_epilogues},
    {"duplicates", .merges_duplicates = true},
    {"projections", .rewrite = merge_projections},
    {"rows", .rewrite = skip_unused_rows},
    /* A layer and the residual around it now select the same rows of one value. */
    {"duplicates", .merges_duplicates = true},
    {"rows", .rewrite = skip_unused_rows},
    {"gates", .rewrite = gate_weights},
    {"fuse", .rewrite = fuse_maps},
    {"fuse", .rewrite = fuse_maps},
    {"tables", .rewrite = transpose_tables},
    {"partials", .rewrite = split_extremes},
    {"padding", .rewrite = fold_padding},
    {"fold", .rewrite = fold_constants},
    {"duplicates", .merges_duplicates = true},
    {"precision", .whole = round_layers, .only_if = decides_precision},
    {"duplicates", .merges_duplicates = true, .only_if = decides_precision},
    {"fuse", .rewrite = fuse_maps, .only_if = decides_precision},
    /* Last, since the others cannot see into a nest. */
    {"nests", .whole = lift_nests},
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
        if (PASSES[pass].only_if && !PASSES[pass].only_if(graph->decisions))
            continue;
        if (PASSES[pass].whole)
            PASSES[pass].whole(&b);
        else if (pass > 0)
            graph_rewrite(&b, &PASSES[pass]);
        builder_may_go_on(&b);
        if (!builder_finish(&b, error))
            return false;
        remove_dead_code(graph);
        if (!dump(graph, pass, error))
            return false;
        if (!graph_verify(graph, error))
            return fail_within(error, "after the pass \"%s\", ", PASSES[pass].name);
    }
    return true;
}
