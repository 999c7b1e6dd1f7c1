/* PyTorch's exporter spells atan2(y, x) so that it is -pi, and not pi, where y is 0 and x negative.
 * In the spectrum of a real signal, y is 0 at both ends. ONNX Runtime has rounding errors there
 * unless the length is a power of two, so such a file has no agreed answer, and gets PyTorch's. */
#include "compiler/graph/edit.h"
#include "compiler/readers/onnx/operator.h"

#include <math.h>

enum { MOST_UNFOLDINGS = 8 };

static Expr behind_loads(Expr x) {
    for (int i = 0; x->op == EXPR_LOAD && i < MOST_UNFOLDINGS; i++)
        x = unfold(x);
    return x;
}

/* y, given atan(y / x) plus or minus pi; else NULL. */
static Expr turned_arctangent(Expr x, ExprOp op) {
    x = behind_loads(x);
    if (x->op != op || x->args[1]->op != EXPR_CONST || !(fabs(expr_real(x->args[1]) - G_PI) < 1e-3))
        return NULL;
    Expr angle = behind_loads(x->args[0]);
    Expr ratio = angle->op == EXPR_ATAN ? behind_loads(angle->args[0]) : angle;
    return angle->op == EXPR_ATAN && ratio->op == EXPR_DIV ? behind_loads(ratio->args[0]) : NULL;
}

static bool has_disputed_zeros(Expr y) {
    const Node *node = y->op == EXPR_LOAD ? producer_of(y->value, NODE_FOURIER) : NULL;
    int64_t length;
    return node && expr_is(node->inputs[0]->shape.dims[2], 1) &&
           dim_is_static(node->domain.dims[0], &length) && (length & (length - 1));
}

Value *settle_phase(Builder *b, Value *where) {
    Expr body = unfold(value_load(where));
    if (b->error || body->op != EXPR_SELECT || !dtype_is_float(body->dtype))
        return where;
    Expr test = behind_loads(body->args[0]), y = turned_arctangent(body->args[1], EXPR_ADD);
    if (!y || !has_disputed_zeros(y) || turned_arctangent(body->args[2], EXPR_SUB) != y ||
        test->op != EXPR_LT || !expr_is(test->args[0], 0) || behind_loads(test->args[1]) != y)
        return where;
    return build_map(
        b, &where->shape,
        expr_select(expr_le(test->args[0], test->args[1]), body->args[1], body->args[2]));
}
