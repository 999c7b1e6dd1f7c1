#include "compiler/free_sizes.h"
#include "compiler/program_graph.h"
#include "compiler/readers/overrides.h"
#include "tests/support/interpreter.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static const DeclaredInput INPUTS[] = {
    {"ids", DTYPE_I64, 2, {-1, -1}, {"batch", "seq"}, false, {0}},
    {"a=b", DTYPE_NONE, 3, {-1, -1, 8}, {"batch", NULL}, false, {0}},
};

/* The inputs as the graph's text gives them, or the error. */
static char *describe_inputs(ModelOptions options) {
    g_auto(Sketch) s = sketch_new(0);
    g_autoptr(InputOverrides) overrides = overrides_parse(&options, &s.b->error);
    Value *values[2];
    if (overrides)
        reader_add_inputs(s.b, overrides, INPUTS, 2, values);
    return s.b->error ? g_strdup(s.b->error->message) : graph_format(s.graph);
}

static void assert_inputs(ModelOptions options, const char *expected) {
    g_autofree char *text = describe_inputs(options);
    assert_contains(text, expected);
}

static void options_fix_shapes_and_types(G_GNUC_UNUSED void **state) {
    assert_inputs((ModelOptions){0}, "i64[batch,seq] %2:f32[batch,a=b_1,8]");
    assert_inputs((ModelOptions){.shapes = LIST("0=2x7")}, "i64[2,7] %2:f32[2,a=b_1,8]");
    assert_inputs((ModelOptions){.shapes = LIST("a=b = 3 X 4, 8"), .dtypes = LIST("1=F64")},
                  "i64[3,seq] %2:f64[3,4,8]");
    assert_inputs((ModelOptions){.shapes = LIST("other=1"), .dims = LIST("n=1"), .lenient = true},
                  "i64[batch,seq]");
}

static void wrong_options_name_the_cause(G_GNUC_UNUSED void **state) {
    assert_inputs((ModelOptions){.shapes = LIST("x=1")}, "the inputs are: ids, a=b");
    assert_inputs((ModelOptions){.shapes = LIST("ids=1")}, "has 2 dimensions, not 1");
    assert_inputs((ModelOptions){.shapes = LIST("1=1x1x9")}, "at 8, not 9");
    assert_inputs((ModelOptions){.shapes = LIST("ids=1x-2")}, "write it as NAME=1x3x224x224");
    assert_inputs((ModelOptions){.dtypes = LIST("ids=i32")}, "as i64, not i32");
    assert_inputs((ModelOptions){.dtypes = LIST("ids=long")}, "where TYPE is");
    assert_inputs((ModelOptions){.dims = LIST("length=4")}, "the free ones are: batch, seq");
    assert_inputs((ModelOptions){.dims = LIST("seq=")}, "write it as NAME=16,64,256");
}

static void dense_body(Builder *b, G_GNUC_UNUSED Dim counter, Value *const *carried,
                       Value **results, void *weights) {
    results[1] = build_dense(b, carried[0], weights);
}

static void tasks_count_calls_at_each_size(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *w = sketch_weights(&s, "8,8"), *y = NULL;
    Value *x = build_dense(s.b, sketch_input(&s, "batch,seq,8"), w);
    build_loop(s.b, &(LoopSpec){build_dim(s.b, 3), NULL, &x, 1, 0, dense_body, w}, &y);
    g_autoptr(InputOverrides) overrides =
        overrides_parse(&(ModelOptions){.dims = LIST("seq=16,64")}, NULL);
    g_autoptr(GPtrArray) samples = overrides_samples(overrides, s.graph);
    Program program = {.graph = s.graph, .samples = samples};
    for (int64_t l2 = 255; l2 <= 256; l2++) {
        g_autoptr(GArray) tasks = program_tasks(&program, &(Target){.l2 = l2});
        assert_int_equal(tasks->len, 2);
        const Task *last = &g_array_index(tasks, Task, 1);
        g_autofree char *text = workload_format(&last->workload);
        assert_string_equal(text, "dense m=64 n=8 k=8");
        assert_int_equal((int)last->count, 4);
        assert_int_equal(last->cold, l2 < 256);
    }
}

static void assert_rows(const char *input, const char *const *dims, const char *expected) {
    g_auto(Sketch) s = sketch_new(0);
    Value *y = build_dense(s.b, sketch_input(&s, input), sketch_weights(&s, "8,8"));
    g_autoptr(InputOverrides) overrides = overrides_parse(&(ModelOptions){.dims = dims}, NULL);
    g_autoptr(GPtrArray) samples = overrides_samples(overrides, s.graph);
    g_autofree bool *unlisted = overrides_unlisted(overrides, s.graph);
    Program program = {.graph = s.graph, .samples = samples, .unlisted = unlisted};
    const Node *node = value_storage(y)->node;
    g_autoptr(GArray) workloads = program_node_workloads(&program, node);
    add_spare_workloads(&program, node, isa_find("avx2"), workloads);
    g_autoptr(GString) rows = g_string_new("");
    for (guint i = 0; i < workloads->len; i++)
        g_string_append_printf(rows, "%s%d", i ? " " : "",
                               (int)workload_rows(&g_array_index(workloads, Workload, i)));
    assert_string_equal(rows->str, expected);
}

static void unnamed_sizes_get_spares_for_the_rows_they_can_give(G_GNUC_UNUSED void **state) {
    assert_rows("n,8", NULL, "1 6 3 18 66 342");
    assert_rows("1,n,8", NULL, "128 1 6 3 18 342");
    assert_rows("n,300,8", NULL, "300");
    assert_rows("n,8", LIST("n=4"), "4");
    assert_rows("7,8", NULL, "7");
}

static void a_cache_with_three_heads_is_no_image(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    Value *image = sketch_input(&s, "1,3,h,8"), *cache = sketch_input(&s, "1,3,past,8");
    Window window = window_new();
    build_conv(s.b, image, sketch_weights(&s, "4,3,1,1"), NULL, &window, 1);
    build_dense(s.b, cache, sketch_weights(&s, "8,8"));
    g_autofree int64_t *sizes = typical_sizes(s.graph);
    assert_int_equal(dim_evaluate(image->shape.dims[2], sizes), 224);
    assert_int_equal(dim_evaluate(cache->shape.dims[2], sizes), 128);
}

static void workloads_become_programs(G_GNUC_UNUSED void **state) {
    Workload workloads[2];
    assert_true(workload_parse("dense m=2 n=3 k=4 bias=1", &workloads[0], NULL));
    workloads[1] = workloads[0];
    for (int count = 1; count <= 2; count++) {
        g_autoptr(Program) program = program_from_workloads(workloads, count, NULL);
        assert_true(graph_verify(program->graph, NULL));
        assert_string_equal(program->graph->input_names->pdata[2], count > 1 ? "bias_0" : "bias");
        assert_string_equal(program->graph->output_names->pdata[count - 1],
                            count > 1 ? "y_1" : "y");
    }
}

static void other_formats_are_refused(G_GNUC_UNUSED void **state) {
    assert_true(program_is_model("NET.ONNX"));
    assert_false(program_is_model("dense m=1 n=1 k=1"));
    g_autoptr(GError) error = NULL;
    assert_null(program_from_model("net.h5", NULL, NULL, &error));
    assert_contains(error->message, "ONNX, .pt2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_fix_shapes_and_types),
        cmocka_unit_test(wrong_options_name_the_cause),
        cmocka_unit_test(tasks_count_calls_at_each_size),
        cmocka_unit_test(unnamed_sizes_get_spares_for_the_rows_they_can_give),
        cmocka_unit_test(a_cache_with_three_heads_is_no_image),
        cmocka_unit_test(workloads_become_programs),
        cmocka_unit_test(other_formats_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
