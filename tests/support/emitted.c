#include "tests/support/emitted.h"

#include "compiler/emit/compile.h"
#include "compiler/program_graph.h"
#include "measure/backends/cpu/host.h"

Emitted emitted_new(void) {
    Builder b = builder_new(graph_new());
    return (Emitted){.b = g_memdup2(&b, sizeof b),
                     .random = g_rand_new_with_seed(1),
                     .arrays = arrays_new(),
                     .scratch = scratch_new()};
}

void emitted_clear(Emitted *t) {
    folder_close(t->folder);
    scratch_free(t->scratch);
    g_ptr_array_unref(t->arrays);
    g_rand_free(t->random);
    graph_free(t->b->graph);
    g_free(t->b);
}

Tensor *emitted_feed(Emitted *t, const char *name, DType dtype, int rank, const int64_t *sizes) {
    Tensor tensor = {.dtype = dtype, .rank = rank};
    for (int axis = 0; axis < rank; axis++)
        tensor.shape[axis] = sizes[axis];
    assert_true(tensor_allocate(&tensor, NULL));
    for (int64_t i = 0; i < tensor_count(&tensor); i++)
        dtype_store(dtype, tensor.data, i,
                    dtype_is_float(dtype) ? g_rand_double_range(t->random, -1, 1.5)
                                          : g_rand_int_range(t->random, 0, 5));
    arrays_put(t->arrays, name, &tensor);
    return arrays_find(t->arrays, name);
}

void tensor_set(Tensor *tensor, int count, const double *values) {
    assert_int_equal(tensor_count(tensor), count);
    for (int i = 0; i < count; i++)
        dtype_store(tensor->dtype, tensor->data, i, values[i]);
}

Value *emitted_input(Emitted *t, DType dtype, int rank, const int64_t *sizes) {
    g_autofree char *name = g_strdup_printf("in%u", t->b->graph->input_names->len);
    Shape shape = shape_static(t->b->interner, rank, sizes);
    emitted_feed(t, name, dtype, rank, sizes);
    return build_input(t->b, name, dtype, &shape);
}

Tensor *emitted_data(const Emitted *t, const Value *input) {
    guint index;
    assert_true(g_ptr_array_find(t->b->graph->main->parameters, input, &index));
    return arrays_find(t->arrays, t->b->graph->input_names->pdata[index]);
}

void emitted_output(Emitted *t, Value *value) {
    g_autofree char *name = g_strdup_printf("out%u", t->b->graph->output_names->len);
    build_output(t->b, name, value);
}

void emitted_compile(Emitted *t, int threads, int count, const int64_t *sizes) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) samples = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < count; i++) {
        int symbols = interner_symbol_count(t->b->interner);
        int64_t *sample = g_new(int64_t, symbols + 1);
        for (int symbol = 0; symbol < symbols; symbol++)
            sample[symbol] = sizes[i];
        g_ptr_array_add(samples, sample);
    }
    Target target;
    Program program = {.graph = t->b->graph, .samples = samples};
    CompileOptions options = {.folder = t->scratch, .name = "model"};
    if (builder_finish(t->b, &error) && graph_verify(program.graph, &error) &&
        host_target(&target, &error)) {
        g_autoptr(Plan) plan = plan_default(&program, &target, threads);
        json_decref(program_compile(&program, plan, &options, &error));
    }
    assert_no_error(error);
    t->folder = folder_open(t->scratch, &error);
    assert_no_error(error);
}

static GError *try_run(Emitted *t) {
    GError *error = NULL;
    if (folder_bind(t->folder, t->arrays, &error))
        folder_run(t->folder, NULL, &error);
    return error;
}

void emitted_run(Emitted *t) {
    g_autoptr(GError) error = try_run(t);
    assert_no_error(error);
}

void emitted_fails(Emitted *t, const char *message) {
    g_autoptr(GError) error = try_run(t);
    assert_contains(error ? error->message : "the run succeeded", message);
}

void assert_output(const Emitted *t, int index, int count, const double *values) {
    Tensor output = folder_output(t->folder, index);
    assert_int_equal(tensor_count(&output), count);
    for (int i = 0; i < count; i++) {
        double found = dtype_load(output.dtype, output.data, i);
        if (!(ABS(found - values[i]) <= 1e-4 * (1 + ABS(values[i]))))
            fail_msg("output %d has %g at %d, not %g", index, found, i, values[i]);
    }
}
