/* Feeds libFuzzer's bytes to the ONNX reader and the passes. Any refusal is fine, unless it blames
 * hone itself. */
#include "base/files.h"
#include "compiler/program.h"
#include "compiler/readers/onnx/catalogue.h"

#include <stdio.h>
#include <stdlib.h>

static char *folder, *path;

static void remove_folder(void) {
    remove_tree(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!folder) {
        folder = g_dir_make_tmp("hone-fuzz-XXXXXX", NULL);
        path = g_build_filename(folder, "model.onnx", NULL);
        atexit(remove_folder);
    }
    g_file_set_contents_full(path, (const char *)data, (gssize)size, G_FILE_SET_CONTENTS_CONSISTENT,
                             0600, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Program) program = program_from_model(path, &(ModelOptions){0}, NULL, &error);
    if (!program && (!error || error->code == HONE_FAILED)) {
        fprintf(stderr, "%s\n", error ? error->message : "a refusal has no message");
        abort();
    }
    return 0;
}

/* Changing bytes mostly breaks the encoding, so most mutations edit the parsed model instead. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);

#define PICK(array, count) ((array)[g_rand_int_range(rand, 0, (int)(count))])

static int64_t odd_number(GRand *rand) {
    static const int64_t NUMBERS[] = {0,  1,  1,  2,  3,         4,         7,        9,
                                      11, -1, -2, -5, INT32_MAX, INT64_MAX, INT64_MIN};
    return PICK(NUMBERS, G_N_ELEMENTS(NUMBERS));
}

static void mutate_input(GRand *rand, Onnx__TypeProto__Tensor *type) {
    Onnx__TensorShapeProto *shape = type->shape;
    int choice = g_rand_int_range(rand, 0, 4);
    if (choice == 0 || !shape || !shape->n_dim)
        type->elem_type = g_rand_int_range(rand, 1, DTYPE_LIMIT);
    else if (choice == 1)
        shape->n_dim = g_rand_int_range(rand, 0, shape->n_dim);
    else
        *PICK(shape->dim, shape->n_dim) = (Onnx__TensorShapeProto__Dimension){
            .base = shape->dim[0]->base,
            .value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE,
            .dim_value = odd_number(rand)};
}

static void mutate_attribute(GRand *rand, AttributeProto *attribute) {
    attribute->i = odd_number(rand);
    attribute->f = (float)odd_number(rand);
    if (attribute->n_ints && g_rand_boolean(rand))
        PICK(attribute->ints, attribute->n_ints) = odd_number(rand);
    else if (attribute->n_ints)
        attribute->n_ints--;
}

static void mutate_node(GRand *rand, const ModelProto *model, NodeProto *node) {
    int choice = g_rand_int_range(rand, 0, 8);
    if (choice == 0) {
        g_auto(Catalogue) catalogue = catalogue_new(NULL, model);
        guint count;
        g_autofree void **names = g_hash_table_get_keys_as_array(catalogue.rows, &count);
        node->op_type = PICK(names, count);
    } else if (choice == 1 && node->n_input) {
        char *other = g_rand_boolean(rand) ? PICK(node->input, node->n_input) : "";
        PICK(node->input, node->n_input) = other;
    } else if (choice == 2 && node->n_input) {
        node->n_input--;
    } else if (choice == 3 && node->n_output) {
        node->n_output--;
    } else if (node->n_attribute) {
        mutate_attribute(rand, PICK(node->attribute, node->n_attribute));
    }
}

static void mutate_model(GRand *rand, const ModelProto *model) {
    const GraphProto *graph = model->graph;
    const Onnx__TypeProto *type = graph->n_input ? PICK(graph->input, graph->n_input)->type : NULL;
    if (type && type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE && g_rand_boolean(rand))
        mutate_input(rand, type->tensor_type);
    else if (model->n_opset_import && g_rand_int_range(rand, 0, 8) == 0)
        model->opset_import[0]->version = g_rand_int_range(rand, 7, ONNX_NEWEST_OPSET + 1);
    else if (graph->n_node)
        mutate_node(rand, model, PICK(graph->node, graph->n_node));
}

static void *allocate_in(void *blocks, size_t size) {
    void *block = g_malloc(size);
    g_ptr_array_add(blocks, block);
    return block;
}

static void free_later(G_GNUC_UNUSED void *blocks, G_GNUC_UNUSED void *block) {
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed) {
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func(g_free);
    ModelProto *model = onnx__model_proto__unpack(
        &(ProtobufCAllocator){allocate_in, free_later, blocks}, size, data);
    if (!model || !model->graph || g_rand_int_range(rand, 0, 8) == 0)
        return LLVMFuzzerMutate(data, size, limit);
    mutate_model(rand, model);
    return onnx__model_proto__get_packed_size(model) <= limit ? onnx__model_proto__pack(model, data)
                                                              : size;
}
