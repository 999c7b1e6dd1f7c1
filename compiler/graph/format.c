/* Graphs as text for people. */
#include "compiler/graph/graph.h"

static void append_values(GString *text, void *const *values, int count, bool typed) {
    for (int i = 0; i < count; i++) {
        const Value *value = values[i];
        g_string_append_printf(text, " %%%d%s", value->id, typed ? ":" : "");
        if (typed)
            dims_append(text, dtype_info(value->dtype)->name, value->shape.dims, value->shape.rank);
    }
}

static void append_labelled(GString *text, const char *label, Expr x) {
    if (x) {
        g_string_append(text, label);
        expr_append(text, x);
    }
}

static void append_tuned(GString *text, const Tuned *tuned) {
    g_autofree char *workload = workload_format(&tuned->workload);
    g_string_append_printf(text, " (%s)", workload);
    for (Key key = 0; key < KEY_LIMIT; key++)
        append_labelled(text, " free=", tuned->free[key]);
    for (int i = 0; i < MAX_CALL_ARGUMENTS; i++)
        append_labelled(text, i ? "," : " arguments=", tuned->arguments[i]);
    for (int i = 0; i < MAX_OFFSETS; i++)
        append_labelled(text, i ? "," : " offsets=", tuned->offsets[i]);
}

static void append_region(GString *text, const Region *region, int indent);

static void append_node(GString *text, const Node *node, int indent) {
    static const char *const REDUCERS[] = {"",        " sum",         " product",
                                           " min",    " max",         " argmin",
                                           " argmax", " argmin_last", " argmax_last"};
    g_string_append_printf(text, "%*s%s%s", indent, "", node_kind_name(node->kind),
                           REDUCERS[node->reducer]);
    append_values(text, (void *const *)node->outputs, node->output_count, true);
    if (node->bind_count)
        dims_append(text, " binds=", node->binds, node->bind_count);
    g_string_append(text, " <-");
    append_values(text, (void *const *)node->inputs, node->operands, false);
    if (node->domain.rank)
        dims_append(text, " over=", node->domain.dims, node->domain.rank);
    append_labelled(text, " ", node->body);
    append_labelled(text, " then ", node->finish);
    append_labelled(text, " at ", node->target);
    append_labelled(text, " counter=", node->counter);
    append_labelled(text, " trips=", node->trips);
    if (node->tuned)
        append_tuned(text, node->tuned);
    g_autofree char *name = g_strescape(node->name, NULL);
    g_string_append_printf(text, "  # %s\n", name);
    for (int i = 0; i < 2 && node->regions[i]; i++)
        append_region(text, node->regions[i], indent + 4);
}

static void append_region(GString *text, const Region *region, int indent) {
    g_string_append_printf(text, "%*sgiven", indent, "");
    append_values(text, region->parameters->pdata, (int)region->parameters->len, true);
    g_string_append_c(text, '\n');
    for (guint i = 0; i < region->nodes->len; i++)
        append_node(text, region->nodes->pdata[i], indent);
    g_string_append_printf(text, "%*sreturn", indent, "");
    append_values(text, region->results->pdata, (int)region->results->len, false);
    g_string_append_c(text, '\n');
}

char *graph_format(const Graph *graph) {
    GString *text = g_string_new("");
    append_region(text, graph->main, 0);
    return g_string_free(text, FALSE);
}
