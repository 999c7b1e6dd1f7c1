/* Layer norm, RMS norm and softmax, where a model spells them out in reductions and arithmetic. */
#include "compiler/passes/rewrite.h"

enum { MOST_UNFOLDINGS = 4 };

/* A Map that may end one of them. Its rows are made of the last `width` axes. */
typedef struct {
    const Shape *shape;
    int width;
} Rows;

/* If the load reads a reduction of each row, the term that is reduced, over the Map's own axes. */
static Expr row_term(Rows *rows, Expr load, Reducer reducer, bool averaged) {
    const Node *node = load && load->op == EXPR_LOAD ? producer_of(load->value, NODE_REDUCE) : NULL;
    if (!node || node->reducer != reducer || load->dtype != DTYPE_F32)
        return NULL;
    int width = node->domain.rank, first = rows->shape->rank - width;
    Expr total = expr_total(load->interner, DTYPE_F32);
    Expr mean = expr_div(total, shape_product(load->interner, &node->domain, 0, width));
    if (first < 0 || width == 0 || (rows->width && rows->width != width) || load->axes >> first ||
        node->finish != (averaged ? mean : total))
        return NULL;
    const Shape *reduced = &node->outputs[0]->shape;
    Index outer = reindex(load->interner, &load->value->shape, load->args, reduced);
    Expr index[MAX_AXES];
    for (int axis = 0; axis < reduced->rank; axis++)
        index[axis] = outer.at[axis];
    for (int axis = 0; axis < width; axis++) {
        if (node->domain.dims[axis] != rows->shape->dims[first + axis])
            return NULL;
        index[reduced->rank + axis] = expr_axis(first + axis, node->domain.dims[axis]);
    }
    rows->width = width;
    return expr_substitute(node->body, index, reduced->rank + width);
}

Expr reduced_along_rows(const Shape *shape, Expr load, Reducer reducer) {
    return row_term(&(Rows){shape, 1}, load, reducer, false);
}

Expr as_operation(Expr x, ExprOp op) {
    for (int i = 0; x && x->op == EXPR_LOAD && i < MOST_UNFOLDINGS; i++)
        x = unfold(x);
    return x && x->op == op ? x : NULL;
}

static Expr argument(Expr x, ExprOp op, int position) {
    x = as_operation(x, op);
    return x ? x->args[position] : NULL;
}

/* x, given x minus the reduction of its row. */
static Expr before_centring(Rows *rows, Expr centred, Reducer reducer) {
    Expr x = argument(centred, EXPR_SUB, 0);
    Expr term = row_term(rows, argument(centred, EXPR_SUB, 1), reducer, reducer == REDUCE_SUM);
    return x == term ? x : NULL;
}

static Value *as_layer_norm(Builder *b, const Shape *shape, Expr centred, Expr radicand) {
    Rows rows = {shape, 0};
    Expr x = before_centring(&rows, centred, REDUCE_SUM), epsilon = argument(radicand, EXPR_ADD, 1);
    if (!x || !epsilon || epsilon->op != EXPR_CONST)
        return NULL;
    Expr square = row_term(&rows, argument(radicand, EXPR_ADD, 0), REDUCE_SUM, true);
    for (int side = 0; side < 2; side++)
        if (before_centring(&rows, argument(square, EXPR_MUL, side), REDUCE_SUM) != x)
            return NULL;
    return build_layer_norm(b, build_map(b, shape, x), NULL, NULL, -rows.width, expr_real(epsilon));
}

/* Whether it is x times itself. */
static bool is_square(Expr square, Expr x) {
    return x && argument(square, EXPR_MUL, 0) == x && argument(square, EXPR_MUL, 1) == x;
}

static Value *as_rms_norm(Builder *b, const Shape *shape, Expr x, Expr radicand) {
    Rows rows = {shape, 0};
    Expr epsilon = argument(radicand, EXPR_ADD, 1);
    if (!epsilon || epsilon->op != EXPR_CONST ||
        !is_square(row_term(&rows, argument(radicand, EXPR_ADD, 0), REDUCE_SUM, true), x))
        return NULL;
    int first = shape->rank - rows.width;
    Dim length = shape_product(b->interner, shape, first, shape->rank);
    Tuned tuned = tuned_new(&OP_LAYER_NORM);
    tuned_set(&tuned, KEY_M, shape_product(b->interner, shape, 0, first));
    tuned_set(&tuned, KEY_N, length);
    tuned.workload.size[KEY_RMS] = true;
    tuned.arguments[0] = epsilon;
    if (!tuned_is_valid(&tuned))
        return NULL;
    Value *operands[] = {build_map(b, shape, x), build_map(b, SHAPE(length), expr_like(x, 1)),
                         build_map(b, SHAPE(length), expr_like(x, 0))};
    return build_tuned(b, &tuned, operands, 3, shape);
}

static Value *as_norm(Builder *b, const Shape *shape, Expr x, Expr radicand) {
    return as_layer_norm(b, shape, x, radicand) ?: as_rms_norm(b, shape, x, radicand);
}

static Value *as_softmax(Builder *b, const Shape *shape, Expr power, Expr sum) {
    Rows rows = {shape, 1};
    Expr exponent = argument(power, EXPR_EXP, 0);
    if (!exponent || row_term(&rows, sum, REDUCE_SUM, false) != power)
        return NULL;
    Expr x = before_centring(&rows, exponent, REDUCE_MAX);
    return x ? build_softmax(b, build_map(b, shape, x), -1) : NULL;
}

/* x, given 1 / sqrt(x) or x to the power -1/2. */
static Expr under_inverse_root(Expr factor) {
    if (expr_is(argument(factor, EXPR_POW, 1), -0.5))
        return argument(factor, EXPR_POW, 0);
    return expr_is(argument(factor, EXPR_DIV, 0), 1)
               ? argument(argument(factor, EXPR_DIV, 1), EXPR_SQRT, 0)
               : NULL;
}

Value *recognise_norms(Builder *b, Node *node) {
    Expr body = node->body;
    if (node->kind != NODE_MAP || body->dtype != DTYPE_F32)
        return NULL;
    const Shape *shape = &node->outputs[0]->shape;
    Value *found = NULL;
    if (body->op == EXPR_DIV) {
        found = as_norm(b, shape, body->args[0], argument(body->args[1], EXPR_SQRT, 0));
        return found ? found : as_softmax(b, shape, body->args[0], body->args[1]);
    }
    for (int side = 0; body->op == EXPR_MUL && !found && side < 2; side++)
        found = as_norm(b, shape, body->args[side], under_inverse_root(body->args[!side]));
    return found;
}
