/* Layers rounded as decisions say, against the same networks unrounded, run by the interpreter. */
#include "base/runtime/hone_half.h"
#include "compiler/passes/passes.h"
#include "compiler/precision/precision.h"
#include "compiler/program_graph.h"
#include "tests/support/emitted.h"
#include "tests/support/interpreter.h"

/* The free size seeds the inputs too, so calibration never sees those of FRESH. */
enum { FIRST_SAMPLE = 2, SAMPLES = 4, FRESH = 7 };

typedef void Network(Sketch *s);

static Value *dense(Sketch *s, Value *x, const char *sizes, const char *bias) {
    Value *y = build_dense(s->b, x, sketch_weights(s, sizes));
    return bias ? build_binary(s->b, EXPR_ADD, y, sketch_weights(s, bias)) : y;
}

static Value *conv(Sketch *s, Value *x, const char *sizes, int groups, Activation activation) {
    Window window = window_new();
    window.padding = PAD_SAME_UPPER;
    Value *w = build_with(s->b, EXPR_MUL, sketch_weights(s, sizes), 0.4);
    return build_activation(s->b, activation, build_conv(s->b, x, w, NULL, &window, groups));
}

static Value *sum(Sketch *s, Value *x, Value *y, Activation activation) {
    return build_activation(s->b, activation, build_binary(s->b, EXPR_ADD, x, y));
}

static Value *image(Sketch *s) {
    return build_move_axis(s->b, sketch_input(s, "n,6,5,8"), -1, 1);
}

static Value *max_pool(Sketch *s, Value *x) {
    Window window = window_new();
    window.kernel[0] = window.stride[1] = window.kernel[1] = 2;
    window.before[1] = window.after[0] = 1;
    return build_max_pool(s->b, x, &window, NULL);
}

static void one_layer(Sketch *s) {
    build_output(s->b, "y", dense(s, sketch_input(s, "n,4,200"), "40,200", "40"));
}

static void residual_blocks(Sketch *s) {
    Value *x = max_pool(s, conv(s, image(s), "8,8,3,3", 1, ACT_RELU));
    Value *shortcut = conv(s, x, "12,8,1,1", 1, ACT_NONE);
    x = sum(s, conv(s, conv(s, x, "8,8,3,3", 1, ACT_RELU), "12,8,1,1", 1, ACT_NONE), shortcut,
            ACT_RELU);
    x = sum(s, conv(s, x, "12,12,3,3", 1, ACT_NONE), x, ACT_RELU);
    build_output(s->b, "y", conv(s, x, "4,12,1,1", 1, ACT_NONE));
}

static void branches(Sketch *s) {
    Value *x = conv(s, image(s), "8,8,1,1", 1, ACT_NONE);
    Value *parts[] = {conv(s, x, "4,8,1,1", 1, ACT_RELU), conv(s, x, "8,4,3,3", 2, ACT_RELU)};
    x = max_pool(s, build_concat(s->b, parts, 2, 1));
    build_output(s->b, "y", conv(s, x, "4,12,3,3", 1, ACT_NONE));
}

static void inverted_block(Sketch *s) {
    Value *x = conv(s, image(s), "8,8,1,1", 1, ACT_NONE);
    Value *wide = conv(s, x, "16,8,3,3", 1, ACT_NONE);
    wide = build_activation(s->b, ACT_RELU6, build_with(s->b, EXPR_MUL, wide, 6));
    wide = conv(s, wide, "16,1,3,3", 16, ACT_RELU6);
    x = sum(s, conv(s, wide, "8,16,1,1", 1, ACT_NONE), x, ACT_NONE);
    build_output(s->b, "y", conv(s, x, "8,8,1,1", 1, ACT_RELU6));
}

static void feed_forward(Sketch *s) {
    Value *x = sketch_input(s, "n,6,64");
    Value *hidden = build_activation(s->b, ACT_GELU, dense(s, x, "96,64", "96"));
    x = sum(s, dense(s, hidden, "64,96", NULL), x, ACT_NONE);
    build_output(s->b, "y",
                 sum(s, build_activation(s->b, ACT_RELU, dense(s, x, "64,64", "64")), x, ACT_NONE));
}

/* One channel is 300 times the others, and its weights as much smaller. */
static void outlier_channel(Sketch *s) {
    Value *factors =
        build_where(s->b, build_with(s->b, EXPR_EQ, sketch_ramp(s, DTYPE_I32, "64"), 5),
                    build_scalar(s->b, DTYPE_F32, 300), build_scalar(s->b, DTYPE_F32, 1));
    Value *x = build_binary(s->b, EXPR_MUL, sketch_input(s, "n,6,64"), factors);
    Value *w = build_binary(s->b, EXPR_DIV, sketch_weights(s, "32,64"), factors);
    build_output(s->b, "y", build_dense(s->b, x, w));
}

typedef struct {
    Sketch *s;
    Value *x;
} Inside;

static void either_layer(Builder *b, bool branch, Value **results, void *context) {
    const Inside *in = context;
    results[0] = dense(in->s, build_with(b, EXPR_MUL, in->x, branch ? 1 : 2), "64,64", NULL);
}

/* Trip t multiplies its input by t + 1. The second side of its If never runs. */
static void trip(Builder *b, Dim counter, Value *const *carried, Value **results, void *context) {
    Inside in = *(const Inside *)context;
    Value *factor =
        build_cast(b, build_from_dims(b, (Dim[]){dim_affine(counter, 1, 1)}, 1), DTYPE_F32);
    in.x = build_binary(b, EXPR_MUL, in.x, factor);
    Value *always = build_with(b, EXPR_LT, build_reduce(b, REDUCE_MAX, in.x, 3, false), 1000);
    Value *y = NULL;
    build_if(b, always, either_layer, &in, 1, &y);
    results[0] = NULL;
    results[1] = build_binary(b, EXPR_ADD, carried[0], y);
}

static void control_flow(Sketch *s) {
    Inside in = {s, sketch_input(s, "n,64")};
    LoopSpec loop = {
        .trips = build_dim(s->b, 3), .initial = &in.x, .carried = 1, .body = trip, .context = &in};
    Value *y = NULL;
    build_loop(s->b, &loop, &y);
    build_output(s->b, "y", y);
}

/* Takes the decisions. */
static Sketch try_decisions(Network *network, json_t *decisions, GError **error) {
    Sketch s = sketch_new(1);
    network(&s);
    assert_no_error(s.b->error);
    s.graph->decisions = decisions;
    graph_optimise(s.graph, NULL, error);
    return s;
}

static Sketch decided(Network *network, json_t *decisions) {
    g_autoptr(GError) error = NULL;
    Sketch s = try_decisions(network, decisions, &error);
    assert_no_error(error);
    return s;
}

static const GArray *layers_of(const Sketch *s) {
    return program_roundable(&(Program){.graph = s->graph});
}

static const RoundableLayer *layer_at(const Sketch *s, guint i) {
    return &g_array_index(layers_of(s), RoundableLayer, i);
}

static json_t *calibrate_with(Network *network, float outlier) {
    g_auto(Sketch) s = decided(network, json_pack("{sb}", "observe", true));
    s.outlier = outlier;
    g_autoptr(Calibration) calibration = calibration_new(&(Program){.graph = s.graph});
    for (int size = FIRST_SAMPLE; size < FIRST_SAMPLE + SAMPLES; size++) {
        g_autoptr(GPtrArray) outputs = sketch_run(&s, size);
        g_autofree Tensor *tensors = g_new0(Tensor, outputs->len);
        for (guint i = 0; i < outputs->len; i++) {
            const Value *y = outputs->pdata[i];
            tensors[i] = (Tensor){y->dtype, 1, {value_count(y)->low}, (void *)y->data};
        }
        calibration_add(calibration, tensors, (int)outputs->len);
    }
    return calibration_finish(calibration);
}

/* `format` for the layers in the mask that can take it. */
static json_t *assignment(Network *network, const json_t *calibration, Format format,
                          unsigned mask) {
    g_auto(Sketch) s = decided(network, NULL);
    json_t *precision = json_object();
    for (guint i = 0; i < layers_of(&s)->len; i++)
        if (mask >> i & 1 && layer_at(&s, i)->formats >> format & 1)
            json_object_set_new(precision, layer_at(&s, i)->name, json_string(format_name(format)));
    return json_pack("{so sO*}", "precision", precision, "calibration", calibration);
}

static double distance(Sketch *actual, Sketch *expected) {
    g_autoptr(GPtrArray) first = sketch_run(actual, FRESH), second = sketch_run(expected, FRESH);
    const Value *x = first->pdata[0], *y = second->pdata[0];
    assert_int_equal(value_count(x)->low, value_count(y)->low);
    double error = 0, norm = 0;
    for (int64_t i = 0; i < value_count(y)->low; i++) {
        double wanted = dtype_load(y->dtype, y->data, i);
        error += pow(dtype_load(x->dtype, x->data, i) - wanted, 2);
        norm += wanted * wanted;
    }
    return sqrt(error / norm);
}

static void assert_between(double number, double least, double most) {
    if (!(number >= least && number <= most))
        fail_msg("%g is not from %g to %g", number, least, most);
}

static int count_in_graph(const Sketch *s, const char *pattern) {
    g_autofree char *text = graph_format(s->graph);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    int count = 0;
    for (char **line = lines; *line; line++)
        count += g_regex_match_simple(pattern, *line, 0, 0);
    return count;
}

/* Uniform numbers in L levels have a relative error of 1 / L, and two such errors add in squares.
 * The input of int8 also has headroom. */
static void each_format_has_the_error_of_its_steps(G_GNUC_UNUSED void **state) {
    static const struct {
        double error;
        const char *workload;
    } EXPECTED[FORMAT_LIMIT] = {
        [FORMAT_F16] = {0x1p-12, "weights=f16"},
        [FORMAT_W8] = {1.0 / 255, "weights=u8 group=64\\)"},
        [FORMAT_W4] = {1.0 / 15, "weights=u4 group=64 zeros=points\\)"},
        [FORMAT_W8A8] = {M_SQRT2 / 255, "weights=u8 group=112 round_x=1"},
        [FORMAT_W4A8] = {1.0 / 15, "weights=u4 .*round_x=1"},
        [FORMAT_INT8] = {2.0 / 255, "dtype=u8 out=f32"},
    };
    g_autoptr(json_t) calibration = calibrate_with(one_layer, 0);
    g_auto(Sketch) exact = decided(one_layer, NULL);
    for (Format format = FORMAT_F16; format < FORMAT_LIMIT; format++)
        for (int calibrated = format == FORMAT_INT8; calibrated < 2; calibrated++) {
            g_auto(Sketch) s = decided(
                one_layer, assignment(one_layer, calibrated ? calibration : NULL, format, 1));
            assert_int_equal(count_in_graph(&s, EXPECTED[format].workload), 1);
            assert_between(distance(&s, &exact) / EXPECTED[format].error, 0.5, 1.2);
            assert_string_equal(layer_at(&s, 0)->name, layer_at(&exact, 0)->name);
            assert_int_equal(layer_at(&s, 0)->formats, layer_at(&exact, 0)->formats);
        }
}

static void tensors_stay_in_bytes_between_layers(G_GNUC_UNUSED void **state) {
    static Network *const NETWORKS[] = {residual_blocks, branches, inverted_block};
    for (size_t i = 0; i < G_N_ELEMENTS(NETWORKS); i++) {
        g_autoptr(json_t) calibration = calibrate_with(NETWORKS[i], 0);
        g_auto(Sketch) s =
            decided(NETWORKS[i], assignment(NETWORKS[i], calibration, FORMAT_INT8, ~0U));
        assert_int_equal(count_in_graph(&s, "dtype=u8"), layers_of(&s)->len);
        assert_int_equal(count_in_graph(&s, "out=f32"), 1);
        assert_int_equal(count_in_graph(&s, "round\\("), 1);
        assert_int_equal(count_in_graph(&s, "max_pool|f32\\(%"), 0);
    }
}

static Sketch switched(Network *network, const json_t *calibration) {
    g_auto(Sketch) exact = decided(network, NULL);
    json_t *switches = json_object();
    for (guint i = 0; i < layers_of(&exact)->len; i++) {
        json_t *formats = json_array();
        for (Format format = 0; format < FORMAT_LIMIT; format++)
            if (layer_at(&exact, i)->formats >> format & 1)
                json_array_append_new(formats, json_string(format_name(format)));
        json_object_set_new(switches, layer_at(&exact, i)->name, formats);
    }
    return decided(network, json_pack("{so sO}", "switches", switches, "calibration", calibration));
}

/* The interpreter makes up its inputs, so the switches become a constant. */
static int32_t *take_switches(Sketch *s) {
    GPtrArray *inputs = s->graph->main->parameters;
    Value *switches = g_ptr_array_steal_index(inputs, inputs->len - 1);
    assert_int_equal(value_count(switches)->low, layers_of(s)->len);
    int32_t *data = g_new0(int32_t, layers_of(s)->len);
    switches->data = data;
    switches->bytes = g_bytes_new_take(data, layers_of(s)->len * sizeof *data);
    return data;
}

/* Each of up to 6 layers rounds its input, weights and residual, each by about 1 in 200. A value at
 * a tie may round the other way under switches, and such a difference grows from layer to layer. */
static void check_assignments(Network *network, Format format, GRand *random) {
    g_autoptr(json_t) calibration = calibrate_with(network, 0);
    g_auto(Sketch) exact = decided(network, NULL);
    g_auto(Sketch) any = switched(network, calibration);
    int32_t *switches = take_switches(&any);
    assert_between(distance(&any, &exact), 0, 0);
    for (int round = 0; round < 8; round++) {
        unsigned mask = round ? g_rand_int(random) : ~0U;
        mask |= g_rand_int(random);
        g_auto(Sketch) s = decided(network, assignment(network, calibration, format, mask));
        for (guint i = 0; i < layers_of(&exact)->len; i++)
            switches[i] = mask >> i & 1 ? (int32_t)format : FORMAT_EXACT;
        double error = distance(&s, &exact);
        assert_between(error, round ? 0 : 1e-3, 0.04);
        assert_between(distance(&any, &s), 0, error / 4);
    }
}

static void mixed_assignments_are_close_and_switches_predict_them(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static Network *const NETWORKS[] = {residual_blocks, branches, inverted_block, feed_forward,
                                        control_flow};
    for (size_t i = 0; i < G_N_ELEMENTS(NETWORKS); i++)
        check_assignments(NETWORKS[i], FORMAT_INT8, random);
    check_assignments(feed_forward, FORMAT_W8A8, random);
    check_assignments(control_flow, FORMAT_W8, random);
}

/* With one step for the whole tensor, the other channels would all round to 0. */
static void an_outlier_channel_leaves_the_others_their_digits(G_GNUC_UNUSED void **state) {
    g_autoptr(json_t) calibration = calibrate_with(outlier_channel, 0);
    g_auto(Sketch) exact = decided(outlier_channel, NULL);
    g_auto(Sketch) s =
        decided(outlier_channel, assignment(outlier_channel, calibration, FORMAT_INT8, 1));
    assert_between(distance(&s, &exact), 1e-3, 0.02);
}

static void statistics_are_those_of_every_trip(G_GNUC_UNUSED void **state) {
    enum { CHANNELS = 64, ROWS = 5 };
    g_auto(Emitted) t = emitted_new();
    Graph *graph = t.b->graph;
    control_flow(&(Sketch){.graph = graph, .b = t.b, .random = t.random});
    graph->decisions = json_pack("{sb}", "observe", true);
    assert_true(graph_optimise(graph, NULL, NULL));
    const float *x =
        emitted_feed(&t, graph->input_names->pdata[0], DTYPE_F32, SIZES(ROWS, CHANNELS))->data;
    emitted_compile(&t, 1, SIZES(ROWS));
    emitted_run(&t);
    assert_int_equal(graph->observed, 2);
    const double *seen = folder_output(t.folder, 1).data;
    for (int c = 0; c < CHANNELS; c++) {
        double expected[] = {-INFINITY, -INFINITY, 0, 0, 0};
        for (int i = 0; i < 3 * ROWS; i++) {
            int factor = i / ROWS + 1;
            double number = x[i % ROWS * CHANNELS + c] * (double)factor;
            expected[0] = fmax(expected[0], number);
            expected[1] = fmax(expected[1], -number);
            expected[2] += number;
            expected[3] += number * number;
            expected[4]++;
        }
        for (size_t row = 0; row < G_N_ELEMENTS(expected); row++)
            assert_between(seen[row * CHANNELS + c] - expected[row], -1e-4, 1e-4);
    }
}

static void silent_channel(Sketch *s) {
    Value *x = build_binary(s->b, EXPR_MUL, sketch_input(s, "n,6,64"),
                            build_with(s->b, EXPR_MIN, sketch_ramp(s, DTYPE_F32, "64"), 1));
    build_output(s->b, "y", dense(s, build_activation(s->b, ACT_RELU, x), "8,64", NULL));
}

static void a_silent_channel_has_room(G_GNUC_UNUSED void **state) {
    g_autoptr(json_t) calibration = calibrate_with(silent_channel, 0);
    gsize length = 0;
    g_autofree uint16_t *stored =
        (uint16_t *)g_base64_decode(row_text(calibration, "dense0.x"), &length);
    assert_int_equal(length, sizeof *stored * 4 * 64);
    assert_int_equal(stored[0], 0);
    assert_between(hone_bf16_to_f32(stored[64]), 0.15, 3);
    assert_between(hone_bf16_to_f32(stored[65]), 0.9, 3);
}

static void what_was_not_measured_stays_exact(G_GNUC_UNUSED void **state) {
    static const float OUTLIERS[] = {NAN, INFINITY, 1e30F};
    g_auto(Sketch) exact = decided(one_layer, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(OUTLIERS); i++) {
        g_autoptr(json_t) calibration = calibrate_with(one_layer, OUTLIERS[i]);
        g_auto(Sketch) s = decided(one_layer, assignment(one_layer, calibration, FORMAT_INT8, 1));
        assert_false(layer_at(&s, 0)->formats >> FORMAT_INT8 & 1);
        assert_between(distance(&s, &exact), 0, 0);
    }
    g_autoptr(json_t) calibration = calibrate_with(control_flow, 0);
    assert_true(json_is_null(json_object_get(calibration, "dense1.x")));
}

static void unusual_weights(Sketch *s) {
    Builder *b = s->b;
    Value *x = sketch_input(s, "n,64"), *w = sketch_weights(s, "64,64");
    Value *halves = build_unary(b, EXPR_ROUND, build_with(b, EXPR_MUL, w, 100));
    build_output(b, "halves", build_dense(b, x, halves));
    build_output(b, "large", build_dense(b, x, build_with(b, EXPR_MUL, w, 1e7)));
    build_output(b, "infinite", build_dense(b, x, build_with(b, EXPR_DIV, w, 0)));
    build_output(b, "small", dense(s, x, "8,64", NULL));
    build_output(b, "variable", build_dense(b, x, sketch_input(s, "64,64")));
}

static void formats_suit_the_weights(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = decided(unusual_weights, NULL);
    unsigned all = (1U << FORMAT_LIMIT) - 1, f16 = 1U << FORMAT_F16;
    assert_int_equal(layers_of(&s)->len, 3);
    assert_int_equal(layer_at(&s, 0)->formats, all & ~f16);
    assert_int_equal(layer_at(&s, 1)->formats, all & ~f16);
    assert_int_equal(layer_at(&s, 2)->formats, 1U << FORMAT_EXACT | 1U << FORMAT_INT8);
    const Node *node = s.graph->main->nodes->pdata[layer_at(&s, 2)->node];
    assert_int_equal(node->tuned->workload.size[KEY_N], 8);
    g_auto(Sketch) narrower =
        decided(unusual_weights, assignment(unusual_weights, NULL, FORMAT_W8, 1));
    assert_between(distance(&narrower, &s), 0, 1.0 / 255);
}

static void tied_embedding(Sketch *s) {
    Value *table = sketch_weights(s, "64,64");
    Value *position =
        build_cast(s->b, build_with(s->b, EXPR_MUL, sketch_input(s, "n"), 60), DTYPE_I64);
    Value *x = build_gather(s->b, table, position, 0);
    build_output(s->b, "x", x);
    build_output(s->b, "y", build_dense(s->b, x, table));
}

static void a_tied_embedding_stays_exact(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) exact = decided(tied_embedding, NULL);
    g_auto(Sketch) s = decided(tied_embedding, assignment(tied_embedding, NULL, FORMAT_W4, 1));
    assert_int_equal(count_in_graph(&exact, "weights=tied"), 1);
    assert_int_equal(count_in_graph(&s, "weights=u4"), 1);
    assert_between(distance(&s, &exact), 0, 0);
}

static void byte_weights(Sketch *s) {
    Builder *b = s->b;
    Value *codes =
        build_cast(b, build_with(b, EXPR_MUL, sketch_weights(s, "64,64"), 127), DTYPE_I8);
    Value *w = build_with(b, EXPR_MUL, build_cast(b, codes, DTYPE_F32), 0.01);
    build_output(b, "y", build_dense(b, sketch_input(s, "n,64"), w));
}

static void weights_in_bytes_go_narrower_or_round_their_input(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) exact = decided(byte_weights, NULL);
    assert_int_equal(layer_at(&exact, 0)->formats & (1U << FORMAT_F16 | 1U << FORMAT_W8), 0);
    g_auto(Sketch) w4 = decided(byte_weights, assignment(byte_weights, NULL, FORMAT_W4, 1));
    assert_between(distance(&w4, &exact) * 15, 0.5, 1.2);
    g_auto(Sketch) w8a8 = decided(byte_weights, assignment(byte_weights, NULL, FORMAT_W8A8, 1));
    assert_between(distance(&w8a8, &exact) * 255, 0.5, 1.2);
}

static void bad_decisions_are_refused(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"{'precision': []}", "is not an object"},
        {"{'precision': {'dense9': 'w8'}}", "a layer that is not there"},
        {"{'precision': {'dense0': 'w3'}}", "cannot take the format \"w3\""},
        {"{'precision': {'dense0': 4}}", "cannot take the format"},
        {"{'precision': {'dense0': 'int8'}}", "without a calibration"},
        {"{'precision': {'dense0': 'int8'}, 'calibration': {}}", "missing or damaged"},
        {"{'precision': {'dense0': 'w8'}, 'calibration': 3}", "missing or damaged"},
        {"{'precision': {}, 'calibration': {'dense0.x': 'AAAA'}}", "missing or damaged"},
        {"{'switches': {'dense0': 'w8'}}", "not a list"},
        {"{'switches': {}, 'precision': {'dense0': 'w8'}}", "exclude each other"},
        {"{'observe': 1}", "neither true nor false"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text = g_strdelimit(g_strdup(CASES[i][0]), "'", '"');
        g_autoptr(GError) error = NULL;
        Sketch s = try_decisions(one_layer, json_loads(text, 0, NULL), &error);
        sketch_clear(&s);
        assert_contains(error ? error->message : text, CASES[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_format_has_the_error_of_its_steps),
        cmocka_unit_test(tensors_stay_in_bytes_between_layers),
        cmocka_unit_test(mixed_assignments_are_close_and_switches_predict_them),
        cmocka_unit_test(an_outlier_channel_leaves_the_others_their_digits),
        cmocka_unit_test(statistics_are_those_of_every_trip),
        cmocka_unit_test(a_silent_channel_has_room),
        cmocka_unit_test(what_was_not_measured_stays_exact),
        cmocka_unit_test(formats_suit_the_weights),
        cmocka_unit_test(a_tied_embedding_stays_exact),
        cmocka_unit_test(weights_in_bytes_go_narrower_or_round_their_input),
        cmocka_unit_test(bad_decisions_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
