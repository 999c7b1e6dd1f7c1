/* Quantised layers reach the integer kernels, and give what plain loops in f64 give. */
#include "compiler/passes/passes.h"
#include "compiler/readers/lowering/quantize.h"
#include "tests/support/interpreter.h"

#include <math.h>

enum { CASES = 150, FREE_SIZE = 3 };

typedef struct {
    Sketch *s;
    DType stored;
    DType real; /* f64 keeps a layer from the kernels */
} Layer;

static bool chance(const Layer *l) {
    return g_rand_boolean(l->s->random);
}

static Quantization per_tensor(const Layer *l, double scale) {
    int least = l->stored == DTYPE_U8 ? 0 : INT8_MIN;
    int zero = chance(l) ? 0 : least + g_rand_int_range(l->s->random, 60, 200);
    return (Quantization){build_scalar(l->s->b, DTYPE_F32, scale),
                          build_scalar(l->s->b, l->stored, zero)};
}

static Value *round_trip(const Layer *l, Value *x, Quantization q) {
    return build_cast(l->s->b, build_dequantize(l->s->b, build_quantize(l->s->b, x, q), q),
                      l->real);
}

/* Centred or not, signed or not, and as a whole or by filter. */
static Value *weights(const Layer *l, const char *sizes, const char *by_filter) {
    Builder *b = l->s->b;
    Layer own = {l->s, chance(l) ? DTYPE_U8 : DTYPE_I8, l->real};
    Quantization q = per_tensor(&own, 0.011);
    if (chance(l))
        q.scale = build_with(b, EXPR_MUL, build_unary(b, EXPR_EXP, sketch_weights(l->s, by_filter)),
                             0.01);
    if (chance(l))
        q.zero_point = build_scalar(b, own.stored, own.stored == DTYPE_U8 ? 128 : 0);
    else if (chance(l))
        q.zero_point = sketch_ramp(l->s, own.stored, by_filter);
    return round_trip(&own, sketch_weights(l->s, sizes), q);
}

static Value *product(const Layer *l, Value *x) {
    Builder *b = l->s->b;
    Value *bias = chance(l) ? sketch_weights(l->s, "12") : NULL;
    if (chance(l)) {
        Value *y = build_dense(b, build_move_axis(b, x, 1, -1), weights(l, "12,12", "12,1"));
        return build_move_axis(b, bias ? build_binary(b, EXPR_ADD, y, bias) : y, -1, 1);
    }
    static const struct {
        const char *sizes;
        int groups;
    } FILTERS[] = {{"12,12,3,3", 1}, {"12,6,3,3", 2}, {"12,1,3,3", 12}};
    int which = g_rand_int_range(l->s->random, 0, G_N_ELEMENTS(FILTERS));
    Window window = window_new();
    window.padding = PAD_SAME_UPPER;
    return build_conv(b, x, weights(l, FILTERS[which].sizes, "12,1,1,1"), bias, &window,
                      FILTERS[which].groups);
}

static Value *maybe_clamped(const Layer *l, Value *x) {
    return build_activation(l->s->b, g_rand_int_range(l->s->random, ACT_NONE, ACT_RELU6 + 1), x);
}

static void build_case(const Layer *l) {
    Builder *b = l->s->b;
    Value *input = build_move_axis(b, sketch_input(l->s, "n,h,5,12"), -1, 1);
    Quantization q = per_tensor(l, 0.0093);
    if (chance(l)) /* known only at run time */
        q.zero_point = build_cast(
            b, build_with(b, EXPR_MUL, build_reduce(b, REDUCE_MAX, input, 15, false), 50),
            l->stored);
    Value *x = round_trip(l, input, q), *y = maybe_clamped(l, product(l, x));
    if (chance(l))
        y = round_trip(l, y, per_tensor(l, 0.0217));
    if (chance(l))
        y = maybe_clamped(l, build_binary(b, EXPR_ADD, y, x));
    build_output(b, "y", build_cast(b, build_quantize(b, y, per_tensor(l, 0.0371)), DTYPE_F32));
    assert_no_error(b->error);
}

static void note_workload(Node *node, void *text) {
    g_autofree char *spelling = node->tuned ? workload_format(&node->tuned->workload) : NULL;
    if (spelling)
        g_string_append_printf(text, "%s\n", spelling);
}

/* A value that lies at a tie may round the other way in f32. */
static void assert_nearly_all_equal(const Value *actual, const Value *expected, int seed) {
    int64_t count = value_count(expected)->low, unequal = 0;
    for (int64_t i = 0; i < count; i++) {
        float difference =
            fabsf(((const float *)actual->data)[i] - ((const float *)expected->data)[i]);
        unequal += difference != 0;
        if (difference > 1 || unequal > 2)
            fail_msg("seed %d: element %d is %g steps out", seed, (int)i, difference);
    }
}

static void random_layers_match_plain_loops(G_GNUC_UNUSED void **state) {
    g_autoptr(GString) seen = g_string_new("");
    for (int seed = 0; seed < CASES; seed++) {
        g_auto(Sketch) s = sketch_new(seed);
        g_auto(Sketch) plain = sketch_new(seed);
        DType stored = seed % 2 ? DTYPE_U8 : DTYPE_I8;
        build_case(&(Layer){&s, stored, DTYPE_F32});
        build_case(&(Layer){&plain, stored, DTYPE_F64});
        assert_true(graph_optimise(s.graph, NULL, NULL));
        g_autoptr(GString) workloads = g_string_new("");
        region_walk(s.graph->main, note_workload, workloads);
        assert_contains(workloads->str, stored == DTYPE_U8 ? "dtype=u8" : "dtype=i8");
        g_string_append(seen, workloads->str);
        g_autoptr(GPtrArray) actual = sketch_run(&s, FREE_SIZE);
        g_autoptr(GPtrArray) expected = sketch_run(&plain, FREE_SIZE);
        assert_nearly_all_equal(actual->pdata[0], expected->pdata[0], seed);
    }
    static const char *const FORMS[] = {"residual=before", "residual=after", "out=f32", "out=i32",
                                        "bias=1 dtype=u8\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(FORMS); i++)
        assert_contains(seen->str, FORMS[i]);
}

static void a_pool_between_equal_scales_stays_in_integers(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Layer l = {&s, DTYPE_U8, DTYPE_F32};
    Quantization q = {build_scalar(s.b, DTYPE_F32, 0.01), build_scalar(s.b, DTYPE_U8, 99)};
    Window window = window_new();
    window.kernel[0] = window.kernel[1] = 2;
    Value *pooled =
        build_max_pool(s.b, round_trip(&l, sketch_input(&s, "1,6,9,9"), q), &window, NULL);
    Value *stored = build_quantize(s.b, build_activation(s.b, ACT_RELU, pooled), q);
    build_output(s.b, "y", stored);
    optimise_and_compare(&s);
    assert_int_equal(s.graph->main->nodes->len, 3);
    const Node *last = s.graph->main->nodes->pdata[2];
    assert_int_equal(last->body->op, EXPR_MAX);
    assert_true(expr_is(last->body->args[1], 99));
}

/* With run-time scales, signed weights about 0, and f32 between the layers. */
static Value *dynamic_layer(Sketch *s, Value *x) {
    Builder *b = s->b;
    Quantization q = {build_scalar(b, DTYPE_F32, 0.01), build_scalar(b, DTYPE_I8, 0)};
    Value *w = build_dequantize(b, build_quantize(b, sketch_weights(s, "16,16"), q), q);
    Value *y = build_dense(b, build_dynamically_quantized(b, x), w);
    return build_binary(b, EXPR_ADD, y, sketch_weights(s, "16"));
}

static void dynamic_layers_merge_and_take_real_epilogues(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Builder *b = s.b;
    Value *x = sketch_input(&s, "batch,seq,16");
    Value *q = dynamic_layer(&s, x), *k = dynamic_layer(&s, x), *v = dynamic_layer(&s, x);
    Value *scores = build_matmul(b, q, build_move_axis(b, k, 2, 1));
    build_output(b, "attended", build_matmul(b, build_softmax(b, scores, -1), v));
    build_output(b, "sum", build_binary(b, EXPR_ADD, dynamic_layer(&s, x), x));
    build_output(b, "activated", build_activation(b, ACT_GELU, dynamic_layer(&s, x)));
    optimise_and_compare(&s);
    g_autofree char *text = graph_format(s.graph);
    assert_contains(text, "n=48 k=16 bias=1 dtype=u8 out=f32");
    assert_contains(text, "bias=1 residual=real dtype=u8");
    assert_contains(text, "bias=1 act=gelu dtype=u8");
    assert_contains(text, ":f32[8,2] <- over=[batch * seq * 2]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_layers_match_plain_loops),
        cmocka_unit_test(a_pool_between_equal_scales_stays_in_integers),
        cmocka_unit_test(dynamic_layers_merge_and_take_real_epilogues),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
