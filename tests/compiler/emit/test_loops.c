/* Generated Maps and Reduces against an interpreter. */
#include "tests/support/emitted.h"

#include <math.h>

enum { EDGES = 11 };

static Value *edge_values(Emitted *t, DType dtype, int rank, const int64_t *sizes) {
    static const double REALS[EDGES] = {0,    -0.0,  0.3,      1,         -2.5, 3.5,
                                        -100, 60000, INFINITY, -INFINITY, NAN};
    int bits = 8 * dtype_info(dtype)->size;
    const uint64_t top = UINT64_C(1) << (bits - 1);
    const uint64_t integers[EDGES] = {0, 1, 2, 3, 7, bits, 100, -1, -7, top, top - 1};
    Value *input = emitted_input(t, dtype, rank, sizes);
    Tensor *tensor = emitted_data(t, input);
    for (int i = 0; i < tensor_count(tensor); i++) {
        if (dtype_is_float(dtype) || dtype == DTYPE_BOOL)
            dtype_store(dtype, tensor->data, i, REALS[i % EDGES]);
        else
            memcpy((char *)tensor->data + i * bits / 8, &integers[i % EDGES], bits / 8);
    }
    return input;
}

static bool applies(ExprOp op, DType dtype) {
    bool logical = op == EXPR_NOT || (op >= EXPR_AND && op <= EXPR_XOR);
    if (dtype == DTYPE_BOOL)
        return logical || op >= EXPR_EQ;
    if (dtype_is_float(dtype))
        return !logical && op != EXPR_SHL && op != EXPR_SHR;
    return op == EXPR_NOT || op == EXPR_NEG || op == EXPR_ABS || op >= EXPR_ADD;
}

static void add_every_operation(Emitted *t, DType dtype, int columns) {
    Value *both[] = {edge_values(t, dtype, SIZES(EDGES, 1)), edge_values(t, dtype, SIZES(columns))};
    Expr loads[2];
    Shape shape = build_broadcast(t->b, both, 2, loads);
    for (ExprOp op = EXPR_IS_NAN; op <= EXPR_LE; op++) {
        if (!applies(op, dtype))
            continue;
        Expr body = op < EXPR_ADD ? expr_unary(op, loads[1]) : expr_binary(op, loads[0], loads[1]);
        emitted_output(t, build_map(t->b, &shape, body));
    }
}

static void test_every_operation_at_the_edges_of_its_type(G_GNUC_UNUSED void **state) {
    g_auto(Emitted) t = emitted_new();
    const DType SCALAR[] = {DTYPE_F64, DTYPE_F16, DTYPE_I64, DTYPE_U64, DTYPE_U16, DTYPE_BOOL};
    for (size_t i = 0; i < G_N_ELEMENTS(SCALAR); i++)
        add_every_operation(&t, SCALAR[i], EDGES);
    add_every_operation(&t, DTYPE_F32, 35);
    add_every_operation(&t, DTYPE_I8, 35);
    emitted_compile(&t, 1, SIZES(1));
    emitted_matches_interpreter(&t);
}

static void test_casts_round_and_saturate(G_GNUC_UNUSED void **state) {
    g_auto(Emitted) t = emitted_new();
    const DType SOURCES[] = {DTYPE_F32, DTYPE_BF16, DTYPE_I32, DTYPE_U64, DTYPE_BOOL};
    for (size_t i = 0; i < G_N_ELEMENTS(SOURCES); i++) {
        Value *x = edge_values(&t, SOURCES[i], SIZES(EDGES));
        for (DType to = 1; to < DTYPE_LIMIT; to++)
            if (dtype_info(to))
                emitted_output(&t, build_cast(t.b, x, to));
    }
    emitted_compile(&t, 1, SIZES(1));
    emitted_matches_interpreter(&t);
}

static void add_movements(Builder *b, Emitted *t, Value *x) {
    Dim one = build_dim(b, 1), two = build_dim(b, 2), less = build_dim(b, -1), no = build_dim(b, 0);
    emitted_output(t, build_transpose(b, x, (int64_t[]){1, 2, 0}));
    emitted_output(t, build_transpose(b, x, (int64_t[]){0, 2, 1}));
    emitted_output(t, build_slice(b, x, 2, less, no, build_dim(b, -3)));
    Value *negated = build_unary(b, EXPR_NEG, x);
    for (int axis = 1; axis < 3; axis++)
        emitted_output(t, build_concat(b, (Value *[]){x, negated, x}, 3, axis));
    Value *padded = build_pad(b, x, (Dim[]){no, one, two}, (Dim[]){one, no, one},
                              expr_number(b->interner, x->dtype, 7));
    emitted_output(t, padded);
    Shape shape = *SHAPE(x->shape.dims[1], x->shape.dims[2]);
    Index i = shape_axes(&shape);
    Expr backwards = expr_sub(x->shape.dims[2], dim_affine(i.at[1], 3, -4));
    emitted_output(t, build_map(b, &shape,
                                expr_load_or(x, (Expr[]){one, i.at[0], backwards},
                                             expr_number(b->interner, x->dtype, 9))));
}

static void test_movement_of_fixed_shapes(G_GNUC_UNUSED void **state) {
    g_auto(Emitted) t = emitted_new();
    add_movements(t.b, &t, emitted_input(&t, DTYPE_F32, SIZES(3, 131, 97)));
    add_movements(t.b, &t, emitted_input(&t, DTYPE_U8, SIZES(2, 70, 3)));
    Value *image = emitted_input(&t, DTYPE_F32, SIZES(2, 19, 23, 40));
    Value *scales = emitted_input(&t, DTYPE_F32, SIZES(2, 1, 1, 40));
    emitted_output(&t,
                   build_binary(t.b, EXPR_ADD, build_binary(t.b, EXPR_MUL, image, scales), image));
    emitted_output(&t, build_gather(t.b, emitted_input(&t, DTYPE_F32, SIZES(5, 384)),
                                    emitted_input(&t, DTYPE_I64, SIZES(2, 50)), 0));
    emitted_compile(&t, 3, SIZES(1));
    emitted_matches_interpreter(&t);
}

static void test_free_shapes_grow_shrink_and_vanish(G_GNUC_UNUSED void **state) {
    g_auto(Emitted) t = emitted_new();
    Value *x = build_input(
        t.b, "x", DTYPE_F32,
        SHAPE(build_dim(t.b, 2), build_symbol(t.b, "rows"), build_symbol(t.b, "columns")));
    add_movements(t.b, &t, x);
    for (unsigned axes = 1; axes < 8; axes++)
        emitted_output(&t,
                       build_reduce(t.b, REDUCE_SUM, build_unary(t.b, EXPR_ABS, x), axes, false));
    emitted_output(&t, x);
    emitted_compile(&t, 2, SIZES(8));
    const int64_t SHAPES[][3] = {{2, 5, 7}, {2, 130, 150}, {2, 1, 1},  {2, 0, 9},
                                 {2, 9, 0}, {2, 1, 20011}, {2, 33, 34}};
    for (size_t i = 0; i < G_N_ELEMENTS(SHAPES); i++) {
        emitted_feed(&t, "x", DTYPE_F32, 3, SHAPES[i]);
        emitted_matches_interpreter(&t);
    }
}

static void test_every_reducer_along_and_across(G_GNUC_UNUSED void **state) {
    g_auto(Emitted) t = emitted_new();
    Value *reals = emitted_input(&t, DTYPE_F32, SIZES(2, 21, 37));
    dtype_store(DTYPE_F32, emitted_data(&t, reals)->data, 45, NAN);
    Value *inputs[] = {reals, emitted_input(&t, DTYPE_I16, SIZES(2, 21, 37))};
    for (size_t i = 0; i < G_N_ELEMENTS(inputs); i++)
        for (Reducer reducer = REDUCE_SUM; reducer <= REDUCE_ARGMAX_LAST; reducer++)
            for (unsigned axes = 2; axes <= 4; axes += 2)
                emitted_output(&t, build_reduce(t.b, reducer, inputs[i], axes, false));
    emitted_output(&t,
                   build_mean(t.b, emitted_input(&t, DTYPE_F32, SIZES(1, 7, 7, 1300)), 6, true));
    emitted_output(&t, build_mean(t.b, emitted_input(&t, DTYPE_F16, SIZES(3, 3000)), 2, true));
    emitted_compile(&t, 2, SIZES(1));
    emitted_matches_interpreter(&t);
}

static void test_a_long_sum_does_not_drift(G_GNUC_UNUSED void **state) {
    g_auto(Emitted) t = emitted_new();
    Value *x = emitted_input(&t, DTYPE_F32, SIZES(1 << 19, 8));
    for (int64_t i = 0; i < 1 << 22; i++)
        dtype_store(DTYPE_F32, emitted_data(&t, x)->data, i, 0.1);
    emitted_output(&t, build_mean(t.b, x, 3, false));
    emitted_output(&t, build_mean(t.b, x, 1, false));
    emitted_compile(&t, 1, SIZES(1));
    emitted_run(&t);
    assert_output(&t, 0, NUMBERS(0.1));
    assert_output(&t, 1, NUMBERS(0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_operation_at_the_edges_of_its_type),
        cmocka_unit_test(test_casts_round_and_saturate),
        cmocka_unit_test(test_movement_of_fixed_shapes),
        cmocka_unit_test(test_free_shapes_grow_shrink_and_vanish),
        cmocka_unit_test(test_every_reducer_along_and_across),
        cmocka_unit_test(test_a_long_sum_does_not_drift),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
