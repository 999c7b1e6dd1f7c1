/* What real networks become. Every case also compares the answers before and after. */
#include "compiler/passes/passes.h"
#include "compiler/readers/lowering/heads.h"
#include "compiler/readers/lowering/normalize.h"
#include "schedules/operators/operator.h"
#include "tests/support/interpreter.h"

#include <math.h>

static void append_node(Node *node, void *context) {
    GString *text = context;
    if (node->kind == NODE_RESHAPE || node->kind == NODE_CHECK)
        return;
    g_string_append_printf(text, "%s%s", text->len ? " " : "",
                           node->tuned ? node->tuned->workload.op->name
                                       : node_kind_name(node->kind));
}

/* `kinds` lists the nodes that compute, and `detail` is somewhere in the graph's text. */
static void assert_becomes(Sketch *s, Value *y, const char *kinds, const char *detail) {
    build_output(s->b, "y", y);
    optimise_and_compare(s);
    g_autoptr(GString) actual = g_string_new("");
    region_walk(s->graph->main, append_node, actual);
    assert_string_equal(actual->str, kinds);
    g_autofree char *text = graph_format(s->graph);
    assert_contains(text, detail);
}

static Value *conv(Sketch *s, Value *x, const char *weights, int pad) {
    Window window = window_new();
    window.before[0] = window.before[1] = window.after[0] = window.after[1] = pad;
    return build_conv(s->b, x, sketch_weights(s, weights), NULL, &window, 1);
}

static Value *add(Sketch *s, Value *x, Value *y) {
    return build_binary(s->b, EXPR_ADD, x, y);
}

static Value *mul(Sketch *s, Value *x, Value *y) {
    return build_binary(s->b, EXPR_MUL, x, y);
}

static Value *reshape(Sketch *s, Value *x, const char *sizes) {
    Shape shape = sketch_shape(s, sizes);
    return build_reshape(s->b, x, &shape);
}

static Value *linear(Sketch *s, Value *x) {
    return add(s, build_matmul(s->b, x, sketch_weights(s, "8,8")), sketch_weights(s, "8"));
}

static Value *batch_norm(Sketch *s, Value *x) {
    Value *deviation = build_unary(s->b, EXPR_EXP, sketch_weights(s, "4,1,1"));
    x = build_binary(s->b, EXPR_SUB, x, sketch_weights(s, "4,1,1"));
    return add(s, build_binary(s->b, EXPR_DIV, x, deviation), sketch_weights(s, "4,1,1"));
}

static void a_residual_block_is_its_convolutions(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *x = conv(&s, sketch_input(&s, "n,3,h,5"), "4,3,3,3", 1);
    x = build_activation(s.b, ACT_RELU6, batch_norm(&s, x));
    x = build_activation(s.b, ACT_RELU, add(&s, batch_norm(&s, conv(&s, x, "4,4,3,3", 1)), x));
    assert_becomes(&s, build_mean(s.b, x, 12, false), "map conv2d conv2d reduce",
                   "bias=1 residual=before act=relu)");
}

static void gates_concatenations_and_shuffles_keep_channels_last(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *x = conv(&s, sketch_input(&s, "2,3,3,5"), "4,3,1,1", 0);
    Value *gate = conv(&s, build_mean(s.b, x, 12, true), "4,4,1,1", 0);
    Value *parts[] = {x, mul(&s, x, build_activation(s.b, ACT_HARDSIGMOID, gate))};
    x = build_move_axis(s.b, reshape(&s, build_concat(s.b, parts, 2, 1), "2,2,4,3,5"), 1, 2);
    x = conv(&s, reshape(&s, x, "2,8,3,5"), "4,8,1,1", 0);
    assert_becomes(&s, build_mean(s.b, x, 12, false), "map conv2d reduce conv2d map conv2d reduce",
                   "act=hardsigmoid");
}

static void a_gate_scales_the_weights_of_a_large_image(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *x = conv(&s, sketch_input(&s, "1,3,6,6"), "4,3,1,1", 0);
    x = conv(&s, mul(&s, build_mean(s.b, x, 12, true), x), "2,4,1,1", 0);
    assert_becomes(&s, x, "map conv2d reduce map conv2d map", ":f32[2,4] <-");
}

static Value *image_norm(Sketch *s, Value *x, int groups) {
    Value *y = build_normalized_groups(s->b, x, build_dim(s->b, groups), 0.1);
    return build_activation(s->b, ACT_RELU, build_reshape(s->b, y, &x->shape));
}

static void image_norms_follow_the_rule_or_the_plan(G_GNUC_UNUSED void **state) {
    static const struct {
        int channels, groups;
        const char *kinds;
    } CASES[] = {
        {8, 8, "map conv2d moments map map conv2d map"},
        {8, 2, "map conv2d moments reduce reduce map map map conv2d map"},
        {4, 4, "map conv2d moments map map conv2d map"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_auto(Sketch) s = sketch_new(0);
        bool wide = CASES[i].channels == 8;
        Value *x = conv(&s, sketch_input(&s, "n,3,h,5"), wide ? "8,3,3,3" : "4,3,3,3", 1);
        x = conv(&s, image_norm(&s, x, CASES[i].groups), wide ? "2,8,1,1" : "2,4,1,1", 0);
        assert_becomes(&s, x, CASES[i].kinds, "");
    }
}

static void a_norm_of_channels_first_stays_a_layer_norm(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    assert_becomes(&s, image_norm(&s, sketch_input(&s, "2,8,3,5"), 2), "layer_norm map", "");
}

static void constant_scatters_fold(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Shape domain = sketch_shape(&s, "5");
    Expr point = expr_axis(0, domain.dims[0]), place = expr_with(EXPR_FLOOR_DIV, point, 2);
    Value *x = sketch_ramp(&s, DTYPE_I32, "2");
    build_output(s.b, "y", build_scatter(s.b, x, &domain, &place, 0, point, REDUCE_SUM));
    assert_true(graph_optimise(s.graph, NULL, NULL));
    assert_computes(&s, s.graph->main->results->pdata[0], "[2]", "1 6");
}

static void padding_joins_the_convolution(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Dim none = build_dim(s.b, 0), before[] = {none, none, none, build_dim(s.b, 2)};
    Dim after[] = {none, none, build_dim(s.b, 1), none};
    Value *x = conv(&s, sketch_input(&s, "1,3,h,4"), "4,3,1,1", 0);
    x = conv(&s, build_pad(s.b, x, before, after, none), "4,4,2,2", 0);
    assert_becomes(&s, x, "map conv2d conv2d map", "w=4 c=4 f=4 kernel=2x2 pad=");
}

static void every_activation_becomes_an_epilogue(G_GNUC_UNUSED void **state) {
    for (Activation act = ACT_RELU; act < ACT_LIMIT; act++) {
        g_auto(Sketch) s = sketch_new(0);
        Value *x = sketch_input(&s, "2,m,8");
        assert_becomes(&s, add(&s, build_activation(s.b, act, linear(&s, x)), x), "dense", "after");
        Node *dense = value_storage(s.graph->main->results->pdata[0])->node;
        assert_int_equal(dense->tuned->workload.size[KEY_ACT], act);
    }
}

static void activations_are_found_in_other_spellings(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Builder *b = s.b;
    Value *x = linear(&s, sketch_input(&s, "3,8"));
    Value *erf = build_unary(b, EXPR_ERF, build_with(b, EXPR_DIV, x, M_SQRT2));
    x = linear(&s, build_with(b, EXPR_MUL, mul(&s, x, build_with(b, EXPR_ADD, erf, 1)), 0.5));
    Value *gate = build_activation(b, ACT_RELU6, build_with(b, EXPR_ADD, x, 3));
    assert_becomes(&s, build_with(b, EXPR_DIV, mul(&s, x, gate), 6), "dense dense",
                   "act=hardswish");
}

static void near_misses_are_not_activations(G_GNUC_UNUSED void **state) {
    for (int miss = 0; miss < 3; miss++) {
        g_auto(Sketch) s = sketch_new(0);
        Builder *b = s.b;
        Value *x = linear(&s, sketch_input(&s, "3,8"));
        Value *steeper = build_activation(b, ACT_SIGMOID, build_with(b, EXPR_MUL, x, 1.001));
        Value *misses[] = {build_with(b, EXPR_MAX, x, 1e-12), mul(&s, x, steeper),
                           add(&s, x, build_activation(b, ACT_RELU, x))};
        assert_becomes(&s, misses[miss], "dense map", "bias=1)");
    }
}

static void spelled_out_norms_are_recognised(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Builder *b = s.b;
    Value *x = sketch_input(&s, "n,3,8");
    x = build_binary(b, EXPR_SUB, x, build_mean(b, x, 4, true));
    Value *variance = build_mean(b, build_with(b, EXPR_POW, x, 2), 4, true);
    x = build_binary(b, EXPR_DIV, x,
                     build_unary(b, EXPR_SQRT, build_with(b, EXPR_ADD, variance, 0.1)));
    x = add(&s, mul(&s, x, sketch_weights(&s, "8")), sketch_weights(&s, "8"));
    x = build_binary(b, EXPR_SUB, x, build_reduce(b, REDUCE_MAX, x, 4, true));
    x = build_unary(b, EXPR_EXP, x);
    x = build_binary(b, EXPR_DIV, x, build_reduce(b, REDUCE_SUM, x, 4, true));
    assert_becomes(&s, x, "layer_norm softmax", "n=8");
}

/* A `factor` of 0 takes the mean in one step. */
static Value *scaled_sum(Sketch *s, Value *x, unsigned axes, double factor) {
    return factor
               ? build_with(s->b, EXPR_MUL, build_reduce(s->b, REDUCE_SUM, x, axes, false), factor)
               : build_mean(s->b, x, axes, false);
}

static void only_true_variances_are_centred(G_GNUC_UNUSED void **state) {
    static const struct {
        unsigned axes[2];
        double factors[2];
        bool same_values, centred;
    } CASES[] = {
        {{2, 2}, {0, 0}, true, true},         {{4, 4}, {1. / 3, 1. / 3}, true, true},
        {{6, 6}, {0, 1. / 9}, true, true},    {{2, 4}, {0, 0}, true, false},
        {{2, 2}, {0.5, 1. / 3}, true, false}, {{2, 2}, {0, 1}, true, false},
        {{2, 2}, {0, 0}, false, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_auto(Sketch) s = sketch_new(0);
        Value *x = sketch_input(&s, "n,3,3");
        Value *y = CASES[i].same_values ? x : sketch_input(&s, "n,3,3");
        Value *squares = scaled_sum(&s, mul(&s, x, x), CASES[i].axes[0], CASES[i].factors[0]);
        Value *mean = scaled_sum(&s, y, CASES[i].axes[1], CASES[i].factors[1]);
        build_output(s.b, "y", build_binary(s.b, EXPR_SUB, squares, mul(&s, mean, mean)));
        optimise_and_compare(&s);
        const Node *last = value_storage(s.graph->main->results->pdata[0])->node;
        Expr square = last->kind == NODE_REDUCE ? last->body : NULL;
        assert_int_equal(square && square->op == EXPR_MUL && square->args[0]->op == EXPR_SUB,
                         CASES[i].centred);
    }
}

static Value *heads(Sketch *s, Value *x) {
    return build_move_axis(s->b, reshape(s, linear(s, x), "batch,seq,2,4"), 1, 2);
}

static Value *scores_of(Sketch *s, Value *queries, Value *keys) {
    Value *product = build_matmul(s->b, queries, build_move_axis(s->b, keys, 2, 3));
    return build_with(s->b, EXPR_DIV, product, 2);
}

static Value *merge_heads(Sketch *s, Value *weights, Value *values) {
    Value *y = build_move_axis(s->b, build_matmul(s->b, weights, values), 1, 2);
    return linear(s, reshape(s, y, "batch,seq,8"));
}

static void self_attention_needs_no_copies(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *x = sketch_input(&s, "batch,seq,8"), *mask = sketch_input(&s, "batch,1,1,seq");
    Value *queries = build_with(s.b, EXPR_MUL, heads(&s, x), 0.7);
    Value *weights = build_softmax(s.b, add(&s, scores_of(&s, queries, heads(&s, x)), mask), -1);
    assert_becomes(&s, merge_heads(&s, weights, heads(&s, x)), "dense attention dense", "n=24 k=8");
}

static void cached_attention_keeps_masked_rows_at_zero(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Builder *b = s.b;
    Value *x = sketch_input(&s, "batch,seq,8"), *past = sketch_input(&s, "batch,2,past,4");
    Value *hidden = build_with(b, EXPR_LT, sketch_input(&s, "batch,1,seq,total"), 0);
    hidden = build_concat(b, (Value *[]){hidden, hidden}, 2, 3);
    Value *keys = build_concat(b, (Value *[]){past, heads(&s, x)}, 2, 2);
    Value *scores = build_where(b, hidden, build_scalar(b, DTYPE_F32, -INFINITY),
                                scores_of(&s, heads(&s, x), keys));
    Value *weights = build_softmax(b, scores, -1);
    weights = build_where(b, build_unary(b, EXPR_IS_NAN, weights), build_scalar(b, DTYPE_F32, 0),
                          weights);
    assert_becomes(&s, merge_heads(&s, weights, keys), "map dense map dense map attention dense",
                   "mask=1");
}

static void rms_norm_is_recognised_in_each_spelling(G_GNUC_UNUSED void **state) {
    for (int spelling = 0; spelling < 3; spelling++) {
        g_auto(Sketch) s = sketch_new(0);
        Builder *b = s.b;
        Value *x = sketch_input(&s, "n,3,8");
        Value *power =
            build_with(b, EXPR_ADD, build_mean(b, build_with(b, EXPR_POW, x, 2), 4, true), 0.1);
        Value *root = build_unary(b, EXPR_SQRT, power);
        Value *forms[] = {
            build_binary(b, EXPR_DIV, x, root),
            mul(&s, x, build_binary(b, EXPR_DIV, build_scalar(b, DTYPE_F32, 1), root)),
            mul(&s, build_with(b, EXPR_POW, power, -0.5), x)};
        assert_becomes(&s, mul(&s, sketch_weights(&s, "8"), forms[spelling]), "layer_norm",
                       "rms=1");
    }
}

static void capped_attention_shares_the_heads_of_a_cache(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Builder *b = s.b;
    Value *parts[] = {sketch_input(&s, "batch,2,past,4"), sketch_input(&s, "batch,2,seq,4")};
    Value *cache = build_concat(b, parts, 2, 2),
          *keys = build_share_heads(b, cache, 1, build_dim(b, 6));
    build_output(b, "cache", cache);
    Value *scores = build_capped(b, scores_of(&s, sketch_input(&s, "batch,6,seq,4"), keys), 0.5);
    Value *y = build_move_axis(b, build_matmul(b, build_softmax(b, scores, -1), keys), 1, 2);
    assert_becomes(&s, y, "append attention", "share=3");
}

static void a_repeated_table_is_read_along_its_rows(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *table = build_move_axis(s.b, sketch_input(&s, "8,1,seq"), 0, 2);
    Value *x = sketch_input(&s, "3,seq,8");
    assert_becomes(&s, mul(&s, x, table), "map map", "f32[1,seq,8]");
}

/* x again, in a shape that has been through another type, and some arithmetic there. */
static Value *reshaped_through(Sketch *s, Value *x, DType dtype) {
    Builder *b = s->b;
    Value *sizes = build_cast(b, build_from_dims(b, x->shape.dims, x->shape.rank), dtype);
    sizes = build_with(b, EXPR_DIV, build_with(b, EXPR_MUL, sizes, 2), 2);
    Shape shape = build_to_shape(b, build_cast(b, sizes, DTYPE_I64));
    return build_reshape(b, x, &shape);
}

static void sizes_may_pass_through_other_types(G_GNUC_UNUSED void **state) {
    static const DType TYPES[] = {DTYPE_I32, DTYPE_U32, DTYPE_I16, DTYPE_F32};
    for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++) {
        g_auto(Sketch) s = sketch_new(0);
        Value *x = sketch_input(&s, "batch,2,seq,4"), *y = reshaped_through(&s, x, TYPES[i]);
        assert_true(i >= 2 || shape_equal(&x->shape, &y->shape));
        y = build_matmul(s.b, build_softmax(s.b, scores_of(&s, y, y), -1), y);
        build_output(s.b, "y", y);
        optimise_and_compare(&s);
    }
}

static void a_size_that_would_wrap_fails_the_run(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *x = sketch_input(&s, "n");
    Value *size = build_cast(s.b, build_from_dims(s.b, x->shape.dims, 1), DTYPE_I32);
    size = build_cast(s.b, build_with(s.b, EXPR_MUL, size, 0x1p29), DTYPE_I64);
    assert_computes(&s, size, "[1]", "1.611e+09");
    assert_null(sketch_run(&s, 4));
}

static void attention_whose_weights_are_an_output_stays_apart(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *x = sketch_input(&s, "batch,2,seq,4");
    Value *weights = build_softmax(s.b, scores_of(&s, x, x), -1);
    build_output(s.b, "weights", weights);
    assert_becomes(&s, build_matmul(s.b, weights, x), "map batch_matmul map softmax batch_matmul",
                   "");
}

static void rows_that_nothing_uses_are_not_computed(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *x = linear(&s, sketch_input(&s, "2,5,8"));
    x = add(&s, x, linear(&s, build_layer_norm(s.b, x, NULL, NULL, -1, 0.1)));
    assert_becomes(&s, build_gather(s.b, x, build_scalar(s.b, DTYPE_I64, 1), 1),
                   "map dense layer_norm dense", "(dense m=2 n=8 k=8 bias=1)");
}

static void constants_fold_unless_they_grow_or_fail(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *table = sketch_weights(&s, "70,90");
    Value *sums = build_reduce(s.b, REDUCE_SUM, build_move_axis(s.b, table, 0, 1), 2, true);
    Shape wide = sketch_shape(&s, "90,200");
    assert_becomes(&s, build_expand(s.b, sums, &wide), "map", "[i0, 0]");

    g_auto(Sketch) bad = sketch_new(0);
    Value *past_the_end = sketch_ramp(&bad, DTYPE_I64, "100");
    build_output(bad.b, "y", build_gather(bad.b, sketch_weights(&bad, "99"), past_the_end, 0));
    assert_true(graph_optimise(bad.graph, NULL, NULL));
    assert_null(sketch_run(&bad, 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_residual_block_is_its_convolutions),
        cmocka_unit_test(gates_concatenations_and_shuffles_keep_channels_last),
        cmocka_unit_test(a_gate_scales_the_weights_of_a_large_image),
        cmocka_unit_test(image_norms_follow_the_rule_or_the_plan),
        cmocka_unit_test(a_norm_of_channels_first_stays_a_layer_norm),
        cmocka_unit_test(constant_scatters_fold),
        cmocka_unit_test(padding_joins_the_convolution),
        cmocka_unit_test(every_activation_becomes_an_epilogue),
        cmocka_unit_test(activations_are_found_in_other_spellings),
        cmocka_unit_test(near_misses_are_not_activations),
        cmocka_unit_test(spelled_out_norms_are_recognised),
        cmocka_unit_test(only_true_variances_are_centred),
        cmocka_unit_test(rms_norm_is_recognised_in_each_spelling),
        cmocka_unit_test(capped_attention_shares_the_heads_of_a_cache),
        cmocka_unit_test(a_repeated_table_is_read_along_its_rows),
        cmocka_unit_test(self_attention_needs_no_copies),
        cmocka_unit_test(cached_attention_keeps_masked_rows_at_zero),
        cmocka_unit_test(sizes_may_pass_through_other_types),
        cmocka_unit_test(a_size_that_would_wrap_fails_the_run),
        cmocka_unit_test(attention_whose_weights_are_an_output_stays_apart),
        cmocka_unit_test(rows_that_nothing_uses_are_not_computed),
        cmocka_unit_test(constants_fold_unless_they_grow_or_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
