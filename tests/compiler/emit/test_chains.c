/* Random chains of layers, band by band, against the operators' references. $HONE_TEST_ROUNDS asks
 * for more of them, and $HONE_TEST_SEED for others. */
#include "compiler/emit/compile.h"
#include "compiler/graph/edit.h"
#include "compiler/passes/lift.h"
#include "compiler/plan/chains.h"
#include "compiler/program_graph.h"
#include "measure/backends/cpu/host.h"
#include "schedules/operators/operator.h"
#include "schedules/operators/strips.h"
#include "tests/support/emitted.h"
#include "tests/support/properties.h"

#include <math.h>

enum { MOST_IMAGES = 16, LAYERS = 5, SMALL_L2 = 32 << 10 };

/* A value [n,h,w,c] of the graph, and what it must hold. */
typedef struct {
    Value *value;
    Tensor right;
} Image;

typedef struct {
    Emitted t;
    GRand *random;
    Dim batch;
    int count;
    Image images[MOST_IMAGES];
    int output_count;
    const Image *outputs[MOST_IMAGES];
    Program program;
    Target target;
} Net;

static int pick(const Net *net, int least, int most) {
    return g_rand_int_range(net->random, least, most + 1);
}

static Image *last(Net *net) {
    return &net->images[net->count - 1];
}

static Shape shape_of(const Net *net, const Tensor *image) {
    Shape shape = shape_static(net->t.b->interner, 4, image->shape);
    shape.dims[0] = net->batch;
    return shape;
}

static Image *add_image(Net *net, DType dtype, int64_t height, int64_t width, int64_t channels) {
    Image *image = &net->images[net->count++];
    image->right = (Tensor){dtype, 4, {net->images[0].right.shape[0], height, width, channels}, 0};
    assert_true(tensor_allocate(&image->right, NULL));
    return image;
}

static void fill_randomly(const Net *net, Tensor *tensor) {
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        dtype_store(tensor->dtype, tensor->data, i,
                    tensor->dtype == DTYPE_F32 ? g_rand_double_range(net->random, -1, 1)
                                               : pick(net, 0, tensor->dtype == DTYPE_U8 ? 255 : 9));
}

static Net *net_new(guint32 seed, DType dtype, const int64_t *sizes, bool free_batch) {
    Net *net = g_new0(Net, 1);
    net->t = emitted_new();
    net->random = g_rand_new_with_seed(seed);
    net->batch = free_batch ? build_symbol(net->t.b, "n") : build_dim(net->t.b, sizes[0]);
    Tensor *given = emitted_feed(&net->t, "x", dtype, 4, sizes);
    fill_randomly(net, given);
    if (dtype == DTYPE_F32)
        ((float *)given->data)[pick(net, 0, (int)tensor_count(given) - 1)] = NAN;
    net->images[0].right.shape[0] = sizes[0];
    Image *x = add_image(net, dtype, sizes[1], sizes[2], sizes[3]);
    memcpy(x->right.data, given->data, tensor_bytes(given));
    x->value = build_input(net->t.b, "x", dtype, (Shape[]){shape_of(net, given)});
    return net;
}

static void net_free(Net *net) {
    for (int i = 0; i < net->count; i++)
        tensor_clear(&net->images[i].right);
    g_ptr_array_unref(net->program.samples);
    g_rand_free(net->random);
    emitted_clear(&net->t);
    g_free(net);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Net, net_free)

static Value *constant_of(const Net *net, const Tensor *tensor) {
    g_autoptr(GBytes) bytes = g_bytes_new(tensor->data, tensor_bytes(tensor));
    return build_constant(net->t.b, tensor->dtype, tensor->rank, tensor->shape, bytes);
}

static void compute(const Workload *workload, const Tensor *operands, const Tensor *y) {
    int64_t columns = y->shape[y->rank - 1];
    g_autofree double *row = g_new(double, columns);
    for (int64_t i = 0; i * columns < tensor_count(y); i++) {
        workload->op->reference(workload, operands, i, row);
        for (int64_t j = 0; j < columns; j++)
            dtype_store(y->dtype, y->data, i * columns + j, row[j]);
    }
}

/* The other operands are constants, as the operator fills them. */
static void add_kernel(Net *net, Tuned *tuned, const Image *x, const Image *residual, Image *y) {
    const Workload *workload = &tuned->workload;
    Operand formal[MAX_OPERANDS];
    Tensor tensors[MAX_OPERANDS] = {0};
    Value *values[MAX_OPERANDS];
    int count = workload_operands(workload, formal) - 1;
    for (int i = 0; i <= count; i++) {
        tensors[i] = formal[i].tensor;
        assert_true(tensor_allocate(&tensors[i], NULL));
        fill_randomly(net, &tensors[i]);
    }
    assert_true(!workload->op->fill || workload->op->fill(workload, tensors, NULL));
    for (int i = 0; i < count; i++) {
        const Image *given = i == 0 ? x : strcmp(formal[i].name, "residual") == 0 ? residual : NULL;
        if (given)
            memcpy(tensors[i].data, given->right.data, tensor_bytes(&tensors[i]));
        values[i] = given ? given->value : constant_of(net, &tensors[i]);
    }
    compute(workload, tensors, &y->right);
    for (int i = 0; i <= count; i++)
        tensor_clear(&tensors[i]);
    Key batch = workload->size[KEY_KERNEL_H] ? KEY_N : KEY_M;
    tuned_set(tuned, batch, dim_affine(net->batch, workload->size[batch] / y->right.shape[0], 0));
    y->value = build_tuned(net->t.b, tuned, values, count, (Shape[]){shape_of(net, &y->right)});
}

/* The earliest image with the height and width of `like`, and unless they are 0 these channels. */
static const Image *earlier_like(const Net *net, const Tensor *like, int64_t channels) {
    for (const Image *image = net->images; &image->right != like; image++)
        if (image->right.dtype == like->dtype && image->right.shape[1] == like->shape[1] &&
            image->right.shape[2] == like->shape[2] &&
            (!channels || image->right.shape[3] == channels))
            return image;
    return NULL;
}

static void add_product(Net *net, Tuned *tuned, const Image *x, Image *y) {
    const Image *residual = earlier_like(net, &y->right, y->right.shape[3]);
    tuned->workload.size[KEY_BIAS] = 1;
    tuned->workload.size[KEY_RESIDUAL] = residual ? RESIDUAL_BEFORE : 0;
    tuned->workload.size[KEY_DTYPE] = x->right.dtype == DTYPE_U8 ? STORED_U8 : 0;
    add_kernel(net, tuned, x, residual, y);
}

/* Half of them keep the image's size, so that residuals and concats find partners. */
static Tuned random_window(const Net *net, const Operator *op, const Tensor *x) {
    Tuned tuned = tuned_new(op);
    int64_t *size = tuned.workload.size;
    bool same = pick(net, 0, 1);
    size[KEY_N] = x->shape[0];
    size[KEY_C] = x->shape[3];
    for (int axis = 0; axis < 2; axis++) {
        int64_t extent = size[KEY_H + axis] = x->shape[1 + axis];
        size[KEY_KERNEL_H + axis] = extent < 5 ? 1 : pick(net, 0, 1) ? 3 : pick(net, 1, 4);
        size[KEY_DILATION_H + axis] = extent > 16 && pick(net, 0, 3) == 0 ? 2 : 1;
        size[KEY_STRIDE_H + axis] = same || extent < 24 ? 1 : pick(net, 1, 3);
        int halo = (int)((size[KEY_KERNEL_H + axis] - 1) * size[KEY_DILATION_H + axis]);
        size[KEY_PAD_TOP + axis] = pick(net, 0, halo);
        size[KEY_PAD_BOTTOM + axis] = same ? halo - size[KEY_PAD_TOP + axis] : pick(net, 0, halo);
    }
    return tuned;
}

static Image *add_window_result(Net *net, const Tuned *tuned, DType dtype, int64_t channels) {
    return add_image(net, dtype, window_output_height(&tuned->workload),
                     window_output_width(&tuned->workload), channels);
}

static void add_conv(Net *net, const Image *x) {
    const Tensor *in = &x->right;
    Tuned tuned = random_window(net, in->dtype == DTYPE_U8 ? &OP_CONV2D_INT8 : &OP_CONV2D, in);
    int64_t *size = tuned.workload.size;
    bool depthwise = pick(net, 0, 1);
    size[KEY_GROUPS] = depthwise ? in->shape[3] : 1;
    size[KEY_F] = depthwise || pick(net, 0, 1) ? in->shape[3] : pick(net, 5, 19);
    add_product(net, &tuned, x, add_window_result(net, &tuned, in->dtype, size[KEY_F]));
}

static void add_pool(Net *net, const Image *x) {
    Tuned tuned = random_window(net, pick(net, 0, 1) ? &OP_MAX_POOL : &OP_AVG_POOL, &x->right);
    tuned.workload.size[KEY_COUNT_PAD] = tuned.workload.op == &OP_AVG_POOL && pick(net, 0, 3);
    add_kernel(net, &tuned, x, NULL, add_window_result(net, &tuned, DTYPE_F32, x->right.shape[3]));
}

static Tuned by_rows(const Operator *op, const Tensor *x, int64_t columns) {
    Tuned tuned = tuned_new(op);
    tuned.workload.size[KEY_M] = tensor_count(x) / x->shape[3];
    tuned.workload.size[KEY_N] = columns;
    return tuned;
}

static void add_dense(Net *net, const Image *x) {
    const Tensor *in = &x->right;
    int64_t columns = pick(net, 0, 1) ? net->images[0].right.shape[3] : pick(net, 9, 33);
    Tuned tuned = by_rows(in->dtype == DTYPE_U8 ? &OP_DENSE_INT8 : &OP_DENSE, in, columns);
    tuned.workload.size[KEY_K] = in->shape[3];
    if (in->dtype == DTYPE_F32 && pick(net, 0, 2) == 0)
        tuned.workload.size[KEY_WEIGHTS] = WEIGHTS_F16;
    add_product(net, &tuned, x, add_image(net, in->dtype, in->shape[1], in->shape[2], columns));
}

static void add_norm(Net *net, const Image *x) {
    const int64_t *shape = x->right.shape;
    Tuned tuned = by_rows(pick(net, 0, 2) ? &OP_LAYER_NORM : &OP_SOFTMAX, &x->right, shape[3]);
    add_kernel(net, &tuned, x, NULL, add_image(net, DTYPE_F32, shape[1], shape[2], shape[3]));
}

/* Makes a nest of the Map that was built last, as the passes do for a large one. */
static void lift_at_times(const Net *net, Node *node) {
    Lifted lifted;
    if (!pick(net, 0, 1) || !lift_nodes(&node, 1, net->images[0].right.shape, &lifted))
        return;
    Interner *interner = net->t.b->interner;
    *node = (Node){.kind = NODE_TUNED,
                   .inputs = interner_copy(interner, lifted.operands, sizeof lifted.operands),
                   .input_count = lifted.operand_count,
                   .operands = lifted.operand_count,
                   .outputs = node->outputs,
                   .output_count = 1,
                   .tuned = interner_copy(interner, &lifted.tuned, sizeof lifted.tuned)};
}

static void add_concat(Net *net, const Image *x) {
    const Image *other = earlier_like(net, &x->right, 0) ?: x;
    const Tensor *a = &x->right, *b = &other->right;
    int64_t first = a->shape[3], second = b->shape[3], both = first + second;
    Image *y = add_image(net, a->dtype, a->shape[1], a->shape[2], both);
    for (int64_t i = 0; i < tensor_count(&y->right); i++)
        dtype_store(a->dtype, y->right.data, i,
                    i % both < first
                        ? dtype_load(a->dtype, a->data, i / both * first + i % both)
                        : dtype_load(b->dtype, b->data, i / both * second + i % both - first));
    y->value = build_concat(net->t.b, (Value *[]){x->value, other->value}, 2, 3);
    lift_at_times(net, y->value->node);
}

static void add_half(Net *net, const Image *x) {
    const int64_t *shape = x->right.shape;
    Image *y = add_image(net, DTYPE_F32, shape[1], shape[2], shape[3]);
    for (int64_t i = 0; i < tensor_count(&y->right); i++)
        ((float *)y->right.data)[i] = ((float *)x->right.data)[i] / 2;
    y->value = build_with(net->t.b, EXPR_MUL, x->value, 0.5);
    lift_at_times(net, y->value->node);
}

/* It reads other rows than its own, so it can only start a chain. */
static void add_flip(Net *net, const Image *x) {
    const int64_t *shape = x->right.shape;
    Image *y = add_image(net, x->right.dtype, shape[1], shape[2], shape[3]);
    int64_t rows = shape[0] * shape[1], bytes = (int64_t)tensor_bytes(&y->right) / rows;
    for (int64_t row = 0; row < rows; row++)
        memcpy((char *)y->right.data + row * bytes,
               (char *)x->right.data + (row + shape[1] - 1 - row % shape[1] * 2) * bytes, bytes);
    y->value = build_reversed(net->t.b, x->value, 1);
}

typedef void Layer(Net *net, const Image *x);
static Layer *const REALS[] = {add_conv, add_conv,   add_conv, add_pool, add_dense,
                               add_norm, add_concat, add_half, add_flip, NULL};
static Layer *const BYTES[] = {add_conv, add_conv, add_conv, add_dense, add_concat, NULL};
static Layer *const ROWS[] = {add_dense, add_dense, add_norm, add_concat, add_half, NULL};

static void add_output(Net *net, const Image *image) {
    net->outputs[net->output_count++] = image;
    emitted_output(&net->t, image->value);
}

static void finish(Net *net) {
    add_output(net, last(net));
    net->program =
        (Program){.graph = net->t.b->graph, .samples = g_ptr_array_new_with_free_func(g_free)};
    int64_t expected_batch = pick(net, 1, 3);
    g_ptr_array_add(net->program.samples, g_memdup2(&expected_batch, sizeof expected_batch));
    g_autoptr(GError) error = NULL;
    if (builder_finish(net->t.b, &error) && graph_verify(net->program.graph, &error))
        host_target(&net->target, &error);
    assert_no_error(error);
    net->target.l2 = SMALL_L2;
}

static void add_random_layers(Net *net, Layer *const *layers) {
    int kinds = (int)g_strv_length((char **)layers);
    for (int i = 0; i < LAYERS; i++) {
        bool branches = i > 0 && pick(net, 0, 4) == 0;
        if (i > 0 && pick(net, 0, branches ? 1 : 5) == 0)
            add_output(net, last(net));
        layers[pick(net, 0, kinds - 1)](net, last(net) - branches);
    }
    finish(net);
}

static void assert_right(const Net *net, int index) {
    const Tensor *right = &net->outputs[index]->right;
    Tensor found = folder_output(net->t.folder, index);
    assert_int_equal(tensor_count(&found), tensor_count(right));
    for (int64_t i = 0; i < tensor_count(right); i++) {
        double x = dtype_load(found.dtype, found.data, i);
        double y = dtype_load(right->dtype, right->data, i);
        if (!(x == y || (isnan(x) && isnan(y)) || fabs(x - y) <= 1e-4 * (1 + fabs(y))))
            fail_msg("output %d has %g at %d, not %g, in\n%s", index, x, (int)i, y,
                     graph_format(net->program.graph));
    }
}

/* Takes the decisions, and returns the manifest's chains. */
static const json_t *check(Net *net, int threads, json_t *decisions) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Plan) plan = plan_default(&net->program, &net->target, threads);
    json_object_set_new(plan->decisions, "chains", decisions);
    g_clear_pointer(&net->t.folder, folder_close);
    scratch_free(net->t.scratch);
    CompileOptions options = {.folder = net->t.scratch = scratch_new(), .name = "model"};
    json_decref(program_compile(&net->program, plan, &options, &error));
    assert_no_error(error);
    net->t.folder = folder_open(net->t.scratch, &error);
    assert_no_error(error);
    for (int run = 0; run < 3; run++) {
        emitted_run(&net->t);
        for (int i = 0; i < net->output_count; i++)
            assert_right(net, i);
    }
    return folder_list(net->t.folder, "chains");
}

/* Each chain gets one of its listed sizes, or any other. Returns whether there were any. */
static bool check_random_bands(Net *net) {
    int threads = pick(net, 1, 3);
    g_autoptr(GArray) chains = program_chains(&net->program, &net->target, threads);
    if (chains->len == 0)
        return false;
    json_t *decisions = json_object();
    for (guint i = 0; i < chains->len; i++) {
        const Chain *chain = &g_array_index(chains, Chain, i);
        int64_t listed = pick(net, 0, 1) ? chain->rows[pick(net, 0, MOST_BAND_SIZES - 1)] : 0;
        int any = pick(net, 1, (int)chain->bands->height / pick(net, 1, 8) ?: 1);
        json_object_set_new(decisions, chain->name, json_integer(listed ?: any));
    }
    assert_int_equal(json_array_size(check(net, threads, decisions)), chains->len);
    return true;
}

static void check_family(DType dtype, Layer *const *layers, bool is_line, int rounds) {
    guint32 seed = 1000 * (guint32)number_from("HONE_TEST_SEED", 1) + is_line;
    rounds *= number_from("HONE_TEST_ROUNDS", 1);
    for (int done = 0, tries = 0; done < rounds; tries++) {
        assert_true(tries < 10 * rounds);
        g_autoptr(GRand) random = g_rand_new_with_seed(seed += 2);
        int64_t height = g_rand_int_range(random, 30, 90), width = g_rand_int_range(random, 7, 20);
        int64_t sizes[] = {g_rand_int_range(random, 1, 4), is_line ? 1 : height,
                           is_line ? height * width : width, g_rand_int_range(random, 5, 20)};
        sizes[3] *= dtype == DTYPE_U8 ? 2 : 1;
        g_autoptr(Net) net = net_new(seed, dtype, sizes, layers != ROWS && tries % 3 == 1);
        add_random_layers(net, layers);
        done += check_random_bands(net);
    }
}

static void test_images(G_GNUC_UNUSED void **state) {
    check_family(DTYPE_F32, REALS, false, 4);
}

static void test_signals(G_GNUC_UNUSED void **state) {
    check_family(DTYPE_F32, REALS, true, 1);
}

static void test_bytes(G_GNUC_UNUSED void **state) {
    check_family(DTYPE_U8, BYTES, false, 1);
}

static void test_rows(G_GNUC_UNUSED void **state) {
    check_family(DTYPE_F32, ROWS, false, 1);
}

static void test_the_plan_decides_and_the_manifest_tells(G_GNUC_UNUSED void **state) {
    g_autoptr(Net) net = net_new(1, DTYPE_F32, (int64_t[]){1, 40, 16, 16}, false);
    add_norm(net, last(net));
    add_half(net, last(net));
    finish(net);
    g_autoptr(GArray) chains = program_chains(&net->program, &net->target, 2);
    assert_int_equal(chains->len, 1);
    const Chain *chain = &g_array_index(chains, Chain, 0);
    assert_true(chain->usual > 0);

    const json_t *listed = json_array_get(check(net, 2, json_object()), 0);
    assert_int_equal(row_integer(listed, "rows"), chain->usual);
    const json_t *steps = folder_list(net->t.folder, "steps");
    const json_t *kernel = json_array_get(folder_list(net->t.folder, "kernels"), 0);
    assert_int_equal(json_array_size(steps), 1);
    assert_contains(row_text(json_array_get(steps, 0), "what"), "chain of 2: ");
    assert_contains(row_text(kernel, "workload"), "m=640 n=16");
    assert_string_equal(row_text(kernel, "chain"), chain->name);
    for (int i = 1; i < MOST_BAND_SIZES && chain->rows[i]; i++)
        check(net, 2, json_pack("{sI}", chain->name, (json_int_t)chain->rows[i]));

    assert_int_equal(json_array_size(check(net, 2, json_pack("{si}", chain->name, 0))), 0);
    const char *const UNUSABLE[] = {"-1", "641", "2.5", "\"4\"", "null", "[4]"};
    for (size_t i = 0; i < G_N_ELEMENTS(UNUSABLE); i++) {
        g_autoptr(json_t) decisions = json_pack("{s{so}}", "chains", chain->name,
                                                json_loads(UNUSABLE[i], JSON_DECODE_ANY, NULL));
        assert_int_equal(chain_rows(chain, decisions), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_plan_decides_and_the_manifest_tells),
        cmocka_unit_test(test_images),
        cmocka_unit_test(test_signals),
        cmocka_unit_test(test_bytes),
        cmocka_unit_test(test_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
