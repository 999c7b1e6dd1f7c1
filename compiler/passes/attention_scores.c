#include "compiler/passes/attention_scores.h"

#include <math.h>

typedef struct {
    Shape grid;
    int budget;
    int readers; /* that the next value has, if nothing but the attention reads it */
} Analysis;

/* A size that might have been 1 indexes by axis * (1 < size), which here is just the axis. */
static bool reads_grid(const Shape *grid, Expr load) {
    Expr offset = flat_offset(load);
    for (int axis = 0; axis < grid->rank; axis++) {
        Expr step = expr_cast(expr_lt(expr_like(offset, 1), grid->dims[axis]), DTYPE_I64);
        if (step->op != EXPR_CONST)
            offset = expr_replace(offset, step, expr_like(offset, 1));
    }
    return offset == shape_offset(load->interner, grid, shape_axes(grid).at);
}

static Scores analyse(Analysis *analysis, Expr x);

static Scores analyse_load(Analysis *analysis, Expr load) {
    const Node *product = tuned_producer(load->value, &OP_BATCH_MATMUL);
    if (value_storage(load->value)->readers != analysis->readers || --analysis->budget < 0)
        return (Scores){0};
    analysis->readers = 1;
    if (product && reads_grid(&analysis->grid, load))
        return (Scores){.product = product,
                        .scale = 1,
                        .least = -INFINITY,
                        .mask = expr_like(load, 0),
                        .hidden = expr_number(load->interner, DTYPE_BOOL, false),
                        .cap = 1};
    Expr behind = unfold(load);
    return behind == load ? (Scores){0} : analyse(analysis, behind);
}

/* NaN unless it is one number throughout. */
static double constant_behind(Expr x) {
    for (int i = 0; i < MOST_STEPS; i++)
        x = unfold(x);
    return x->op == EXPR_CONST ? expr_real(x) : NAN;
}

static Expr select_side(Expr condition, int side, Expr own, Expr other) {
    return side == 1 ? expr_select(condition, own, other) : expr_select(condition, other, own);
}

/* Carries the scores in argument `side` through the operation. Nothing may follow a limit. */
static Scores carry(Expr x, int side, Scores scores) {
    Expr other = x->args[x->op == EXPR_SELECT ? 3 - side : !side];
    double constant = constant_behind(other);
    if (scores.least > -INFINITY)
        return (Scores){0};
    if (x->op == EXPR_SELECT && !isnan(constant)) {
        scores.mask = select_side(x->args[0], side, scores.mask, other);
        scores.hidden = select_side(x->args[0], side, scores.hidden, expr_like(scores.hidden, 1));
        scores.mixed |= constant == 0;
        return scores;
    }
    if (x->op == EXPR_MAX && !isnan(constant)) {
        scores.least = constant;
        return scores;
    }
    if (other->op == EXPR_CONST && (x->op == EXPR_MUL || (x->op == EXPR_DIV && !side)))
        *(scores.capped ? &scores.cap : &scores.scale) *=
            x->op == EXPR_MUL ? constant : 1 / constant;
    else if (x->op == EXPR_ADD || (x->op == EXPR_SUB && !side))
        scores.mixed = true;
    else
        return (Scores){0};
    scores.mask = expr_binary(x->op, scores.mask, other);
    return scores;
}

/* Nothing but a scale may come before it. */
static Scores carry_tanh(Scores scores) {
    if (!scores.product || scores.capped || scores.mixed || !expr_is(scores.hidden, 0) ||
        scores.least > -INFINITY)
        return (Scores){0};
    scores.capped = true;
    return scores;
}

static Scores analyse(Analysis *analysis, Expr x) {
    if (x->op == EXPR_LOAD)
        return analyse_load(analysis, x);
    if (x->op == EXPR_TANH)
        return carry_tanh(analyse(analysis, x->args[0]));
    int first = x->op == EXPR_SELECT;
    for (int side = first; x->op >= EXPR_ADD && x->op <= EXPR_SELECT && side < first + 2; side++) {
        Analysis branch = *analysis;
        Scores scores = analyse(&branch, x->args[side]);
        if (scores.product)
            return carry(x, side, scores);
    }
    return (Scores){0};
}

Scores find_scores(Builder *b, const Node *softmax, int zeroing, const Shape *grid) {
    Value *input = softmax->inputs[0];
    Shape shape = input->shape;
    if (shape.rank == 0 ||
        shape.dims[shape.rank - 1] != tuned_size(b->interner, softmax->tuned, KEY_N))
        return (Scores){0};
    shape.dims[shape.rank - 1] = grid->dims[COLUMN];
    if (shape_count(b->interner, &shape) != shape_product(b->interner, grid, 0, 4))
        return (Scores){0};
    Index index = reindex(b->interner, grid, shape_axes(grid).at, &shape);
    int readers = zeroing == HONE_ZERO_MASKED_ROWS ? 2 : 1;
    return analyse(&(Analysis){*grid, MOST_STEPS, readers}, expr_load(input, index.at));
}

/* Whether the condition says that all the scores in a row of the softmax are -inf. */
static bool finds_masked_rows(Expr condition, const Node *softmax, const Shape *shape) {
    if (condition->op != EXPR_EQ || !expr_is(condition->args[1], -INFINITY))
        return false;
    Expr score = reduced_along_rows(shape, condition->args[0], REDUCE_MAX);
    return score && is_elementwise(score, shape) &&
           value_storage(score->value) == value_storage(softmax->inputs[0]) &&
           shape->dims[shape->rank - 1] == tuned_size(score->interner, softmax->tuned, KEY_N);
}

const Node *find_softmax(Value *weights, int *zeroing) {
    const Node *map = producer_of(weights, NODE_MAP);
    *zeroing = 0;
    if (map) {
        const Shape *shape = &map->outputs[0]->shape;
        Expr body = map->body;
        if (body->op != EXPR_SELECT || !expr_is(body->args[1], 0) ||
            !is_elementwise(body->args[2], shape) || map->outputs[0]->readers != 1)
            return NULL;
        weights = body->args[2]->value;
        const Node *softmax = tuned_producer(weights, &OP_SOFTMAX);
        Expr condition = unfold(body->args[0]);
        if (condition == expr_unary(EXPR_IS_NAN, body->args[2]))
            *zeroing = HONE_ZERO_NAN_ROWS;
        else if (softmax && finds_masked_rows(condition, softmax, shape))
            *zeroing = HONE_ZERO_MASKED_ROWS;
        else
            return NULL;
    }
    int readers = *zeroing == HONE_ZERO_NAN_ROWS ? 2 : 1;
    return value_storage(weights)->readers <= readers ? tuned_producer(weights, &OP_SOFTMAX) : NULL;
}

/* Whether every value that the mask can take has that truth, where only 0 is false. */
static bool mask_is_always(Expr mask, bool truth, int steps) {
    if (mask->op == EXPR_CONST)
        return (expr_real(mask) != 0) == truth;
    if (mask->op == EXPR_SELECT)
        return steps > 0 && mask_is_always(mask->args[1], truth, steps - 1) &&
               (mask_is_always(mask->args[0], true, steps / 2) ||
                mask_is_always(mask->args[2], truth, steps - 1));
    if (mask->op != EXPR_LOAD || steps == 0)
        return false;
    if (!mask->value->data)
        return mask_is_always(unfold(mask), truth, steps - 1);
    for (int64_t i = value_count(mask->value)->low; i-- > 0;)
        if ((dtype_load(mask->dtype, mask->value->data, i) != 0) != truth)
            return false;
    return true;
}

bool is_always_zero(Expr x) {
    return mask_is_always(x, false, MOST_STEPS);
}
