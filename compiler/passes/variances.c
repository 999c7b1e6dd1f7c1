/* Keras and Flax spell a variance as the mean of the squares less the square of the mean. Where the
 * values are nearly equal, that leaves only the sums' rounding errors, which a norm then magnifies.
 * The mean of the squared deviations costs the same two sums and cancels nothing. */
#include "compiler/passes/rewrite.h"

/* A sum divided by the number of its terms, and the element of it that a Map reads. */
typedef struct {
    const Node *sum;
    Index index;
} Mean;

static Expr term_count(Interner *interner, const Node *sum) {
    return shape_count(interner, &sum->domain);
}

/* The finish of a Reduce that gives a mean. */
static Expr averaging(Interner *interner, const Node *sum) {
    return expr_div(expr_total(interner, DTYPE_F32), term_count(interner, sum));
}

/* Whether the MUL or DIV of a sum divides it by its count. */
static bool divides_by_count(Expr scaled, Expr factor, const Node *sum) {
    int64_t count = 0;
    if (!dim_is_static(term_count(scaled->interner, sum), &count) || count == 0)
        return false;
    Expr constant = as_operation(factor, EXPR_CONST);
    float wanted = scaled->op == EXPR_DIV ? (float)count : 1 / (float)count;
    return constant && (float)expr_real(constant) == wanted;
}

static Mean sum_behind(Expr x) {
    for (Expr last = NULL; x != last && x->op == EXPR_LOAD; last = x, x = unfold(x)) {
        const Node *sum = producer_of(x->value, NODE_REDUCE);
        if (sum && sum->reducer == REDUCE_SUM)
            return (Mean){sum,
                          reindex(x->interner, &x->value->shape, x->args, &sum->outputs[0]->shape)};
    }
    return (Mean){0};
}

/* `sum` is NULL if it is none. */
static Mean as_mean(Expr x) {
    Mean mean = sum_behind(x);
    if (mean.sum)
        return mean.sum->finish == averaging(x->interner, mean.sum) ? mean : (Mean){0};
    Expr scaled = as_operation(x, EXPR_MUL) ?: as_operation(x, EXPR_DIV);
    for (int side = 0; scaled && side < (scaled->op == EXPR_MUL ? 2 : 1); side++) {
        mean = sum_behind(scaled->args[side]);
        if (mean.sum && mean.sum->finish == expr_total(x->interner, DTYPE_F32) &&
            divides_by_count(scaled, scaled->args[!side], mean.sum))
            return mean;
    }
    return (Mean){0};
}

/* x, given x times itself. */
static Expr squared(Expr square) {
    Expr product = as_operation(square, EXPR_MUL);
    return product && product->args[0] == product->args[1] ? product->args[0] : NULL;
}

static bool are_of_one_place(const Mean *x, const Mean *y) {
    const Shape *shape = &x->sum->outputs[0]->shape;
    return shape_equal(shape, &y->sum->outputs[0]->shape) &&
           shape_equal(&x->sum->domain, &y->sum->domain) &&
           memcmp(x->index.at, y->index.at, shape->rank * sizeof(Expr)) == 0;
}

static Value *build_variance(Builder *b, const Node *sum) {
    const Shape *shape = &sum->outputs[0]->shape;
    Expr finish = averaging(b->interner, sum), mean = value_load(sum->outputs[0]);
    if (sum->finish != finish)
        mean = value_load(build_map(b, shape, expr_div(mean, term_count(b->interner, sum))));
    Expr deviation = expr_sub(sum->body, mean);
    return rebuild_node(b, sum, shape, expr_mul(deviation, deviation), finish);
}

Value *centre_variances(Builder *b, Node *node) {
    Expr body = node->body;
    if (node->kind != NODE_MAP || body->dtype != DTYPE_F32 || body->op != EXPR_SUB)
        return NULL;
    Expr root = squared(body->args[1]);
    if (!root)
        return NULL;
    Mean of_squares = as_mean(body->args[0]), mean = as_mean(root);
    if (!of_squares.sum || !mean.sum || !are_of_one_place(&of_squares, &mean) ||
        squared(of_squares.sum->body) != mean.sum->body)
        return NULL;
    return build_map(b, &node->outputs[0]->shape,
                     expr_load(build_variance(b, mean.sum), mean.index.at));
}
