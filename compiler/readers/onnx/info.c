#include "compiler/readers/onnx/info.h"

#include "compiler/readers/onnx/declared.h"

typedef Onnx__TypeProto TypeProto;

/* In older files, every initializer had to be listed as an input. */
enum { FIRST_IR_WITH_DEFAULTS = 4 };

static void append_element_type(GString *text, int32_t number) {
    const ProtobufCEnumValue *value =
        protobuf_c_enum_descriptor_get_value(&onnx__tensor_proto__data_type__descriptor, number);
    g_autofree char *name = g_ascii_strdown(value ? value->name : "undefined", -1);
    g_string_append(text, name);
}

/* As ONNX spells it: "seq(map(int64,tensor(float)))". */
static void append_type(GString *text, const TypeProto *type) {
    switch (type ? type->value_case : ONNX__TYPE_PROTO__VALUE__NOT_SET) {
    case ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE:
        append_element_type(g_string_append(text, "tensor("), type->tensor_type->elem_type);
        break;
    case ONNX__TYPE_PROTO__VALUE_SPARSE_TENSOR_TYPE:
        append_element_type(g_string_append(text, "sparse_tensor("),
                            type->sparse_tensor_type->elem_type);
        break;
    case ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE:
        append_type(g_string_append(text, "seq("), type->sequence_type->elem_type);
        break;
    case ONNX__TYPE_PROTO__VALUE_OPTIONAL_TYPE:
        append_type(g_string_append(text, "optional("), type->optional_type->elem_type);
        break;
    case ONNX__TYPE_PROTO__VALUE_MAP_TYPE:
        append_element_type(g_string_append(text, "map("), type->map_type->key_type);
        append_type(g_string_append_c(text, ','), type->map_type->value_type);
        break;
    default:
        g_string_append(text, "tensor(undefined");
    }
    g_string_append_c(text, ')');
}

static json_t *size_json(const Onnx__TensorShapeProto__Dimension *dim) {
    if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE)
        return dim->dim_value >= 0 ? json_integer(dim->dim_value) : json_null();
    bool named = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
    return named && *dim->dim_param ? json_string(dim->dim_param) : json_null();
}

static json_t *shape_json(const TypeProto *type) {
    if (!type || type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE ||
        !type->tensor_type->shape)
        return json_null();
    json_t *sizes = json_array();
    for (size_t i = 0; i < type->tensor_type->shape->n_dim; i++)
        json_array_append_new(sizes, size_json(type->tensor_type->shape->dim[i]));
    return sizes;
}

static json_t *port_json(const ValueInfoProto *info) {
    g_autoptr(GString) type = g_string_new("");
    append_type(type, info->type);
    return json_pack("{ss ss so}", "name", or_empty(info->name), "type", type->str, "shape",
                     shape_json(info->type));
}

static json_t *metadata_json(const ModelProto *model) {
    json_t *properties = json_object();
    for (size_t i = 0; i < model->n_metadata_props; i++)
        json_object_set_new(properties, or_empty(model->metadata_props[i]->key),
                            json_string(or_empty(model->metadata_props[i]->value)));
    return json_pack("{ss ss ss ss ss so so}", "producer_name", or_empty(model->producer_name),
                     "domain", or_empty(model->domain), "description", or_empty(model->doc_string),
                     "graph_name", or_empty(model->graph->name), "graph_description",
                     or_empty(model->graph->doc_string), "version",
                     model->has_model_version ? json_integer(model->model_version) : json_null(),
                     "properties", properties);
}

static json_t *model_json(const ModelProto *model) {
    const GraphProto *graph = model->graph;
    g_autoptr(GHashTable) weights = initializer_names(graph);
    json_t *inputs = json_array(), *defaults = json_array(), *outputs = json_array();
    for (size_t i = 0; i < graph->n_input; i++)
        if (!g_hash_table_contains(weights, or_empty(graph->input[i]->name)))
            json_array_append_new(inputs, port_json(graph->input[i]));
        else if (model->ir_version >= FIRST_IR_WITH_DEFAULTS)
            json_array_append_new(defaults, port_json(graph->input[i]));
    for (size_t i = 0; i < graph->n_output; i++)
        json_array_append_new(outputs, port_json(graph->output[i]));
    return json_pack("{so so so so}", "inputs", inputs, "initializers", defaults, "outputs",
                     outputs, "metadata", metadata_json(model));
}

json_t *onnx_info(const char *path, GError **error) {
    g_auto(ModelFiles) files = {0};
    g_autoptr(ModelProto) model =
        model_files_open(&files, path, error) ? wire_parse(files.model, error) : NULL;
    return model ? model_json(model) : fail_null_within(error, "%s: ", path);
}
