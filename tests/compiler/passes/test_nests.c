/* Which loops become nest workloads. Every case also compares the answers before and after. */
#include "compiler/passes/lift.h"
#include "schedules/nest/workload.h"
#include "tests/support/interpreter.h"

#include <math.h>

static void append_node(Node *node, void *text) {
    if (node->kind == NODE_RESHAPE || node->kind == NODE_CHECK)
        return;
    g_autofree char *workload = node->tuned ? workload_format(&node->tuned->workload) : NULL;
    g_string_append_printf(text, "<%s>", workload ?: node_kind_name(node->kind));
}

static char *optimise(Sketch *s, Value *y) {
    build_output(s->b, "y", y);
    optimise_and_compare(s);
    GString *text = g_string_new("");
    region_walk(s->graph->main, append_node, text);
    return g_string_free(text, FALSE);
}

static void assert_becomes(Sketch *s, Value *y, const char *pattern) {
    g_autofree char *nodes = optimise(s, y);
    if (!g_regex_match_simple(pattern, nodes, 0, 0))
        fail_msg("%s", nodes);
}

static Value *doubles(Sketch *s, const char *sizes) {
    Shape shape = sketch_shape(s, sizes);
    g_autofree char *name = g_strdup_printf("x%u", s->graph->values->len);
    return build_input(s->b, name, DTYPE_F64, &shape);
}

static Value *transposed(Sketch *s, Value *x) {
    return build_transpose(s->b, x, (int64_t[]){1, 0});
}

static void a_product_of_doubles_is_a_task(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    assert_becomes(&s, build_matmul(s.b, doubles(&s, "2,rows,24"), doubles(&s, "24,20")),
                   "^<nest {input x0 f64[^}]*sum[^}]*} N0=256>$");
}

static void a_padded_convolution_of_doubles_is_a_task(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Window window = window_new();
    window.before[0] = window.before[1] = window.after[0] = window.after[1] = 1;
    window.stride[0] = 2;
    Value *y = build_conv(s.b, doubles(&s, "n,8,20,20"), doubles(&s, "8,8,3,3"), doubles(&s, "8"),
                          &window, 1);
    assert_becomes(&s, y, "<nest {[^}]*sum[^}]*} N0=1>");
}

static void a_producer_with_one_reader_becomes_a_stage(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *first = build_matmul(s.b, doubles(&s, "50,48"), doubles(&s, "48,46"));
    assert_becomes(&s, build_matmul(s.b, first, doubles(&s, "46,47")), "^<nest {.*let t0[^>]*>$");
}

static void a_producer_with_two_readers_stays_apart(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *first = build_matmul(s.b, doubles(&s, "50,48"), doubles(&s, "48,46"));
    build_output(s.b, "first", first);
    assert_becomes(&s, build_matmul(s.b, first, doubles(&s, "46,47")), "^(<nest {[^}]*}>){2}$");
}

static void indices_from_a_table_are_clamped(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Shape shape = sketch_shape(&s, "400,300");
    Index i = shape_axes(&shape);
    Expr row = expr_load(sketch_ramp(&s, DTYPE_I64, "300"), &i.at[1]);
    Expr body = expr_load(sketch_input(&s, "300,400"), (Expr[]){row, i.at[0]});
    assert_becomes(&s, build_map(s.b, &shape, body), "^<nest .*299");
}

static void small_and_streaming_loops_stay(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    build_output(s.b, "small", transposed(&s, sketch_input(&s, "300,300")));
    assert_becomes(&s, build_unary(s.b, EXPR_NEG, sketch_input(&s, "400,400")), "^<map><map>$");
}

/* With no rows the maximum is -inf, where a kernel that is not called would leave zeros. */
static void a_size_of_zero_must_do_no_harm(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *x = sketch_input(&s, "2,rows,400");
    build_output(s.b, "sum", build_reduce(s.b, REDUCE_SUM, x, 1U << 1, false));
    assert_becomes(&s, build_reduce(s.b, REDUCE_MAX, x, 1U << 1, false), "^<nest .*><reduce>$");
}

static Expr reparsed(Builder *b, const Shape *shape, Expr body, Formula **formula) {
    Lifted lifted;
    if (!lift_nodes(&build_map(b, shape, body)->node, 1, NULL, &lifted))
        fail_msg("%s in %s", expr_format(body), dtype_info(body->dtype)->name);
    *formula = workload_formula(&lifted.tuned.workload, 0);
    return (*formula)->arrays[(*formula)->array_count - 1].nest.body;
}

static void assert_same_tree(Expr a, Expr b) {
    assert_int_equal(a->op, b->op);
    assert_int_equal(a->dtype, b->dtype);
    assert_int_equal(a->count, b->count);
    if (a->op == EXPR_CONST && !isnan(expr_real(a)))
        assert_int_equal(a->constant.integer, b->constant.integer);
    for (int i = 0; i < a->count; i++)
        assert_same_tree(a->args[i], b->args[i]);
}

static void assert_round_trip(Builder *b, const Shape *shape, Expr body) {
    if (body->op == EXPR_LOAD)
        return; /* it has been simplified away */
    g_autoptr(Formula) formula = NULL;
    assert_same_tree(reparsed(b, shape, body, &formula), body);
}

static void operations_and_constants_read_back_exactly(G_GNUC_UNUSED void **state) {
    static const double NUMBERS[] = {0.1, -0.0, -3, 1e-42, 1 + 0x1p-52, INFINITY, -INFINITY, NAN};
    for (int dtype = 0; dtype < DTYPE_LIMIT; dtype++) {
        if (!dtype_info(dtype))
            continue;
        g_auto(Sketch) s = sketch_new(0);
        Shape shape = sketch_shape(&s, "99");
        Expr x = expr_load(build_input(s.b, "x", dtype, &shape), shape_axes(&shape).at);
        Expr y = expr_load(build_input(s.b, "y", dtype, &shape), shape_axes(&shape).at);
        for (ExprOp op = EXPR_IS_NAN; op <= EXPR_LE; op++) {
            Expr body = op < EXPR_ADD ? expr_unary(op, x) : expr_binary(op, x, y);
            if (body && body->uses & USES_LOAD && (dtype != DTYPE_BOOL || op >= EXPR_EQ))
                assert_round_trip(s.b, &shape, body);
        }
        for (size_t i = 0; i < G_N_ELEMENTS(NUMBERS); i++) {
            Expr number = expr_like(x, NUMBERS[i]), less = expr_lt(x, y);
            assert_round_trip(s.b, &shape, expr_select(less, number, x));
            if (!dtype_is_half(dtype) && NUMBERS[i] != 0)
                assert_round_trip(s.b, &shape, expr_cast(expr_select(less, number, y), DTYPE_F64));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_product_of_doubles_is_a_task),
        cmocka_unit_test(a_padded_convolution_of_doubles_is_a_task),
        cmocka_unit_test(a_producer_with_one_reader_becomes_a_stage),
        cmocka_unit_test(a_producer_with_two_readers_stays_apart),
        cmocka_unit_test(indices_from_a_table_are_clamped),
        cmocka_unit_test(small_and_streaming_loops_stay),
        cmocka_unit_test(a_size_of_zero_must_do_no_harm),
        cmocka_unit_test(operations_and_constants_read_back_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
