/* The built-in operators. builtin.h says what each computes. */
#include "schedules/operators/integers.h"
#include "schedules/operators/reference.h"
#include "schedules/operators/strips.h"
#include "schedules/template.h"

#include <inttypes.h>
#include <math.h>

enum { MAX_SIZE = INT32_MAX, MAX_WINDOW = 1 << 16 };

static const char *const RESIDUALS[] = {"none", "before", "after", NULL};
static const char *const INTEGER_RESIDUALS[] = {"none", "before", "after", "real", NULL};
static const char *const ACTIVATIONS[] = {"none",        "relu",      "relu6", "sigmoid",
                                          "tanh",        "silu",      "gelu",  "gelu_tanh",
                                          "hardsigmoid", "hardswish", NULL};
static const char *const STORED[] = {"f32", "u8", "i8", NULL};
static const char *const WEIGHT_TYPES[] = {"f32", "tied", "f16", "bf16", "u8",
                                           "u4",  "u2",   "nf4", "fp4",  NULL};
static const char *const ZERO_FORMS[] = {"middle", "points", "offsets", NULL};
static const char *const CACHE_TYPES[] = {"f32", "f16", "bf16", NULL};
static const char *const OUTPUTS[] = {"same", "f32", "i32", NULL};

#define SIZE(text, index, weight)                                                                  \
    { text, index, 1, true, 1, MAX_SIZE, .doubling = (weight) }
#define OPTION(text, index, last, names, weight)                                                   \
    { text, index, 1, false, 0, last, .change = (weight), .words = (names) }

static const Parameter B = SIZE("b", KEY_B, 0.5);
static const Parameter HEADS = SIZE("heads", KEY_HEADS, 0.5);
static const Parameter M = SIZE("m", KEY_M, 1);
static const Parameter N = SIZE("n", KEY_N, 1);
static const Parameter K = SIZE("k", KEY_K, 1);
static const Parameter H = SIZE("h", KEY_H, 0.5);
static const Parameter W = SIZE("w", KEY_W, 0.5);
static const Parameter C = SIZE("c", KEY_C, 0.75);
static const Parameter F = SIZE("f", KEY_F, 0.75);
static const Parameter KERNEL = {"kernel", KEY_KERNEL_H, 2, true, 1, MAX_WINDOW, 1, .change = 1};
static const Parameter STRIDE = {"stride", KEY_STRIDE_H, 2, false, 1, MAX_WINDOW, .change = 1};
static const Parameter PAD = {"pad", KEY_PAD_TOP, 4, false, 0, MAX_WINDOW, .change = 0.05};
static const Parameter DILATION = {"dilation", KEY_DILATION_H, 2,          false,
                                   1,          MAX_WINDOW,     .change = 1};
static const Parameter GROUPS = {"groups", KEY_GROUPS, 1,   false,
                                 1,        MAX_SIZE,   0.5, .least_apart = true};
static const Parameter D = SIZE("d", KEY_D, 0.25);
static const Parameter KERNEL_D = {"kernel_d", KEY_KERNEL_D, 1, true,
                                   1,          MAX_WINDOW,   1, .change = 1};
static const Parameter STRIDE_D = {"stride_d", KEY_STRIDE_D, 1, false, 1,
                                   MAX_WINDOW, .change = 0.5};
static const Parameter PAD_FRONT = OPTION("pad_front", KEY_PAD_FRONT, MAX_WINDOW, NULL, 0.05);
static const Parameter PAD_BACK = OPTION("pad_back", KEY_PAD_BACK, MAX_WINDOW, NULL, 0.05);
static const Parameter DILATION_D = {"dilation_d", KEY_DILATION_D, 1, false, 1,
                                     MAX_WINDOW,   .change = 0.5};
static const Parameter COUNT_PAD = OPTION("count_pad", KEY_COUNT_PAD, 1, NULL, 0.05);
static const Parameter MASK = OPTION("mask", KEY_MASK, 1, NULL, 0.1);
static const Parameter SHARE = {"share", KEY_SHARE, 1, false, 1, MAX_SIZE, .change = 0.1};
static const Parameter CACHE = OPTION("cache", KEY_CACHE, CACHE_BF16, CACHE_TYPES, 0.1);
static const Parameter RMS = OPTION("rms", KEY_RMS, 1, NULL, 0.05);
static const Parameter BIAS = OPTION("bias", KEY_BIAS, 1, NULL, 0.02);
static const Parameter RESIDUAL = OPTION("residual", KEY_RESIDUAL, RESIDUAL_AFTER, RESIDUALS, 0.1);
static const Parameter INTEGER_RESIDUAL =
    OPTION("residual", KEY_RESIDUAL, RESIDUAL_REAL, INTEGER_RESIDUALS, 0.1);
static const Parameter ACT = OPTION("act", KEY_ACT, ACT_LIMIT - 1, ACTIVATIONS, 0.05);
static const Parameter DTYPE = {"dtype",       KEY_DTYPE,      1, true, STORED_U8, STORED_I8,
                                .change = 0.1, .words = STORED};
static const Parameter OUT = OPTION("out", KEY_OUT, OUT_I32, OUTPUTS, 0.1);
static const Parameter WEIGHTS = OPTION("weights", KEY_WEIGHTS, WEIGHTS_FP4, WEIGHT_TYPES, 0.2);
static const Parameter GROUP = OPTION("group", KEY_GROUP, MAX_GROUP, NULL, 0.05);
static const Parameter ZEROS = OPTION("zeros", KEY_ZEROS, ZEROS_OFFSETS, ZERO_FORMS, 0.05);
static const Parameter ROUND_X = OPTION("round_x", KEY_ROUND_X, 1, NULL, 1);
G_STATIC_ASSERT((int)KEY_LIMIT <= MAX_KEYS);

#define PARAMETERS(...) ((const Parameter *const[]){__VA_ARGS__, NULL})
#define TEMPLATES(...) ((const Template *const[]){__VA_ARGS__, NULL})
#define SHAPE(rank, ...) ((Tensor){DTYPE_F32, rank, {__VA_ARGS__}, NULL})

static int64_t window_output(const Workload *workload, int axis) {
    const int64_t *size = workload->size + axis;
    int64_t room = size[KEY_H] + size[KEY_PAD_TOP] + size[KEY_PAD_BOTTOM] -
                   (size[KEY_KERNEL_H] - 1) * size[KEY_DILATION_H] - 1;
    return room < 0 ? 0 : room / size[KEY_STRIDE_H] + 1;
}

int64_t window_output_height(const Workload *workload) {
    return window_output(workload, 0);
}

int64_t window_output_width(const Workload *workload) {
    return window_output(workload, 1);
}

int64_t window_output_depth(const Workload *workload) {
    const int64_t *size = workload->size;
    if (workload->op != &OP_CONV3D)
        return 1;
    int64_t room = size[KEY_D] + size[KEY_PAD_FRONT] + size[KEY_PAD_BACK] -
                   (size[KEY_KERNEL_D] - 1) * size[KEY_DILATION_D] - 1;
    return room < 0 ? 0 : room / size[KEY_STRIDE_D] + 1;
}

int64_t window_taps(const Workload *workload) {
    return workload->op == &OP_CONV3D ? workload->size[KEY_KERNEL_D] : 1;
}

int64_t workload_rows(const Workload *workload) {
    const int64_t *size = workload->size;
    if (!size[KEY_KERNEL_H])
        return size[KEY_M];
    return size[KEY_N] * window_output_depth(workload) * window_output_height(workload) *
           window_output_width(workload);
}

static bool check_window(const Workload *workload, GError **error) {
    if (window_output_height(workload) < 1 || window_output_width(workload) < 1 ||
        window_output_depth(workload) < 1)
        return fail(error, HONE_INPUT,
                    "the kernel, with its dilation, is larger than the padded image");
    return true;
}

static bool check_conv(const Workload *workload, GError **error) {
    const int64_t *size = workload->size;
    if (size[KEY_C] % size[KEY_GROUPS] || size[KEY_F] % size[KEY_GROUPS])
        return fail(error, HONE_INPUT,
                    "groups=%" PRId64 " must divide both c=%" PRId64 " and f=%" PRId64,
                    size[KEY_GROUPS], size[KEY_C], size[KEY_F]);
    return check_window(workload, error) && (!size[KEY_DTYPE] || integer_check(workload, error));
}

static int product_operands(const Workload *workload, Operand *operands, Tensor x, Operand w,
                            Tensor y) {
    if (workload->size[KEY_DTYPE])
        return integer_operands(workload, operands, x, w.tensor, y);
    int count = 0;
    operands[count++] = (Operand){"x", ROLE_INPUT, x};
    operands[count++] = w;
    if (workload->size[KEY_BIAS])
        operands[count++] = (Operand){"bias", ROLE_INPUT, SHAPE(1, y.shape[y.rank - 1])};
    if (workload->size[KEY_RESIDUAL])
        operands[count++] = (Operand){"residual", ROLE_INPUT, y};
    operands[count++] = (Operand){"y", ROLE_OUTPUT, y};
    return count;
}

static int dense_operands(const Workload *workload, Operand *operands) {
    int64_t m = workload->size[KEY_M], n = workload->size[KEY_N], k = workload->size[KEY_K];
    Tensor w =
        workload->size[KEY_WEIGHTS] ? strips_tensor(workload_strips(workload)) : SHAPE(2, n, k);
    return product_operands(workload, operands, SHAPE(2, m, k), (Operand){"w", ROLE_WEIGHTS, w},
                            SHAPE(2, m, n));
}

static int batch_matmul_operands(const Workload *workload, Operand *operands) {
    const int64_t *size = workload->size;
    int64_t b = size[KEY_B], m = size[KEY_M], n = size[KEY_N], k = size[KEY_K];
    return product_operands(workload, operands, SHAPE(3, b, m, k),
                            (Operand){"w", ROLE_INPUT, SHAPE(3, b, k, n)}, SHAPE(3, b, m, n));
}

static Tensor input_image(const Workload *workload) {
    const int64_t *size = workload->size;
    return SHAPE(4, size[KEY_N], size[KEY_H], size[KEY_W], size[KEY_C]);
}

static Tensor output_image(const Workload *workload, Key channels) {
    return SHAPE(4, workload->size[KEY_N], window_output_height(workload),
                 window_output_width(workload), workload->size[channels]);
}

static int conv2d_operands(const Workload *workload, Operand *operands) {
    const int64_t *size = workload->size;
    Tensor w = SHAPE(4, size[KEY_F], size[KEY_KERNEL_H], size[KEY_KERNEL_W],
                     size[KEY_C] / size[KEY_GROUPS]);
    return product_operands(workload, operands, input_image(workload),
                            (Operand){"w", ROLE_WEIGHTS, w}, output_image(workload, KEY_F));
}

static int conv3d_operands(const Workload *workload, Operand *operands) {
    const int64_t *size = workload->size;
    Tensor x = SHAPE(5, size[KEY_N], size[KEY_D], size[KEY_H], size[KEY_W], size[KEY_C]);
    Tensor w = SHAPE(5, size[KEY_F], size[KEY_KERNEL_H], size[KEY_KERNEL_W], size[KEY_KERNEL_D],
                     size[KEY_C] / size[KEY_GROUPS]);
    Tensor y = SHAPE(5, size[KEY_N], window_output_depth(workload), window_output_height(workload),
                     window_output_width(workload), size[KEY_F]);
    return product_operands(workload, operands, x, (Operand){"w", ROLE_WEIGHTS, w}, y);
}

static int pooling_operands(const Workload *workload, Operand *operands) {
    operands[0] = (Operand){"x", ROLE_INPUT, input_image(workload)};
    operands[1] = (Operand){"y", ROLE_OUTPUT, output_image(workload, KEY_C)};
    return 2;
}

static int softmax_operands(const Workload *workload, Operand *operands) {
    operands[0] =
        (Operand){"x", ROLE_INPUT, SHAPE(2, workload->size[KEY_M], workload->size[KEY_N])};
    operands[1] = (Operand){"y", ROLE_OUTPUT, operands[0].tensor};
    return 2;
}

static int layer_norm_operands(const Workload *workload, Operand *operands) {
    operands[0] =
        (Operand){"x", ROLE_INPUT, SHAPE(2, workload->size[KEY_M], workload->size[KEY_N])};
    operands[1] = (Operand){"scale", ROLE_INPUT, SHAPE(1, workload->size[KEY_N])};
    operands[2] = (Operand){"bias", ROLE_INPUT, operands[1].tensor};
    operands[3] = (Operand){"y", ROLE_OUTPUT, operands[0].tensor};
    return 4;
}

static int moments_operands(const Workload *workload, Operand *operands) {
    const int64_t *size = workload->size;
    operands[0] = (Operand){"x", ROLE_INPUT, SHAPE(3, size[KEY_N], size[KEY_M], size[KEY_C])};
    operands[1] = (Operand){"y", ROLE_OUTPUT, SHAPE(3, size[KEY_N], 2, size[KEY_C])};
    return 2;
}

static bool check_attention(const Workload *workload, GError **error) {
    const int64_t *size = workload->size;
    if (size[KEY_HEADS] % size[KEY_SHARE])
        return fail(error, HONE_INPUT, "share=%" PRId64 " must divide heads=%" PRId64,
                    size[KEY_SHARE], size[KEY_HEADS]);
    if (size[KEY_CACHE] && size[KEY_K] > MOST_HALF_CACHE_DEPTH)
        return fail(error, HONE_INPUT, "a cache of f16 or bf16 needs k of at most %d",
                    MOST_HALF_CACHE_DEPTH);
    return true;
}

DType attention_cache_type(const Workload *workload) {
    static const DType TYPES[] = {DTYPE_F32, DTYPE_F16, DTYPE_BF16};
    return TYPES[workload->size[KEY_CACHE]];
}

static int attention_operands(const Workload *workload, Operand *operands) {
    const int64_t *size = workload->size;
    Tensor queries = SHAPE(4, size[KEY_B], size[KEY_M], size[KEY_HEADS], size[KEY_K]);
    Tensor keys =
        SHAPE(4, size[KEY_B], size[KEY_N], size[KEY_HEADS] / size[KEY_SHARE], size[KEY_K]);
    keys.dtype = attention_cache_type(workload);
    int count = 0;
    operands[count++] = (Operand){"q", ROLE_INPUT, queries};
    operands[count++] = (Operand){"key", ROLE_INPUT, keys};
    operands[count++] = (Operand){"v", ROLE_INPUT, keys};
    if (size[KEY_MASK])
        operands[count++] =
            (Operand){"mask", ROLE_INPUT, SHAPE(3, size[KEY_B], size[KEY_M], size[KEY_N])};
    operands[count++] = (Operand){"y", ROLE_OUTPUT, queries};
    return count;
}

static double output_count(const Workload *workload) {
    Operand operands[MAX_OPERANDS];
    return (double)tensor_count(&operands[workload_operands(workload, operands) - 1].tensor);
}

static double window_cells(const Workload *workload) {
    return (double)(workload->size[KEY_KERNEL_H] * workload->size[KEY_KERNEL_W] *
                    window_taps(workload));
}

double product_terms(const Workload *workload) {
    if (!workload->size[KEY_GROUPS])
        return (double)workload->size[KEY_K];
    return window_cells(workload) * (double)workload->size[KEY_C] /
           (double)workload->size[KEY_GROUPS];
}

static double product_flops(const Workload *workload) {
    return 2 * product_terms(workload) * output_count(workload);
}

static double pooling_flops(const Workload *workload) {
    return window_cells(workload) * output_count(workload);
}

/* Nominal: an exponential counts as one operation. */
static double row_flops(const Workload *workload) {
    return 5 * output_count(workload);
}

static double moments_flops(const Workload *workload) {
    return 2 * (double)workload->size[KEY_M] * output_count(workload);
}

static double attention_flops(const Workload *workload) {
    return 4 * (double)workload->size[KEY_N] * output_count(workload);
}

static void scale(Tensor *tensor, double factor) {
    for (int64_t i = tensor_count(tensor); i-- > 0;)
        ((float *)tensor->data)[i] *= (float)factor;
}

/* Gives the sums a variance of 1, where activations bend and one tolerance suits all sizes. */
static bool fill_product(const Workload *workload, Tensor *operands, G_GNUC_UNUSED GError **error) {
    if (workload->size[KEY_WEIGHTS])
        strips_fill(workload_strips(workload), operands[1].data);
    else
        scale(&operands[1], 3 / sqrt(product_terms(workload)));
    return true;
}

static bool fill_wider(G_GNUC_UNUSED const Workload *workload, Tensor *operands,
                       G_GNUC_UNUSED GError **error) {
    scale(&operands[0], 6);
    return true;
}

#define IMAGE_KEYS (KEY_BIT(KEY_N) | KEY_BIT(KEY_H) | KEY_BIT(KEY_W))
#define ROW_KEYS (KEY_BIT(KEY_M) | KEY_BIT(KEY_N))

const Operator OP_DENSE = {
    .name = "dense",
    .parameters =
        PARAMETERS(&M, &N, &K, &BIAS, &RESIDUAL, &ACT, &WEIGHTS, &GROUP, &ZEROS, &ROUND_X),
    .free_keys = KEY_BIT(KEY_M),
    .integer_form = &OP_DENSE_INT8,
    .templates = TEMPLATES(&DOT_TEMPLATE, &GEMM_TEMPLATE, &NARROW_TEMPLATE, &NEST_TEMPLATE,
                           &DEVICE_TEMPLATE),
    .check = strips_check,
    .operands = dense_operands,
    .flops = product_flops,
    .tolerance = {.relative = 1e-4, .absolute = 1e-4},
    .fill = fill_product,
    .reference = dense_reference,
};

const Operator OP_BATCH_MATMUL = {
    .name = "batch_matmul",
    .parameters = PARAMETERS(&B, &M, &N, &K, &BIAS, &RESIDUAL, &ACT),
    .free_keys = KEY_BIT(KEY_B) | ROW_KEYS | KEY_BIT(KEY_K),
    .templates = TEMPLATES(&BATCH_GEMM_TEMPLATE, &NEST_TEMPLATE, &DEVICE_TEMPLATE),
    .operands = batch_matmul_operands,
    .flops = product_flops,
    .tolerance = {.relative = 1e-4, .absolute = 1e-4},
    .fill = fill_product,
    .reference = batch_matmul_reference,
};

const Operator OP_CONV2D = {
    .name = "conv2d",
    .parameters = PARAMETERS(&N, &H, &W, &C, &F, &KERNEL, &STRIDE, &PAD, &DILATION, &GROUPS, &BIAS,
                             &RESIDUAL, &ACT),
    .free_keys = IMAGE_KEYS,
    .integer_form = &OP_CONV2D_INT8,
    .templates =
        TEMPLATES(&DOT_TEMPLATE, &FEW_CHANNELS_TEMPLATE, &FEW_FILTERS_TEMPLATE, &GEMM_TEMPLATE,
                  &DEPTHWISE_TEMPLATE, &GROUPED_TEMPLATE, &WINOGRAD_TEMPLATE,
                  &WINOGRAD_LINE_TEMPLATE, &DIRECT_TEMPLATE, &NEST_TEMPLATE, &DEVICE_TEMPLATE),
    .check = check_conv,
    .operands = conv2d_operands,
    .flops = product_flops,
    .tolerance = {.relative = 1e-4, .absolute = 1e-4},
    .fill = fill_product,
    .reference = conv_reference,
};

const Operator OP_CONV3D = {
    .name = "conv3d",
    .parameters =
        PARAMETERS(&N, &D, &H, &W, &C, &F, &KERNEL, &STRIDE, &PAD, &DILATION, &KERNEL_D, &STRIDE_D,
                   &PAD_FRONT, &PAD_BACK, &DILATION_D, &GROUPS, &BIAS, &RESIDUAL, &ACT),
    .free_keys = IMAGE_KEYS | KEY_BIT(KEY_D),
    .templates = TEMPLATES(&DEPTHWISE_TEMPLATE, &WINOGRAD_VOLUME_TEMPLATE, &DIRECT_TEMPLATE),
    .check = check_conv,
    .operands = conv3d_operands,
    .flops = product_flops,
    .tolerance = {.relative = 1e-4, .absolute = 1e-4},
    .fill = fill_product,
    .reference = conv_reference,
};

const Operator OP_DENSE_INT8 = {
    .name = "dense",
    .parameters = PARAMETERS(&M, &N, &K, &BIAS, &INTEGER_RESIDUAL, &ACT, &DTYPE, &OUT),
    .free_keys = KEY_BIT(KEY_M),
    .templates = TEMPLATES(&INTEGER_TEMPLATE),
    .check = integer_check,
    .operands = dense_operands,
    .flops = product_flops,
    .tolerance = {.relative = 1e-5, .absolute = 1e-5}, /* integer outputs are exact */
    .fill = integer_fill,
    .reference = dense_integer_reference,
};

const Operator OP_CONV2D_INT8 = {
    .name = "conv2d",
    .parameters = PARAMETERS(&N, &H, &W, &C, &F, &KERNEL, &STRIDE, &PAD, &DILATION, &GROUPS, &BIAS,
                             &INTEGER_RESIDUAL, &ACT, &DTYPE, &OUT),
    .free_keys = IMAGE_KEYS,
    .templates =
        TEMPLATES(&INTEGER_DEPTHWISE_TEMPLATE, &INTEGER_WINOGRAD_TEMPLATE, &INTEGER_TEMPLATE),
    .check = check_conv,
    .operands = conv2d_operands,
    .flops = product_flops,
    .tolerance = {.relative = 1e-5, .absolute = 1e-5}, /* integer outputs are exact */
    .fill = integer_fill,
    .reference = conv2d_integer_reference,
};

const Operator OP_MAX_POOL = {
    .name = "max_pool",
    .parameters = PARAMETERS(&N, &H, &W, &C, &KERNEL, &STRIDE, &PAD, &DILATION),
    .free_keys = IMAGE_KEYS,
    .templates = TEMPLATES(&POOLING_TEMPLATE),
    .check = check_window,
    .operands = pooling_operands,
    .flops = pooling_flops,
    .tolerance = {.relative = 1e-4},
    .reference = pooling_reference,
};

const Operator OP_AVG_POOL = {
    .name = "avg_pool",
    .parameters = PARAMETERS(&N, &H, &W, &C, &KERNEL, &STRIDE, &PAD, &DILATION, &COUNT_PAD),
    .free_keys = IMAGE_KEYS,
    .templates = TEMPLATES(&POOLING_TEMPLATE),
    .check = check_window,
    .operands = pooling_operands,
    .flops = pooling_flops,
    .tolerance = {.relative = 1e-4, .absolute = 1e-5},
    .reference = pooling_reference,
};

const Operator OP_SOFTMAX = {
    .name = "softmax",
    .parameters = PARAMETERS(&M, &N),
    .free_keys = ROW_KEYS,
    .templates = TEMPLATES(&SOFTMAX_TEMPLATE),
    .operands = softmax_operands,
    .flops = row_flops,
    .tolerance = {.relative = 1e-4},
    .fill = fill_wider,
    .reference = softmax_reference,
};

const Operator OP_LAYER_NORM = {
    .name = "layer_norm",
    .parameters = PARAMETERS(&M, &N, &RMS),
    .free_keys = ROW_KEYS,
    .templates = TEMPLATES(&LAYER_NORM_TEMPLATE),
    .operands = layer_norm_operands,
    .flops = row_flops,
    .tolerance = {.relative = 1e-4, .absolute = 1e-4},
    .reference = layer_norm_reference,
};

const Operator OP_MOMENTS = {
    .name = "moments",
    .parameters = PARAMETERS(&N, &M, &C),
    .free_keys = ROW_KEYS,
    .templates = TEMPLATES(&MOMENTS_TEMPLATE),
    .operands = moments_operands,
    .flops = moments_flops,
    .tolerance = {.relative = 1e-4, .absolute = 1e-5},
    .reference = moments_reference,
};

const Operator OP_ATTENTION = {
    .name = "attention",
    .parameters = PARAMETERS(&B, &HEADS, &M, &N, &K, &MASK, &SHARE, &CACHE),
    .free_keys = KEY_BIT(KEY_B) | ROW_KEYS,
    .templates = TEMPLATES(&ATTENTION_TEMPLATE),
    .check = check_attention,
    .operands = attention_operands,
    .flops = attention_flops,
    .tolerance = {.relative = 1e-4, .absolute = 1e-5},
    .fill = fill_wider,
    .reference = attention_reference,
};

const Operator *const OPERATORS[] = {&OP_DENSE,    &OP_BATCH_MATMUL, &OP_CONV2D,  &OP_CONV3D,
                                     &OP_MAX_POOL, &OP_AVG_POOL,     &OP_SOFTMAX, &OP_LAYER_NORM,
                                     &OP_MOMENTS,  &OP_ATTENTION,    NULL};
