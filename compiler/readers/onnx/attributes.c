/* A node's attributes and small inputs, as the operators' readers want them. */
#include "compiler/readers/onnx/operator.h"

enum { ANY_TYPE = ATTRIBUTE(UNDEFINED) };

bool wants_output(const Op *op, int position) {
    return position < op->outputs && op->node->output[position][0];
}

static int position_of(AttributeProto *const *attributes, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (g_strcmp0(attributes[i]->name, name) == 0)
            return i;
    return -1;
}

/* Inside a function, an attribute may refer to one of the call's, which may have a default. */
static const AttributeProto *resolve(Op *op, const char *name, Op **holder) {
    int position = position_of(op->node->attribute, op->node->n_attribute, name);
    if (position < 0)
        return NULL;
    op->consulted[position] = true;
    *holder = op;
    const char *reference = or_empty(op->node->attribute[position]->ref_attr_name);
    if (!*reference)
        return op->node->attribute[position];
    if (!op->caller)
        return NULL;
    const AttributeProto *given = resolve(op->caller, reference, holder);
    if (given)
        return given;
    *holder = op;
    position =
        position_of(op->function->attribute_proto, op->function->n_attribute_proto, reference);
    return position < 0 ? NULL : op->function->attribute_proto[position];
}

const AttributeProto *attr_find(Op *op, const char *name, int type, Op **holder) {
    Op *unused;
    const AttributeProto *found = resolve(op, name, holder ? holder : &unused);
    if (!found || type == ANY_TYPE || (int)found->type == type)
        return found;
    build_fail(op->b, HONE_INPUT, "the attribute %s has the wrong type", name);
    return NULL;
}

void attr_ignore(Op *op, const char *name) {
    attr_find(op, name, ANY_TYPE, NULL);
}

void attr_refuse_unknown(Op *op) {
    for (size_t i = 0; i < op->node->n_attribute; i++) {
        const char *name = or_empty(op->node->attribute[i]->name);
        if (!op->consulted[i] && !attr_is_note(name) && attr_find(op, name, ANY_TYPE, NULL))
            build_fail(op->b, HONE_UNSUPPORTED, "the attribute %s is not supported in opset %d",
                       name, op->version);
    }
}

int64_t attr_int(Op *op, const char *name, int64_t otherwise) {
    const AttributeProto *found = attr_find(op, name, ATTRIBUTE(INT), NULL);
    return found ? found->i : otherwise;
}

double attr_float(Op *op, const char *name, float otherwise) {
    const AttributeProto *found = attr_find(op, name, ATTRIBUTE(FLOAT), NULL);
    return found ? found->f : otherwise;
}

const char *attr_text(Op *op, const char *name, const char *otherwise) {
    const AttributeProto *found = attr_find(op, name, ATTRIBUTE(STRING), NULL);
    if (!found)
        return otherwise;
    g_autofree char *text = g_utf8_make_valid(or_empty((const char *)found->s.data), found->s.len);
    return interner_text(op->b->interner, text);
}

Ints attr_ints(Op *op, const char *name) {
    const AttributeProto *found = attr_find(op, name, ATTRIBUTE(INTS), NULL);
    return found ? (Ints){found->n_ints, found->ints} : (Ints){0};
}

Value *attr_tensor(Op *op, const char *name) {
    const AttributeProto *found = attr_find(op, name, ATTRIBUTE(TENSOR), NULL);
    return found && found->t ? build_tensor_proto(op->b, op->files, found->t) : NULL;
}

int64_t attr_positive(Op *op, const char *name, int64_t otherwise) {
    int64_t number = attr_int(op, name, otherwise);
    bool valid = number >= 1 && number <= INT32_MAX;
    return build_expect(op->b, valid, "the attribute %s must be a positive size", name) ? number
                                                                                        : 1;
}

DType attr_dtype(Op *op, const char *name, DType otherwise) {
    int64_t number = attr_int(op, name, DTYPE_NONE);
    number = number == DTYPE_NONE ? otherwise : number;
    g_autoptr(GError) error = NULL;
    if (check_element_type(number, &error))
        return number;
    return build_fail(op->b, error->code, "%s", error->message)->dtype;
}

int attr_choice_of(Op *op, const char *name, const char *const *choices) {
    const char *text = attr_text(op, name, choices[0]);
    for (int i = 0; choices[i]; i++)
        if (g_ascii_strcasecmp(text, choices[i]) == 0)
            return i;
    g_autofree char *known = g_strjoinv(", ", (char **)choices);
    build_fail(op->b, HONE_UNSUPPORTED, "%s '%s' is not supported; these are: %s", name, text,
               known);
    return 0;
}

static Value *numbers(Builder *b, DType dtype, int rank, int64_t count, const void *data) {
    g_autoptr(GBytes) bytes = g_bytes_new(data, count * dtype_info(dtype)->size);
    return build_constant(b, dtype, rank, &count, bytes);
}

Value *attr_numbers(Op *op, const char *name) {
    const AttributeProto *found = attr_find(op, name, ANY_TYPE, NULL);
    if (!found)
        return NULL;
    switch (found->type) {
    case ATTRIBUTE(INT):
        return numbers(op->b, DTYPE_I64, 0, 1, &found->i);
    case ATTRIBUTE(INTS):
        return numbers(op->b, DTYPE_I64, 1, found->n_ints, found->ints);
    case ATTRIBUTE(FLOAT):
        return numbers(op->b, DTYPE_F32, 0, 1, &found->f);
    case ATTRIBUTE(FLOATS):
        return numbers(op->b, DTYPE_F32, 1, found->n_floats, found->floats);
    default:
        return build_fail(op->b, HONE_INPUT, "the attribute %s must hold numbers", name);
    }
}

Value *input_or_attr(Op *op, int position, const char *name) {
    return op->in[position] ? op->in[position] : attr_numbers(op, name);
}

Expr scalar_or(Op *op, Value *x, Expr otherwise) {
    if (!x || expr_is(value_count(x), 0))
        return otherwise;
    return build_element(op->b, build_reshape(op->b, x, &(Shape){0}), 0);
}

Dim scalar_dim(Op *op, Value *x) {
    Expr element = scalar_or(op, x, NULL);
    if (!build_expect(op->b, element, "a size or count is missing"))
        return build_dim(op->b, 1);
    return build_bind(op->b, expr_cast(element, DTYPE_I64));
}
