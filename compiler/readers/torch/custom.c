#include "compiler/readers/torch/custom.h"

#include <string.h>

const CustomOp *aten_custom_op(const Builder *b, const char *name) {
    g_autofree char *bare = g_strndup(name, strcspn(name, "."));
    return custom_op_named(b, name) ?: custom_op_named(b, bare);
}

/* The arguments as the definition meets them, with lists of tensors spread out. */
typedef struct {
    Builder *b;
    GArray *arguments, *sources; /* of CustomArgument, and of the Aten that each is from */
    bool has_gap;                /* after a None, a tensor's position says nothing */
} Spread;

static Value *from_numbers(Builder *b, Aten x) {
    int count = x.kind == ATEN_LIST ? x.count : 1;
    const Aten *items = x.kind == ATEN_LIST ? x.items : &x;
    g_autofree Expr *elements = g_new(Expr, count + 1);
    DType dtype = DTYPE_I64;
    for (int i = 0; i < count; i++) {
        if (!aten_is_number(items[i]))
            return NULL;
        elements[i] = items[i].number;
        dtype = dtype_promote(dtype, elements[i]->dtype);
    }
    Shape shape = {x.kind == ATEN_LIST, {build_dim(b, count)}};
    return build_from_elements(b, dtype, &shape, elements);
}

static CustomArgument from_tensor(const Spread *spread, const AtenArgument *given, Aten x) {
    if (aten_is_quantized(x))
        build_fail(spread->b, HONE_UNSUPPORTED,
                   "a definition cannot take a quantised tensor; dequantize it first");
    Passing passing = given->is_written                ? PASS_TO_WRITE
                      : spread->has_gap && given->name ? PASS_BY_NAME
                      : given->by_name                 ? PASS_EITHER_WAY
                                                       : PASS_BY_POSITION;
    return (CustomArgument){given->name, passing, aten_read(spread->b, x),
                            .is_literal = x.tensor->wrapped};
}

static CustomArgument from_other(Builder *b, const AtenArgument *given, Aten x) {
    Value *value = from_numbers(b, x);
    return (CustomArgument){given->name, given->by_name || !value ? PASS_BY_NAME : PASS_EITHER_WAY,
                            value, .is_literal = value != NULL};
}

static void add_argument(Spread *spread, const AtenArgument *given, Aten x) {
    if (x.kind == ATEN_LIST && x.count > 0 && x.items[0].kind == ATEN_TENSOR) {
        for (int i = 0; i < x.count; i++)
            add_argument(spread, given, x.items[i]);
        return;
    }
    spread->has_gap |= x.kind == ATEN_NONE;
    if (x.kind == ATEN_NONE)
        return;
    CustomArgument argument =
        x.kind == ATEN_TENSOR ? from_tensor(spread, given, x) : from_other(spread->b, given, x);
    g_array_append_val(spread->arguments, argument);
    g_array_append_val(spread->sources, x);
}

Aten aten_call_custom(Builder *b, const CustomOp *op, const AtenArgument *arguments, int count,
                      int result_count, const DeclaredInput *declared) {
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(CustomArgument));
    g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(Aten));
    Spread spread = {b, all, sources, false};
    for (int i = 0; i < count; i++)
        add_argument(&spread, &arguments[i], arguments[i].value);
    CustomCall call = {.arguments = (CustomArgument *)all->data,
                       .argument_count = (int)all->len,
                       .may_write = true,
                       .result_count = result_count,
                       .declared = declared};
    build_custom(b, op, &call);
    for (int i = 0; i < call.argument_count && !b->error; i++)
        if (call.arguments[i].written)
            aten_write(b, g_array_index(sources, Aten, i), call.arguments[i].written);
    Aten results = aten_list(b, NULL, b->error ? 0 : call.result_count);
    for (int i = 0; i < results.count; i++) {
        results.items[i] = aten_tensor(b, call.results[i]);
        results.items[i].tensor->contiguous = false; /* the operator's own code decides that */
    }
    return results;
}
