#include "compiler/readers/lowering/coupling.h"

#include "compiler/readers/lowering/shapes.h"

enum { MOST_SWEEPS = 100 };
static const double TOLERANCE = 0.005; /* over the number of classes */

int64_t pair_count(int64_t classes) {
    return classes * (classes - 1) / 2;
}

int64_t pair_number(int64_t classes, int64_t one, int64_t other) {
    int64_t first = MIN(one, other);
    return pair_count(classes) - pair_count(classes - first) + MAX(one, other) - first - 1;
}

/* chances[rows,pairs] -> [rows,classes,classes]: each class against each, and 0 against itself. */
static Value *against_each(Builder *b, Value *chances, int64_t classes) {
    if (b->error)
        return b->nothing;
    int64_t *numbers = g_new(int64_t, classes * classes);
    for (int64_t i = 0; i < classes; i++)
        for (int64_t j = 0; j < classes; j++)
            numbers[i * classes + j] = i == j ? 0 : pair_number(classes, i, j);
    g_autoptr(GBytes) bytes = g_bytes_new_take(numbers, classes * classes * sizeof *numbers);
    Value *table = build_constant(b, DTYPE_I64, 2, (int64_t[]){classes, classes}, bytes);
    Shape shape = *SHAPE(size_along(b, chances, 0), build_dim(b, classes), build_dim(b, classes));
    Index i = shape_axes(&shape);
    Expr x = expr_load(chances, (Expr[]){i.at[0], expr_load(table, &i.at[1])});
    Expr either = expr_select(expr_lt(i.at[1], i.at[2]), x, expr_sub(expr_like(x, 1), x));
    return build_map(b, &shape, expr_select(expr_eq(i.at[1], i.at[2]), expr_like(x, 0), either));
}

Value *build_wins(Builder *b, Value *scores, int64_t classes) {
    Expr x = value_load(scores);
    Value *won = build_map(b, &scores->shape, expr_cast(expr_lt(expr_like(x, 0), x), DTYPE_F32));
    return build_reduce(b, REDUCE_SUM, against_each(b, won, classes), 1 << 2, false);
}

/* The probabilities p minimise p'Qp. */
typedef struct {
    Value *q;          /* [rows,classes,classes] */
    Value *unfinished; /* bool[rows,1], during a sweep */
    int64_t classes;
} Coupling;

static Value *quadratic_form(Builder *b, Value *r) {
    Value *lost = build_reduce(b, REDUCE_SUM, build_binary(b, EXPR_MUL, r, r), 1 << 1, false);
    if (b->error)
        return b->nothing;
    Index i = shape_axes(&r->shape);
    Expr both = expr_mul(value_load(r), expr_load(r, (Expr[]){i.at[0], i.at[2], i.at[1]}));
    return build_map(
        b, &r->shape,
        expr_select(expr_eq(i.at[1], i.at[2]), expr_load(lost, i.at), expr_unary(EXPR_NEG, both)));
}

/* Qp - p'Qp, which is 0 at the minimum. */
static Value *gradient(Builder *b, Value *p, Value *qp) {
    Value *total = build_reduce(b, REDUCE_SUM, build_binary(b, EXPR_MUL, p, qp), 1 << 1, true);
    return build_binary(b, EXPR_SUB, qp, total);
}

/* Moves one class's probability to its best value, and scales p and Qp so that p sums to 1. */
static void adjust_class(Builder *b, Dim moved, Value *const *carried, Value **results,
                         void *context) {
    const Coupling *coupling = context;
    Value *p = carried[0], *qp = carried[1], *slopes = gradient(b, p, qp);
    Value *unfinished = coupling->unfinished;
    results[1] = results[2] = b->nothing;
    if (b->error)
        return;
    Index i = shape_axes(&p->shape);
    Expr best = expr_div(expr_unary(EXPR_NEG, expr_load(slopes, (Expr[]){i.at[0], moved})),
                         expr_load(coupling->q, (Expr[]){i.at[0], moved, moved}));
    Expr moves = build_load_as(b, unfinished, &p->shape), none = expr_like(best, 0);
    Expr step = expr_select(moves, best, none), sum = expr_with(EXPR_ADD, step, 1);
    Expr own = expr_select(expr_eq(i.at[1], moved), step, none);
    Expr row = expr_load(coupling->q, (Expr[]){i.at[0], moved, i.at[1]});
    results[1] = build_map(b, &p->shape, expr_div(expr_add(value_load(p), own), sum));
    results[2] =
        build_map(b, &p->shape, expr_div(expr_add(value_load(qp), expr_mul(step, row)), sum));
}

static void sweep(Builder *b, G_GNUC_UNUSED Dim counter, Value *const *carried, Value **results,
                  void *context) {
    Coupling *coupling = context;
    Value *p = carried[0];
    Value *terms = build_binary(b, EXPR_MUL, coupling->q, build_unsqueeze(b, p, 1));
    Value *qp = build_reduce(b, REDUCE_SUM, terms, 1 << 2, false);
    Value *worst =
        build_reduce(b, REDUCE_MAX, build_unary(b, EXPR_ABS, gradient(b, p, qp)), 1 << 1, true);
    Expr error = value_load(worst);
    coupling->unfinished = build_map(
        b, &worst->shape, expr_le(expr_like(error, TOLERANCE / (double)coupling->classes), error));
    results[0] = build_reduce(b, REDUCE_MAX, build_ravel(b, coupling->unfinished), 1, false);
    Value *after[2];
    build_loop(b,
               &(LoopSpec){.trips = build_dim(b, coupling->classes),
                           .condition = results[0],
                           .initial = (Value *[]){p, qp},
                           .carried = 2,
                           .body = adjust_class,
                           .context = coupling},
               after);
    results[1] = after[0];
}

Value *build_coupled(Builder *b, Value *chances, int64_t classes) {
    Coupling coupling = {.q = quadratic_form(b, against_each(b, chances, classes)),
                         .classes = classes};
    Value *even = build_filled(b, SHAPE(size_along(b, chances, 0), build_dim(b, classes)),
                               chances->dtype, 1 / (double)classes);
    Value *p;
    build_loop(b,
               &(LoopSpec){.trips = build_dim(b, MOST_SWEEPS),
                           .initial = &even,
                           .carried = 1,
                           .body = sweep,
                           .context = &coupling},
               &p);
    return p;
}
