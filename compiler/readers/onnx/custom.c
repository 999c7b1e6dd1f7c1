#include "compiler/readers/onnx/custom.h"

static CustomArgument from_attribute(Op *op, const char *name, const AttributeProto *attribute) {
    CustomArgument argument = {.name = name, .passing = PASS_BY_NAME};
    argument.is_literal = attribute->type == ATTRIBUTE(INT) || attribute->type == ATTRIBUTE(INTS) ||
                          attribute->type == ATTRIBUTE(FLOAT) ||
                          attribute->type == ATTRIBUTE(FLOATS);
    if (argument.is_literal)
        argument.value = attr_numbers(op, name);
    else if (attribute->type == ATTRIBUTE(TENSOR))
        argument.value = attr_tensor(op, name);
    return argument;
}

void apply_custom(Op *op, const CustomOp *custom, const DeclaredInput *declared) {
    g_autoptr(GArray) arguments = g_array_new(FALSE, FALSE, sizeof(CustomArgument));
    for (int i = 0; i < op->inputs; i++)
        g_array_append_val(arguments, (CustomArgument){.value = op->in[i]});
    for (size_t i = 0; i < op->node->n_attribute; i++) {
        const char *name = or_empty(op->node->attribute[i]->name);
        const AttributeProto *attribute = attr_find(op, name, ATTRIBUTE(UNDEFINED), NULL);
        if (!attribute || attr_is_note(name))
            continue;
        CustomArgument argument = from_attribute(op, name, attribute);
        g_array_append_val(arguments, argument);
    }
    CustomCall call = {.arguments = (CustomArgument *)arguments->data,
                       .argument_count = (int)arguments->len,
                       .result_count = op->outputs,
                       .declared = declared};
    build_custom(op->b, custom, &call);
    for (int i = 0; i < op->outputs && !op->b->error; i++)
        op->out[i] = call.results[i];
}
