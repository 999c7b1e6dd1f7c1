/* Models in f16 and bf16 fuse as those in f32 do, and round where the result depends on it. */
#include "compiler/passes/passes.h"
#include "tests/support/interpreter.h"

#include <math.h>

static const DType HALVES[] = {DTYPE_F16, DTYPE_BF16};

typedef struct {
    Sketch *s;
    DType rounded, dtype; /* of the data, and of the arithmetic */
} Model;

static Value *typed(const Model *m, Value *x) {
    return build_conversion(m->s->b, build_conversion(m->s->b, x, m->rounded), m->dtype);
}

static Value *weights(const Model *m, const char *sizes) {
    return typed(m, sketch_weights(m->s, sizes));
}

static Value *linear(const Model *m, Value *x) {
    Builder *b = m->s->b;
    return build_binary(b, EXPR_ADD, build_matmul(b, x, weights(m, "8,8")), weights(m, "8"));
}

static Value *heads(const Model *m, Value *x) {
    Shape shape = sketch_shape(m->s, "2,seq,2,4");
    return build_move_axis(m->s->b, build_reshape(m->s->b, linear(m, x), &shape), 2, 1);
}

/* Its softmax is spelled in f32, and its GELU with constants of the model's type. */
static Value *transformer(const Model *m) {
    Builder *b = m->s->b;
    Value *x = linear(m, typed(m, sketch_input(m->s, "2,seq,8")));
    Value *q = heads(m, x), *k = heads(m, x), *v = heads(m, x);
    Value *y = build_with(b, EXPR_MUL, build_matmul(b, q, build_move_axis(b, k, 3, 2)), 0.5);
    y = build_conversion(b, build_softmax(b, build_conversion(b, y, DTYPE_F32), -1), m->dtype);
    y = build_reshape(b, build_move_axis(b, build_matmul(b, y, v), 1, 2), &x->shape);
    y = build_binary(b, EXPR_ADD, linear(m, y), x);
    Value *scale = weights(m, "8");
    y = build_layer_norm(b, y, scale, weights(m, "8"), -1, 0.1);
    return build_activation(b, ACT_GELU, linear(m, y));
}

static Value *image_network(const Model *m) {
    Builder *b = m->s->b;
    Window window = window_new();
    Value *x = typed(m, sketch_input(m->s, "1,3,7,7"));
    x = build_conv(b, x, weights(m, "4,3,2,2"), NULL, &window, 1);
    x = build_binary(b, EXPR_MUL, x, weights(m, "4,1,1"));
    window.kernel[0] = window.kernel[1] = 2;
    x = build_max_pool(b, build_activation(b, ACT_RELU, x), &window, NULL);
    return build_avg_pool(b, x, &window, false);
}

static void note_node(Node *node, void *text) {
    g_autofree char *spelling = node->tuned ? workload_format(&node->tuned->workload) : NULL;
    if (node->kind != NODE_RESHAPE)
        g_string_append_printf(text, "%s\n", spelling ? spelling : node_kind_name(node->kind));
}

static void assert_is_like_twin(Value *(*build)(const Model *), DType half) {
    g_auto(Sketch) s = sketch_new(1);
    g_auto(Sketch) twin = sketch_new(1);
    build_output(s.b, "y", build_cast(s.b, build(&(Model){&s, half, half}), DTYPE_F32));
    build_output(twin.b, "y", build(&(Model){&twin, half, DTYPE_F32}));
    assert_true(graph_optimise(s.graph, NULL, NULL) && graph_optimise(twin.graph, NULL, NULL));
    g_autoptr(GString) nodes = g_string_new("");
    g_autoptr(GString) twin_nodes = g_string_new("");
    region_walk(s.graph->main, note_node, nodes);
    region_walk(twin.graph->main, note_node, twin_nodes);
    assert_string_equal(nodes->str, twin_nodes->str);
    g_autoptr(GPtrArray) actual = sketch_run(&s, 3);
    g_autoptr(GPtrArray) expected = sketch_run(&twin, 3);
    assert_same_outputs(actual, expected, 1e-4);
}

static void half_models_become_their_f32_twins(G_GNUC_UNUSED void **state) {
    for (size_t i = 0; i < G_N_ELEMENTS(HALVES); i++) {
        assert_is_like_twin(transformer, HALVES[i]);
        assert_is_like_twin(image_network, HALVES[i]);
    }
}

static void build_sensitive_outputs(Sketch *s, DType half) {
    Builder *b = s->b;
    Value *x = build_conversion(b, sketch_input(s, "300"), half);
    Value *large = build_with(b, EXPR_MUL, x, 3000);
    Value *wide = build_with(b, EXPR_MUL, build_conversion(b, x, DTYPE_F32), 1.2345);
    Value *huge = build_with(b, EXPR_MUL, sketch_input(s, "300"), -3e38);
    Value *nearly_one = build_with(b, EXPR_ADD, build_with(b, EXPR_MUL, x, 0x1p-13), 1);
    Value *outputs[] = {
        build_conversion(b, build_conversion(b, wide, half), DTYPE_F32),
        build_cast(b, build_conversion(b, huge, half), DTYPE_F32),
        build_conversion(b, large, DTYPE_I32),
        build_conversion(b, large, DTYPE_F64),
        build_cast(b, build_unary(b, EXPR_FLOOR, large), DTYPE_F32),
        build_with(b, EXPR_EQ, nearly_one, 1),
        build_unary(b, EXPR_IS_INF, build_with(b, EXPR_MUL, large, 64)),
        build_reduce(b, REDUCE_ARGMAX, nearly_one, 1, false),
        build_bit_cast(b, large, DTYPE_U16),
        large,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++) {
        g_autofree char *name = g_strdup_printf("y%zu", i);
        build_output(b, name, outputs[i]);
    }
}

/* Without the passes every node rounds. */
static void what_depends_on_rounding_still_rounds(G_GNUC_UNUSED void **state) {
    for (size_t i = 0; i < G_N_ELEMENTS(HALVES); i++) {
        g_auto(Sketch) s = sketch_new(0);
        g_auto(Sketch) as_read = sketch_new(0);
        build_sensitive_outputs(&s, HALVES[i]);
        build_sensitive_outputs(&as_read, HALVES[i]);
        assert_true(graph_optimise(s.graph, NULL, NULL));
        g_autoptr(GPtrArray) actual = sketch_run(&s, 1);
        g_autoptr(GPtrArray) expected = sketch_run(&as_read, 1);
        assert_same_outputs(actual, expected, 0);
    }
}

static void tables_keep_their_type(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *table = sketch_ramp(&s, DTYPE_F16, "100,8");
    Value *ids = build_cast(s.b, build_with(s.b, EXPR_MUL, sketch_input(&s, "5"), 9), DTYPE_I64);
    build_output(s.b, "y", build_with(s.b, EXPR_MUL, build_gather(s.b, table, ids, 0), 2));
    optimise_and_compare(&s);
    assert_non_null(table->data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(half_models_become_their_f32_twins),
        cmocka_unit_test(what_depends_on_rounding_still_rounds),
        cmocka_unit_test(tables_keep_their_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
