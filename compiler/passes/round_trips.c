/* Models dequantise a tensor, do little or nothing to it, and quantise it to the same scale again.
 * A function of one byte has 256 values, so trying them all shows whether it is a mere clamp. */
#include "compiler/passes/rewrite.h"
#include "ir/evaluate.h"

enum { VALUES = 256, MAX_TRIP_OPERATIONS = 24 };

/* The nearest 8-bit value that x is computed from, through operations with constants; else NULL. */
static Expr byte_behind(Expr x) {
    for (int i = 0; i < MAX_TRIP_OPERATIONS; i++) {
        if (x->op <= EXPR_LOAD || x->count > 2 || (x->count == 2 && x->args[1]->op != EXPR_CONST))
            return NULL;
        x = x->args[0];
        if (x->dtype == DTYPE_U8 || x->dtype == DTYPE_I8)
            return x;
    }
    return NULL;
}

static Expr shorten(Expr x, G_GNUC_UNUSED void *context) {
    Expr source = x->op == EXPR_CAST ? byte_behind(x) : NULL;
    if (!source || source->dtype != x->dtype)
        return x;
    Dim count = expr_int(x->interner, VALUES);
    double least = expr_real(expr_lowest(x->interner, x->dtype));
    Expr each = expr_cast(expr_with(EXPR_ADD, expr_axis(0, count), least), x->dtype);
    uint8_t results[VALUES];
    if (!evaluate_map(SHAPE(count), expr_replace(x, source, each), results))
        return x;
    double low = dtype_load(x->dtype, results, 0), high = dtype_load(x->dtype, results, VALUES - 1);
    for (int i = 0; i < VALUES; i++)
        if (low > high || dtype_load(x->dtype, results, i) != CLAMP(least + i, low, high))
            return x;
    return expr_with(EXPR_MIN, expr_with(EXPR_MAX, source, low), high);
}

Value *remove_round_trips(Builder *b, Node *node) {
    Expr body = node->kind == NODE_MAP ? expr_rewrite(node->body, shorten, NULL) : node->body;
    return body == node->body ? NULL : build_map(b, &node->outputs[0]->shape, body);
}
