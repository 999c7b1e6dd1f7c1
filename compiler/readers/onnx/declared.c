#include "compiler/readers/onnx/declared.h"

#include "compiler/readers/overrides.h"

static bool declare_input(const ValueInfoProto *info, DeclaredInput *input, GError **error) {
    *input = (DeclaredInput){.name = or_empty(info->name), .rank = -1};
    if (!info->type || info->type->value_case == ONNX__TYPE_PROTO__VALUE__NOT_SET)
        return true;
    if (info->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        return fail(error, HONE_UNSUPPORTED,
                    "sequences, maps, optionals and sparse tensors are not supported as inputs");
    const Onnx__TypeProto__Tensor *type = info->type->tensor_type;
    if (type->elem_type != DTYPE_NONE && !check_element_type(type->elem_type, error))
        return false;
    input->dtype = type->elem_type;
    if (!type->shape)
        return true;
    if (type->shape->n_dim > MAX_RANK)
        return fail(error, HONE_UNSUPPORTED, "it has more than %d dimensions", MAX_RANK);
    input->rank = type->shape->n_dim;
    for (int i = 0; i < input->rank; i++) {
        const Onnx__TensorShapeProto__Dimension *dim = type->shape->dim[i];
        bool sized = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        bool named = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
        input->sizes[i] = sized ? dim->dim_value : -1;
        /* Some converters call every unknown size "?", without meaning that they are equal. */
        if (named && *dim->dim_param && !g_str_equal(dim->dim_param, "?"))
            input->symbols[i] = dim->dim_param;
    }
    return true;
}

GHashTable *initializer_names(const GraphProto *graph) {
    GHashTable *weights = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < graph->n_initializer; i++)
        g_hash_table_add(weights, (void *)or_empty(graph->initializer[i]->name));
    for (size_t i = 0; i < graph->n_sparse_initializer; i++)
        if (graph->sparse_initializer[i]->values)
            g_hash_table_add(weights, (void *)or_empty(graph->sparse_initializer[i]->values->name));
    return weights;
}

/* Files may list their weights among the inputs too; those stay constants unless --shape names
 * them. It also overrules a shape without axes, which exporters write where they know none. */
GArray *declared_inputs(Builder *b, const GraphProto *graph) {
    g_autoptr(GHashTable) weights = initializer_names(graph);
    GArray *inputs = g_array_new(FALSE, FALSE, sizeof(DeclaredInput));
    for (size_t i = 0; i < graph->n_input && !b->error; i++) {
        const char *name = or_empty(graph->input[i]->name);
        g_autoptr(GError) error = NULL;
        DeclaredInput input;
        bool shaped = overrides_give_shape(b->overrides, name);
        if (*name && g_hash_table_contains(weights, name) && !shaped)
            continue;
        if (!declare_input(graph->input[i], &input, &error))
            build_fail(b, error->code, "input '%s': %s", name, error->message);
        input.rank = shaped && input.rank == 0 ? -1 : input.rank;
        g_array_append_val(inputs, input);
    }
    return inputs;
}

static void declare_from(ValueInfoProto *const *infos, size_t count, const char *name,
                         DeclaredInput *declared) {
    for (size_t i = 0; i < count && declared->rank < 0; i++)
        if (g_strcmp0(infos[i]->name, name) == 0)
            declare_input(infos[i], declared, NULL);
}

DeclaredInput declared_value(const GraphProto *graph, const char *name) {
    DeclaredInput declared = {.rank = -1};
    declare_from(graph->output, graph->n_output, name, &declared);
    declare_from(graph->value_info, graph->n_value_info, name, &declared);
    return declared;
}
