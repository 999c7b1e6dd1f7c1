/* Nodes whose operator the user defines. */
#include "compiler/readers/torch/custom.h"

#include "compiler/readers/torch/exported/exported.h"

#include <string.h>

static void declare_result(const Frame *frame, const char *name, GArray *declared) {
    const json_t *meta = member(frame->graph, "tensor_values", name ?: "");
    const json_t *sizes = member(meta, "sizes");
    DeclaredInput result = {.rank = -1};
    if (meta && json_array_size(sizes) <= MAX_RANK) {
        result.dtype = exported_dtype(frame->b, member(meta, "dtype"));
        result.rank = (int)json_array_size(sizes);
    }
    for (int axis = 0; axis < result.rank; axis++) {
        const json_t *size = member(json_array_get(sizes, axis), "as_int");
        result.sizes[axis] = size ? json_integer_value(size) : -1;
    }
    g_array_append_val(declared, result);
}

/* Calls it, and names its results after the first `count` of the node's outputs. */
static void call(Frame *frame, const json_t *node, const CustomOp *op, const GArray *arguments,
                 size_t count) {
    const json_t *outputs = member(node, "outputs");
    g_autoptr(GArray) declared = g_array_new(FALSE, FALSE, sizeof(DeclaredInput));
    g_autofree guint *starts = g_new0(guint, count + 1);
    for (size_t i = 0; i < count; i++) {
        const json_t *output = json_array_get(outputs, i), *several = member(output, "as_tensors");
        for (size_t k = 0; k < json_array_size(several); k++)
            declare_result(frame, text_of(member(json_array_get(several, k), "name")), declared);
        if (!several && !member(output, "as_none"))
            declare_result(frame, argument_name(output), declared);
        starts[i + 1] = declared->len;
    }
    Builder *b = frame->b;
    Aten results =
        aten_call_custom(b, op, (const AtenArgument *)arguments->data, (int)arguments->len,
                         (int)declared->len, (const DeclaredInput *)declared->data);
    for (size_t i = 0; i < count && !b->error; i++) {
        const json_t *output = json_array_get(outputs, i);
        int size = (int)(starts[i + 1] - starts[i]);
        if (size > 0)
            frame_define(frame, output,
                         member(output, "as_tensors")
                             ? aten_list(b, results.items + starts[i], size)
                             : results.items[starts[i]]);
    }
}

static AtenArgument read_argument(const Frame *frame, const json_t *input) {
    return (AtenArgument){frame_read(frame, member(input, "arg")), text_of(member(input, "name")),
                          .by_name = json_integer_value(member(input, "kind")) != POSITIONAL};
}

static void read_plain(Frame *frame, const json_t *node, const CustomOp *op) {
    const json_t *inputs = member(node, "inputs");
    g_autoptr(GArray) arguments = g_array_new(FALSE, FALSE, sizeof(AtenArgument));
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        AtenArgument argument = read_argument(frame, json_array_get(inputs, i));
        g_array_append_val(arguments, argument);
    }
    call(frame, node, op, arguments, json_array_size(member(node, "outputs")));
}

/* Fresh copies of the tensors that a functionalised operator writes to. */
static Aten copy_bases(const Frame *frame, const json_t *inputs) {
    Aten bases = aten_list(frame->b, NULL, 0);
    for (size_t i = 0; i < json_array_size(inputs); i++)
        if (g_str_equal(text_of(member(json_array_get(inputs, i), "name")), "_all_bases"))
            bases = frame_read(frame, member(json_array_get(inputs, i), "arg"));
    Aten copies = aten_list(frame->b, NULL, bases.kind == ATEN_LIST ? bases.count : 0);
    for (int i = 0; i < copies.count; i++)
        copies.items[i] = aten_tensor(frame->b, aten_read(frame->b, bases.items[i]));
    return copies;
}

/* _y_base_index says which of them the argument y is. Other such names describe a view of it. */
static void point_at_base(Builder *b, AtenArgument *argument, Aten bases) {
    int64_t index = -1;
    bool is_index = g_str_has_suffix(argument->name, "_base_index");
    if (is_index && argument->value.kind == ATEN_NONE)
        return;
    if (is_index && argument->value.kind == ATEN_INT)
        dim_is_static(argument->value.number, &index);
    if (index < 0 || index >= bases.count) {
        build_fail(b, HONE_UNSUPPORTED,
                   "the operator writes to a view or a list; save the model without "
                   "run_decompositions()");
        return;
    }
    g_autofree char *name =
        g_strndup(argument->name + 1, MAX(strlen(argument->name) - strlen("_base_index"), 1) - 1);
    *argument =
        (AtenArgument){bases.items[index], interner_text(b->interner, name), .is_written = true};
}

/* run_decompositions() wraps an operator that writes to its arguments. They all go by name then,
 * still in order, and the node gives the tensors that were written after the operator's results. */
static void read_functionalized(Frame *frame, const json_t *node, const CustomOp *op) {
    const json_t *inputs = member(node, "inputs"), *outputs = member(node, "outputs");
    Aten bases = copy_bases(frame, inputs);
    g_autoptr(GArray) arguments = g_array_new(FALSE, FALSE, sizeof(AtenArgument));
    for (size_t i = 1; i < json_array_size(inputs); i++) {
        AtenArgument argument = read_argument(frame, json_array_get(inputs, i));
        if (g_str_equal(argument.name, "_all_bases"))
            continue;
        argument.by_name = false;
        if (argument.name[0] == '_')
            point_at_base(frame->b, &argument, bases);
        g_array_append_val(arguments, argument);
    }
    size_t count = json_array_size(outputs);
    if (!build_expect(frame->b, count >= (size_t)bases.count, "it has too few results"))
        return;
    call(frame, node, op, arguments, count - bases.count);
    for (int i = 0; i < bases.count && !frame->b->error; i++)
        frame_define(frame, json_array_get(outputs, count - bases.count + i), bases.items[i]);
}

const char *wrapped_target(const json_t *node) {
    const json_t *first = json_array_get(member(node, "inputs"), 0);
    return g_str_has_suffix(text_of(member(node, "target")), ".auto_functionalized_v2")
               ? json_string_value(member(first, "arg", "as_operator"))
               : NULL;
}

bool read_custom(Frame *frame, const json_t *node, const char *name) {
    const CustomOp *op = aten_custom_op(frame->b, name);
    if (op)
        (wrapped_target(node) ? read_functionalized : read_plain)(frame, node, op);
    return op;
}
