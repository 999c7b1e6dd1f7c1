#include "compiler/readers/onnx/catalogue.h"

#include "compiler/readers/onnx/operators/microsoft/microsoft.h"

#include <string.h>

enum { NAMES_SHOWN = 3 };

static const OpRow *const FAMILIES[] = {
    ARITHMETIC_OPS,  ACTIVATION_OPS,       CREATION_OPS,  SHAPE_OPS,
    INDEXING_OPS,    SELECTION_OPS,        REDUCTION_OPS, LINEAR_OPS,
    WINDOW_OPS,      NORMALIZATION_OPS,    IMAGE_OPS,     CONTROL_OPS,
    SEQUENCE_OPS,    RECURRENT_OPS,        ATTENTION_OPS, QUANTIZED_OPS,
    PACKING_OPS,     SIGNAL_OPS,           RANDOM_OPS,    FUSED_NORM_OPS,
    FUSED_LAYER_OPS, PACKED_ATTENTION_OPS, QLINEAR_OPS,   GROUPED_ATTENTION_OPS,
    MULTI_HEAD_OPS,  FEATURE_OPS,          PREDICTOR_OPS, TREE_OPS,
    WEIGHT_ONLY_OPS,
};

static const char *plain_domain(const char *domain) {
    return g_strcmp0(domain, "ai.onnx") == 0 ? "" : or_empty(domain);
}

static char *qualified_name(const NodeProto *node) {
    const char *domain = plain_domain(node->domain);
    return g_strconcat(domain, *domain ? "." : "", or_empty(node->op_type), NULL);
}

static char *function_key(const char *domain, const char *name, const char *overload) {
    domain = plain_domain(domain);
    return g_strdup_printf("%zu %zu %s%s%s", strlen(domain), strlen(or_empty(name)), domain,
                           or_empty(name), or_empty(overload));
}

Catalogue catalogue_new(const Builder *b, const ModelProto *model) {
    Catalogue catalogue = {b, model, g_hash_table_new(g_str_hash, g_str_equal),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (size_t i = 0; i < G_N_ELEMENTS(FAMILIES); i++)
        for (const OpRow *row = FAMILIES[i]; row->name; row++)
            if (!g_hash_table_contains(catalogue.rows, row->name))
                g_hash_table_insert(catalogue.rows, (void *)row->name, (void *)row);
    for (size_t i = 0; i < model->n_functions; i++) {
        FunctionProto *function = model->functions[i];
        g_hash_table_insert(catalogue.functions,
                            function_key(function->domain, function->name, function->overload),
                            function);
    }
    return catalogue;
}

void catalogue_clear(Catalogue *catalogue) {
    g_hash_table_unref(catalogue->rows);
    g_hash_table_unref(catalogue->functions);
}

static int imported_version(Onnx__OperatorSetIdProto *const *imports, size_t count,
                            const char *domain) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(plain_domain(imports[i]->domain), plain_domain(domain)) == 0)
            return CLAMP(imports[i]->version, 0, INT32_MAX);
    return 0;
}

Definition catalogue_find(const Catalogue *catalogue, const NodeProto *node,
                          const FunctionProto *within) {
    const ModelProto *model = catalogue->model;
    Definition found = {0};
    if (within)
        found.version =
            imported_version(within->opset_import, within->n_opset_import, node->domain);
    if (!found.version)
        found.version = imported_version(model->opset_import, model->n_opset_import, node->domain);
    g_autofree char *name = qualified_name(node);
    if ((found.custom = custom_op_named(catalogue->b, name)))
        return found;
    g_autofree char *key = function_key(node->domain, node->op_type, node->overload);
    if ((found.function = g_hash_table_lookup(catalogue->functions, key)))
        return found;
    const OpRow *row = g_hash_table_lookup(catalogue->rows, name);
    for (; row && g_strcmp0(row->name, name) == 0 && row->since <= found.version; row++)
        found.row = row;
    return found;
}

const char *node_label(const NodeProto *node) {
    return *or_empty(node->name) || !node->n_output ? or_empty(node->name) : node->output[0];
}

typedef struct {
    Builder *b;
    const Catalogue *catalogue;
    GTree *missing;    /* operator to a GPtrArray of its nodes' names */
    GHashTable *sizes; /* function to its nodes with calls expanded, or IN_PROGRESS */
} Survey;

enum { IN_PROGRESS = -1 };

static void note_missing(Survey *survey, const NodeProto *node, int version) {
    g_autofree char *name = qualified_name(node);
    char *title = g_hash_table_contains(survey->catalogue->rows, name)
                      ? g_strdup_printf("%s in opset %d", name, version)
                      : g_strdup(name);
    GPtrArray *nodes = g_tree_lookup(survey->missing, title);
    if (nodes)
        g_free(title);
    else
        g_tree_insert(survey->missing, title, nodes = g_ptr_array_new());
    g_ptr_array_add(nodes, (void *)node_label(node));
}

static int survey_nodes(Survey *survey, NodeProto *const *nodes, size_t count,
                        const FunctionProto *within, int depth);

static int survey_function(Survey *survey, const FunctionProto *function, int depth) {
    void *known;
    if (!g_hash_table_lookup_extended(survey->sizes, function, NULL, &known)) {
        g_hash_table_insert(survey->sizes, (void *)function, GINT_TO_POINTER(IN_PROGRESS));
        known = GINT_TO_POINTER(
            survey_nodes(survey, function->node, function->n_node, function, depth + 1));
        g_hash_table_insert(survey->sizes, (void *)function, known);
    }
    build_expect(survey->b, GPOINTER_TO_INT(known) != IN_PROGRESS,
                 "the function '%s' is cyclic: it calls itself", or_empty(function->name));
    return GPOINTER_TO_INT(known);
}

static int64_t survey_node(Survey *survey, const NodeProto *node, const FunctionProto *within,
                           int depth) {
    Definition definition = catalogue_find(survey->catalogue, node, within);
    int64_t size = 1;
    if (definition.function)
        size += survey_function(survey, definition.function, depth);
    else if (!definition.row && !definition.custom)
        note_missing(survey, node, definition.version);
    for (size_t i = 0; i < node->n_attribute; i++) {
        const GraphProto *graph = node->attribute[i]->g;
        if (graph)
            size += survey_nodes(survey, graph->node, graph->n_node, within, depth + 1);
    }
    return size;
}

static int survey_nodes(Survey *survey, NodeProto *const *nodes, size_t count,
                        const FunctionProto *within, int depth) {
    if (depth > ONNX_MAX_NESTING)
        build_fail(survey->b, HONE_UNSUPPORTED, "graphs and functions are nested more than %d deep",
                   ONNX_MAX_NESTING);
    int64_t size = 0;
    for (size_t i = 0; i < count && !survey->b->error; i++) {
        size += survey_node(survey, nodes[i], within, depth);
        if (size > ONNX_MAX_NODES)
            build_fail(survey->b, HONE_UNSUPPORTED,
                       "the model has more than %d nodes once its functions are expanded",
                       ONNX_MAX_NODES);
    }
    return survey->b->error ? 0 : size;
}

static gboolean list_missing(void *title, void *names, void *message) {
    const GPtrArray *nodes = names;
    g_string_append_printf(message, "\n  %s, at", (const char *)title);
    for (guint i = 0; i < MIN(nodes->len, NAMES_SHOWN); i++)
        g_string_append_printf(message, "%s '%s'", i ? "," : "", (const char *)nodes->pdata[i]);
    if (nodes->len > NAMES_SHOWN)
        g_string_append_printf(message, " and %u more", nodes->len - NAMES_SHOWN);
    return FALSE;
}

static int compare_titles(const void *a, const void *b, G_GNUC_UNUSED void *context) {
    return strcmp(a, b);
}

bool catalogue_check(Builder *b, const Catalogue *catalogue) {
    build_expect(b, catalogue->model->n_opset_import > 0,
                 "the model names no operator set, so the file may be truncated; download or "
                 "export it again");
    g_autoptr(GTree) missing =
        g_tree_new_full(compare_titles, NULL, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) sizes = g_hash_table_new(NULL, NULL);
    const GraphProto *graph = catalogue->model->graph;
    survey_nodes(&(Survey){b, catalogue, missing, sizes}, graph->node, graph->n_node, NULL, 0);
    g_autoptr(GString) list = g_string_new(NULL);
    g_tree_foreach(missing, list_missing, list);
    if (list->len)
        build_fail(b, HONE_UNSUPPORTED, "these operators are not supported:%s\n" CUSTOM_OP_REMEDY,
                   list->str);
    return !b->error;
}
