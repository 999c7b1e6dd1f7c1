/* Irregular nodes, regions, tuned nodes and run-time errors, against values worked out apart. */
#include "tests/support/emitted.h"

#include <math.h>

static Value *input_of(Emitted *t, DType dtype, int count, const double *values) {
    Value *input = emitted_input(t, dtype, SIZES(count));
    tensor_set(emitted_data(t, input), count, values);
    return input;
}

static void test_sorting_and_selection(G_GNUC_UNUSED void **state) {
    g_auto(Emitted) t = emitted_new();
    Value *reals = input_of(&t, DTYPE_F32, NUMBERS(2, -0.0, NAN, 5, 0, -3, 5));
    Value *integers = input_of(&t, DTYPE_I8, NUMBERS(3, -1, 0, 3, -1, 0, 9));
    emitted_output(&t, build_top_k(t.b, reals, 0, build_dim(t.b, 4), true));
    emitted_output(&t, build_top_k(t.b, reals, 0, build_dim(t.b, 3), false));
    emitted_output(&t, build_nonzero(t.b, integers));
    Unique unique = build_unique(t.b, integers, 0, true);
    emitted_output(&t, unique.values);
    emitted_output(&t, unique.inverse);
    emitted_output(&t, build_cumulate(t.b, REDUCE_SUM, integers, 0, false, false));

    Dim one = build_dim(t.b, 1), four = build_dim(t.b, 4);
    Value *boxes =
        input_of(&t, DTYPE_F32, NUMBERS(0, 0, 1, 1, 1, 1.1, 0, 0.1, 5, 5, 6, 6, 9, 9, 10, 10));
    Value *scores = input_of(&t, DTYPE_F32, NUMBERS(0.6, 0.9, 0.7, 0.1));
    Expr half = expr_number(t.b->interner, DTYPE_F32, 0.5);
    emitted_output(&t,
                   build_nms(t.b, build_reshape(t.b, boxes, SHAPE(one, four, four)),
                             build_reshape(t.b, scores, SHAPE(one, one, four)), four, half, half));
    emitted_compile(&t, 1, SIZES(1));
    emitted_run(&t);
    assert_output(&t, 0, NUMBERS(2, 3, 6, 0));
    assert_output(&t, 1, NUMBERS(5, 1, 4));
    assert_output(&t, 2, NUMBERS(0, 1, 3, 4, 6));
    assert_output(&t, 3, NUMBERS(-1, 0, 3, 9));
    assert_output(&t, 4, NUMBERS(2, 0, 1, 2, 0, 1, 3));
    assert_output(&t, 5, NUMBERS(3, 2, 2, 5, 4, 4, 13));
    assert_output(&t, 6, NUMBERS(0, 0, 1, 0, 0, 2));
}

static void test_bad_values_name_their_node_and_leave_the_handle_working(void **state) {
    (void)state;
    g_auto(Emitted) t = emitted_new();
    Value *x = input_of(&t, DTYPE_I32, NUMBERS(10, 20, 30));
    Value *where = input_of(&t, DTYPE_I64, NUMBERS(-1, 2));
    Value *divisor = input_of(&t, DTYPE_I32, NUMBERS(5));
    Value *sizes = input_of(&t, DTYPE_I64, NUMBERS(2, 1));
    builder_name(t.b, "sp\"read */ %s\n");
    Index i = shape_axes(&where->shape);
    emitted_output(&t, build_scatter(t.b, x, &where->shape, (Expr[]){value_load(where)}, 1,
                                     expr_load(x, i.at), REDUCE_SUM));
    builder_name(t.b, "divide");
    emitted_output(&t, build_binary(t.b, EXPR_DIV, x, divisor));
    builder_name(t.b, "fill");
    Shape shape = build_to_shape(t.b, sizes);
    emitted_output(&t, build_map(t.b, &shape, expr_number(t.b->interner, DTYPE_F64, 4)));
    emitted_compile(&t, 2, SIZES(1));

    const struct {
        Value *input;
        double value;
        const char *message;
    } FAULTS[] = {{where, 3, "sp\"read */ %s"},
                  {divisor, 0, "divide"},
                  {sizes, -2, "fill"},
                  {sizes, 0x1p39, "fill"},
                  {sizes, 0x1p62, "fill"}};
    for (size_t fault = 0; fault < G_N_ELEMENTS(FAULTS); fault++) {
        Tensor *tensor = emitted_data(&t, FAULTS[fault].input);
        double good = dtype_load(tensor->dtype, tensor->data, 0);
        dtype_store(tensor->dtype, tensor->data, 0, FAULTS[fault].value);
        emitted_fails(&t, FAULTS[fault].message);
        dtype_store(tensor->dtype, tensor->data, 0, good);
        emitted_run(&t);
        assert_output(&t, 0, NUMBERS(10, 20, 60));
        assert_output(&t, 1, NUMBERS(2, 4, 6));
        assert_output(&t, 2, NUMBERS(4, 4));
    }
}

static void doubled_or_same(Builder *b, bool branch, Value **results, void *x) {
    results[0] = branch ? build_concat(b, (Value *[]){x, x}, 2, 0) : x;
}

/* Swaps its first two values, doubles the length of the third on even trips, and scans the first.
 */
static void swap_and_grow(Builder *b, Dim counter, Value *const *carried, Value **results,
                          G_GNUC_UNUSED void *context) {
    Expr even = expr_with(EXPR_EQ, expr_with(EXPR_MOD, counter, 2), 0);
    results[0] = NULL;
    results[1] = carried[1];
    results[2] = carried[0];
    build_if(b, build_map(b, &(Shape){0}, even), doubled_or_same, carried[2], 1, &results[3]);
    results[4] = build_cast(b, carried[0], DTYPE_I16);
}

static void test_loops_swap_grow_and_scan(G_GNUC_UNUSED void **state) {
    g_auto(Emitted) t = emitted_new();
    Value *trips = input_of(&t, DTYPE_I64, NUMBERS(3)), *outputs[4];
    Value *initial[] = {input_of(&t, DTYPE_F32, NUMBERS(1, 2)),
                        input_of(&t, DTYPE_F32, NUMBERS(3, 4)), input_of(&t, DTYPE_U8, NUMBERS(7))};
    LoopSpec loop = {.trips = build_bind(t.b, build_element(t.b, trips, 0)),
                     .initial = initial,
                     .carried = 3,
                     .scans = 1,
                     .body = swap_and_grow};
    build_loop(t.b, &loop, outputs);
    for (int i = 0; i < 4; i++)
        emitted_output(&t, outputs[i]);
    emitted_compile(&t, 1, SIZES(1));
    emitted_run(&t);
    assert_output(&t, 0, NUMBERS(3, 4));
    assert_output(&t, 1, NUMBERS(1, 2));
    assert_output(&t, 2, NUMBERS(7, 7, 7, 7));
    assert_output(&t, 3, NUMBERS(1, 2, 3, 4, 1, 2));
    tensor_set(emitted_data(&t, trips), NUMBERS(0));
    emitted_run(&t);
    assert_output(&t, 0, NUMBERS(1, 2));
    assert_output(&t, 2, NUMBERS(7));
    assert_output(&t, 3, 0, NULL);
}

static void assert_dense(const Emitted *t, int output, const Tensor *x, const Tensor *w) {
    int64_t m = x->shape[0], n = w->shape[0], k = w->shape[1];
    g_autofree double *y = g_new0(double, m *n + 1);
    for (int64_t i = 0; i < m * n; i++)
        for (int64_t j = 0; j < k; j++)
            y[i] += dtype_load(DTYPE_F32, x->data, i / n * k + j) *
                    dtype_load(DTYPE_F32, w->data, i % n * k + j);
    assert_output(t, output, (int)(m * n), y);
}

static void test_one_library_serves_every_size_of_a_tuned_node(G_GNUC_UNUSED void **state) {
    g_auto(Emitted) t = emitted_new();
    Value *x = build_input(t.b, "x", DTYPE_F32, SHAPE(build_symbol(t.b, "m"), build_dim(t.b, 24)));
    Value *w = emitted_input(&t, DTYPE_F32, SIZES(37, 24));
    const Tensor *weights = emitted_data(&t, w);
    g_autoptr(GBytes) bytes = g_bytes_new(weights->data, tensor_bytes(weights));
    emitted_output(&t, build_dense(t.b, x, w));
    emitted_output(&t, build_dense(t.b, x, build_constant(t.b, DTYPE_F32, SIZES(37, 24), bytes)));
    emitted_compile(&t, 2, SIZES(1, 64));
    assert_int_equal(json_array_size(folder_list(t.folder, "kernels")), 2);
    const int64_t ROWS[] = {3, 0, 1, 200, 17};
    for (size_t i = 0; i < G_N_ELEMENTS(ROWS); i++) {
        const Tensor *given = emitted_feed(&t, "x", DTYPE_F32, SIZES(ROWS[i], 24));
        emitted_run(&t);
        assert_dense(&t, 0, given, weights);
        assert_dense(&t, 1, given, weights);
    }
}

static void test_inputs_are_checked_and_may_be_the_last_outputs(G_GNUC_UNUSED void **state) {
    g_auto(Emitted) t = emitted_new();
    Shape shape = *SHAPE(build_symbol(t.b, "n"), build_dim(t.b, 2));
    Value *x = build_input(t.b, "x", DTYPE_I32, &shape);
    build_input(t.b, "y", DTYPE_I32, &shape);
    emitted_output(&t, build_slice(t.b, x, 0, build_dim(t.b, -1), build_dim(t.b, INT32_MIN),
                                   build_dim(t.b, -1)));
    emitted_compile(&t, 1, SIZES(1));
    emitted_feed(&t, "x", DTYPE_I32, SIZES(2, 3));
    emitted_feed(&t, "y", DTYPE_I32, SIZES(2, 2));
    emitted_fails(&t, "input 'x' must be i32[n,2], not i32[2,3]");
    emitted_feed(&t, "x", DTYPE_I32, SIZES(3, 2));
    emitted_fails(&t, "n is already 3");

    Tensor *given = emitted_feed(&t, "x", DTYPE_I32, SIZES(2, 2));
    tensor_set(given, NUMBERS(1, 2, 3, 4));
    emitted_run(&t);
    void *own = given->data;
    given->data = folder_output(t.folder, 0).data;
    emitted_run(&t);
    given->data = own;
    assert_output(&t, 0, NUMBERS(1, 2, 3, 4));
}

static void test_a_deep_chain_reuses_its_memory_and_its_code(G_GNUC_UNUSED void **state) {
    g_auto(Emitted) t = emitted_new();
    Value *x = emitted_input(&t, DTYPE_F32, SIZES(1024));
    Dim last = build_dim(t.b, -1), before_first = build_dim(t.b, INT32_MIN);
    for (int i = 0; i < 41; i++)
        x = build_unary(t.b, EXPR_TANH, build_slice(t.b, x, 0, last, before_first, last));
    emitted_output(&t, x);
    emitted_compile(&t, 1, SIZES(1));
    emitted_matches_interpreter(&t);
    const json_t *arena = json_object_get(folder_manifest(t.folder), "arena_bytes");
    assert_int_equal(json_integer_value(arena), 2 * 4096);
    g_auto(Outcome) loops = run_program(t.scratch, "grep", "-c", "hone_tanhf", "model_loops1.c");
    assert_string_equal(loops.out, "1\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sorting_and_selection),
        cmocka_unit_test(test_bad_values_name_their_node_and_leave_the_handle_working),
        cmocka_unit_test(test_loops_swap_grow_and_scan),
        cmocka_unit_test(test_one_library_serves_every_size_of_a_tuned_node),
        cmocka_unit_test(test_inputs_are_checked_and_may_be_the_last_outputs),
        cmocka_unit_test(test_a_deep_chain_reuses_its_memory_and_its_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
