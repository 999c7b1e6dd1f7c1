/* Random small graphs give the same answers with the passes as without, also where an input is
 * not finite. $HONE_SEEDS runs more. */
#include "tests/support/interpreter.h"

#include <math.h>

enum { STEPS = 14, MOST_ELEMENTS = 600, SEEDS = 500 };

typedef struct {
    Sketch *s;
    Builder *b;
    GPtrArray *values;
} Maker;

static int below(Maker *m, int limit) {
    return g_rand_int_range(m->s->random, 0, limit);
}

static int any_axis(Maker *m, const Value *x) {
    return below(m, x->shape.rank);
}

static int size_of(const Value *x, int axis) {
    return x->shape.dims[axis]->op == EXPR_CONST ? (int)x->shape.dims[axis]->low : 0;
}

G_GNUC_PRINTF(2, 3) static Value *weights(Maker *m, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sizes = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return sketch_weights(m->s, sizes);
}

/* An earlier value of the same shape, which may be x. */
static Value *partner(Maker *m, Value *x) {
    for (int tries = 0; tries < 8; tries++) {
        Value *other = m->values->pdata[below(m, (int)m->values->len)];
        if (other != x && shape_equal(&other->shape, &x->shape))
            return other;
    }
    return x;
}

static Value *activate(Maker *m, Value *x) {
    return build_activation(m->b, 1 + below(m, ACT_LIMIT - 1), x);
}

static Value *combine(Maker *m, Value *x) {
    static const ExprOp OPS[] = {EXPR_ADD, EXPR_ADD, EXPR_ADD, EXPR_SUB, EXPR_MUL, EXPR_MAX};
    ExprOp op = OPS[below(m, G_N_ELEMENTS(OPS))];
    return build_binary(m->b, op, x, partner(m, x));
}

static Value *adjust(Maker *m, Value *x) {
    static const ExprOp OPS[] = {EXPR_ADD, EXPR_SUB, EXPR_MUL};
    int axis = below(m, 2) ? any_axis(m, x) : MIN(1, x->shape.rank - 1);
    Value *amounts = weights(m, "%d", MAX(size_of(x, axis), 1));
    for (int later = axis + 1; later < x->shape.rank; later++)
        amounts = build_unsqueeze(m->b, amounts, -1);
    ExprOp op = OPS[below(m, 3)];
    return below(m, 4) ? build_binary(m->b, op, x, amounts) : build_binary(m->b, op, amounts, x);
}

static Value *transpose(Maker *m, Value *x) {
    int from = any_axis(m, x);
    return build_move_axis(m->b, x, from, any_axis(m, x));
}

static Value *reshape(Maker *m, Value *x) {
    int at = any_axis(m, x);
    bool split = x->shape.rank < 5 && (at == 0 || below(m, 2));
    Dim part = build_dim(m->b, size_of(x, at) && size_of(x, at) % 2 == 0 ? 2 : 1);
    Shape shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        Dim size = x->shape.dims[axis];
        if (axis == at && split) {
            shape.dims[shape.rank++] = part;
            size = expr_floor_div(size, part);
        } else if (axis == at && at > 0) {
            size = expr_mul(size, shape.dims[--shape.rank]);
        }
        shape.dims[shape.rank++] = size;
    }
    return build_reshape(m->b, x, &shape);
}

static Value *slice(Maker *m, Value *x) {
    static const int64_t RANGES[][3] = {{0, 1, 1}, {0, 99, 2}, {-1, -99, -1}, {-2, 99, 1}};
    const int64_t *range = RANGES[below(m, 4)];
    return build_slice(m->b, x, any_axis(m, x), build_dim(m->b, range[0]),
                       build_dim(m->b, range[1]), build_dim(m->b, range[2]));
}

static Value *concat(Maker *m, Value *x) {
    Value *parts[] = {x, partner(m, x)};
    return build_concat(m->b, parts, 2, any_axis(m, x));
}

static Value *pad(Maker *m, Value *x) {
    Dim before[MAX_RANK], after[MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++) {
        before[axis] = build_dim(m->b, below(m, axis < 2 ? 9 : 2) == 1);
        after[axis] = build_dim(m->b, below(m, axis < 2 ? 9 : 2) == 1);
    }
    return build_pad(m->b, x, before, after, build_dim(m->b, below(m, 4) == 0));
}

static Value *reduce(Maker *m, Value *x) {
    unsigned axes = 1U << any_axis(m, x);
    axes |= 1U << any_axis(m, x);
    Value *total = below(m, 2) ? build_mean(m->b, x, axes, true)
                               : build_reduce(m->b, REDUCE_MAX, x, axes, true);
    return below(m, 3) ? build_binary(m->b, EXPR_SUB, x, total) : total;
}

static Value *dense(Maker *m, Value *x) {
    int k = size_of(x, x->shape.rank - 1);
    return k ? build_matmul(m->b, x, weights(m, "%d,%d", k, below(m, 2) ? k : 4)) : x;
}

static Window same_window(Maker *m) {
    Window window = window_new();
    for (int axis = 0; axis < MAX_SPATIAL; axis++) {
        window.kernel[axis] = 3;
        window.before[axis] = window.after[axis] = 1;
        window.stride[axis] = 1 + (below(m, 5) == 0);
    }
    return window;
}

static Value *conv(Maker *m, Value *x) {
    if (x->shape.rank < 3 || x->shape.rank > 4 || !size_of(x, 1))
        return x;
    Window window = same_window(m);
    int channels = size_of(x, 1), groups = below(m, 3) ? 1 : channels;
    Value *w = weights(m, "%d,%d,3%s", channels, channels / groups, x->shape.rank == 4 ? ",3" : "");
    Value *bias = below(m, 2) ? weights(m, "%d", channels) : NULL;
    return build_conv(m->b, x, build_with(m->b, EXPR_MUL, w, 0.4), bias, &window, groups);
}

static Value *pool(Maker *m, Value *x) {
    Window window = same_window(m);
    if (x->shape.rank < 3)
        return x;
    return below(m, 2) ? build_max_pool(m->b, x, &window, NULL)
                       : build_avg_pool(m->b, x, &window, below(m, 2));
}

static Value *normalise(Maker *m, Value *x) {
    return below(m, 2) ? build_softmax(m->b, x, any_axis(m, x))
                       : build_layer_norm(m->b, x, NULL, NULL, any_axis(m, x), 0.1);
}

static Value *attend(Maker *m, Value *x) {
    if (x->shape.rank < 2)
        return x;
    Value *keys = build_move_axis(m->b, partner(m, x), -1, -2);
    Value *scores = build_with(m->b, EXPR_MUL, build_matmul(m->b, x, keys), 0.25);
    scores = below(m, 2) ? adjust(m, scores) : scores;
    if (below(m, 2) && size_of(scores, scores->shape.rank - 1)) {
        Value *signs = weights(m, "%d", size_of(scores, scores->shape.rank - 1));
        scores = build_where(m->b, build_with(m->b, EXPR_LT, signs, 0), scores,
                             build_scalar(m->b, DTYPE_F32, -1e30));
    }
    return build_matmul(m->b, build_softmax(m->b, scores, -1), partner(m, x));
}

static void loop_body(Builder *b, G_GNUC_UNUSED Dim counter, Value *const *carried, Value **results,
                      void *captured) {
    results[1] = build_activation(b, ACT_TANH, build_binary(b, EXPR_ADD, carried[0], captured));
}

static Value *repeat(Maker *m, Value *x) {
    LoopSpec loop = {.initial = &x, .carried = 1, .body = loop_body, .context = partner(m, x)};
    loop.trips = build_dim(m->b, below(m, 3));
    Value *result = NULL;
    build_loop(m->b, &loop, &result);
    return result;
}

static void build_random_graph(Sketch *s) {
    static Value *(*const MAKERS[])(Maker *, Value *) = {
        activate, activate, combine, combine, adjust, adjust, transpose, transpose,
        reshape,  reshape,  slice,   concat,  pad,    reduce, dense,     dense,
        conv,     conv,     conv,    pool,    attend, repeat, normalise};
    static const char *const INPUTS[] = {"1,4,3,4", "2,2,4,3", "n,4,2,2", "1,2,h,4",
                                         "2,4,6",   "n,m,4",   "1,4,1,1"};
    g_autoptr(GPtrArray) values = g_ptr_array_new();
    Maker m = {s, s->b, values};
    Value *x = sketch_input(s, INPUTS[below(&m, G_N_ELEMENTS(INPUTS))]);
    const int64_t fives[] = {5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5};
    g_ptr_array_add(values, x);
    for (int step = 0; step < STEPS; step++) {
        Value *from = below(&m, 8) ? x : values->pdata[below(&m, (int)values->len)];
        Value *next = MAKERS[below(&m, G_N_ELEMENTS(MAKERS))](&m, from);
        assert_no_error(s->b->error);
        if (dim_evaluate(value_count(next), fives) > MOST_ELEMENTS)
            continue;
        if (from != x)
            build_output(s->b, "branch", x);
        g_ptr_array_add(values, x = next);
    }
    build_output(s->b, "y", x);
}

static void passes_keep_the_answers(G_GNUC_UNUSED void **state) {
    static const float OUTLIERS[] = {NAN, INFINITY, -INFINITY};
    const char *wanted = g_getenv("HONE_SEEDS");
    guint64 seeds = wanted ? g_ascii_strtoull(wanted, NULL, 10) : SEEDS;
    for (guint32 seed = 0; seed < seeds; seed++) {
        if (wanted)
            print_message("seed %u\n", seed);
        g_auto(Sketch) s = sketch_new(seed / 2);
        s.outlier = seed % 2 ? OUTLIERS[seed / 2 % G_N_ELEMENTS(OUTLIERS)] : 0;
        build_random_graph(&s);
        optimise_and_compare(&s);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(passes_keep_the_answers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
