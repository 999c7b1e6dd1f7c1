#include "schedules/operators/reference.h"

#include "schedules/kernels/hone_arguments.h"
#include "schedules/kernels/hone_quant.h"
#include "schedules/operators/integers.h"
#include "schedules/operators/strips.h"

#include <math.h>

static const float *floats(const Tensor *operands, int index) {
    return operands[index].data;
}

/* Four running sums, only so that the additions overlap. */
static double dot(const float *a, const float *b, int64_t count) {
    double sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (int j = 0; j < 4; j++)
            sums[j] += (double)a[i + j] * b[i + j];
    for (; i < count; i++)
        sums[0] += (double)a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

static void fill(double *y, int64_t count, double value) {
    for (int64_t i = 0; i < count; i++)
        y[i] = value;
}

/* Unlike fmax, it keeps a NaN. */
static double larger(double a, double b) {
    return a > b || isnan(a) ? a : b;
}

static double activate(Activation activation, double x) {
    switch (activation) {
    case ACT_RELU:
        return larger(x, 0);
    case ACT_RELU6:
        return CLAMP(x, 0, 6);
    case ACT_SIGMOID:
        return 1 / (1 + exp(-x));
    case ACT_TANH:
        return tanh(x);
    case ACT_SILU:
        return x / (1 + exp(-x));
    case ACT_GELU:
        return x / 2 * (1 + erf(x / G_SQRT2));
    case ACT_GELU_TANH:
        return x / 2 * (1 + tanh(sqrt(2 / G_PI) * (x + 0.044715 * x * x * x)));
    case ACT_HARDSIGMOID:
        return CLAMP(x / 6 + 0.5, 0, 1);
    case ACT_HARDSWISH:
        return x * CLAMP(x / 6 + 0.5, 0, 1);
    default:
        return x;
    }
}

static void apply_epilogue(const Workload *workload, const Tensor *operands, int64_t row,
                           int64_t columns, double *y) {
    const int64_t *size = workload->size;
    for (int64_t j = 0; j < columns; j++) {
        double bias = size[KEY_BIAS] ? floats(operands, 2)[j] : 0;
        double residual =
            size[KEY_RESIDUAL] ? floats(operands, size[KEY_BIAS] ? 3 : 2)[row * columns + j] : 0;
        y[j] = size[KEY_RESIDUAL] == RESIDUAL_AFTER
                   ? activate(size[KEY_ACT], y[j] + bias) + residual
                   : activate(size[KEY_ACT], y[j] + bias + residual);
    }
}

static void strips_reference(const Workload *workload, const float *x, const void *w, double *y) {
    hone_strips strips = workload_strips(workload);
    g_autofree float *weights = g_new(float, strips.depth), *rounded = g_new(float, strips.depth);
    if (workload->size[KEY_ROUND_X]) {
        strips_round_row(strips, x, rounded);
        x = rounded;
    }
    for (int64_t j = 0; j < strips.columns; j++) {
        strips_get_weights(strips, w, j, weights);
        y[j] = dot(x, weights, strips.depth);
    }
}

void dense_reference(const Workload *workload, const Tensor *operands, int64_t row, double *y) {
    int64_t n = workload->size[KEY_N], k = workload->size[KEY_K];
    if (workload->size[KEY_WEIGHTS])
        strips_reference(workload, floats(operands, 0) + row * k, operands[1].data, y);
    else
        for (int64_t j = 0; j < n; j++)
            y[j] = dot(floats(operands, 0) + row * k, floats(operands, 1) + j * k, k);
    apply_epilogue(workload, operands, row, n, y);
}

void batch_matmul_reference(const Workload *workload, const Tensor *operands, int64_t row,
                            double *y) {
    int64_t n = workload->size[KEY_N], k = workload->size[KEY_K];
    const float *x = floats(operands, 0) + row * k;
    const float *w = floats(operands, 1) + row / workload->size[KEY_M] * k * n;
    fill(y, n, 0);
    for (int64_t i = 0; i < k; i++)
        for (int64_t j = 0; j < n; j++)
            y[j] += (double)x[i] * w[i * n + j];
    apply_epilogue(workload, operands, row, n, y);
}

/* The input plane under one tap of an output plane, counted through the batch; -1 in the padding.
 */
static int64_t plane_under(const Workload *workload, int64_t plane, int64_t tap) {
    const int64_t *size = workload->size, depth = window_output_depth(workload);
    if (workload->op != &OP_CONV3D)
        return plane;
    int64_t deep =
        plane % depth * size[KEY_STRIDE_D] - size[KEY_PAD_FRONT] + tap * size[KEY_DILATION_D];
    return deep < 0 || deep >= size[KEY_D] ? -1 : plane / depth * size[KEY_D] + deep;
}

/* Where the channels under one cell of an output pixel's window start; -1 in the padding. */
static int64_t cell_offset(const Workload *workload, int64_t pixel, int64_t cell) {
    const int64_t *size = workload->size;
    int64_t height = window_output_height(workload), width = window_output_width(workload);
    int64_t image = plane_under(workload, pixel / width / height, cell % window_taps(workload));
    cell /= window_taps(workload);
    int64_t down = pixel / width % height * size[KEY_STRIDE_H] - size[KEY_PAD_TOP] +
                   cell / size[KEY_KERNEL_W] * size[KEY_DILATION_H];
    int64_t across = pixel % width * size[KEY_STRIDE_W] - size[KEY_PAD_LEFT] +
                     cell % size[KEY_KERNEL_W] * size[KEY_DILATION_W];
    if (image < 0 || down < 0 || down >= size[KEY_H] || across < 0 || across >= size[KEY_W])
        return -1;
    return ((image * size[KEY_H] + down) * size[KEY_W] + across) * size[KEY_C];
}

static const float *window_cell(const Workload *workload, const float *x, int64_t pixel,
                                int64_t cell) {
    int64_t offset = cell_offset(workload, pixel, cell);
    return offset < 0 ? NULL : x + offset;
}

void conv_reference(const Workload *workload, const Tensor *operands, int64_t row, double *y) {
    const int64_t *size = workload->size;
    int64_t cells = size[KEY_KERNEL_H] * size[KEY_KERNEL_W] * window_taps(workload);
    int64_t channels = size[KEY_C] / size[KEY_GROUPS], filters = size[KEY_F] / size[KEY_GROUPS];
    fill(y, size[KEY_F], 0);
    for (int64_t cell = 0; cell < cells; cell++) {
        const float *x = window_cell(workload, floats(operands, 0), row, cell);
        for (int64_t group = 0; x && group < size[KEY_GROUPS]; group++)
            for (int64_t f = group * filters; f < (group + 1) * filters; f++)
                y[f] += dot(x + group * channels,
                            floats(operands, 1) + (f * cells + cell) * channels, channels);
    }
    apply_epilogue(workload, operands, row, size[KEY_F], y);
}

static double integer_dot(const Tensor *operands, int zero, int64_t x_at, int64_t w_at,
                          int64_t count) {
    const uint8_t *x = (const uint8_t *)operands[0].data + x_at;
    const int8_t *w = (const int8_t *)operands[1].data + w_at;
    bool is_signed = operands[0].dtype == DTYPE_I8;
    int64_t sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += (int64_t)((is_signed ? (int8_t)x[i] : x[i]) - zero) * w[i];
    return (double)sum;
}

static void finish_integers(const Workload *workload, const Tensor *operands, int64_t row,
                            double *y) {
    integer_requantize(workload, operands, row, y);
    for (int64_t j = 0; j < operands[1].shape[0]; j++)
        y[j] = activate(workload->size[KEY_ACT], y[j]);
}

void dense_integer_reference(const Workload *workload, const Tensor *operands, int64_t row,
                             double *y) {
    int64_t n = workload->size[KEY_N], k = workload->size[KEY_K];
    int zero = (int)integer_quant(workload, operands)[QUANT_X_ZERO];
    for (int64_t j = 0; j < n; j++)
        y[j] = integer_dot(operands, zero, row * k, j * k, k);
    finish_integers(workload, operands, row, y);
}

void conv2d_integer_reference(const Workload *workload, const Tensor *operands, int64_t row,
                              double *y) {
    const int64_t *size = workload->size;
    int64_t cells = size[KEY_KERNEL_H] * size[KEY_KERNEL_W];
    int64_t channels = size[KEY_C] / size[KEY_GROUPS], filters = size[KEY_F] / size[KEY_GROUPS];
    int zero = (int)integer_quant(workload, operands)[QUANT_X_ZERO];
    fill(y, size[KEY_F], 0);
    for (int64_t cell = 0; cell < cells; cell++) {
        int64_t at = cell_offset(workload, row, cell);
        for (int64_t f = 0; at >= 0 && f < size[KEY_F]; f++)
            y[f] += integer_dot(operands, zero, at + f / filters * channels,
                                (f * cells + cell) * channels, channels);
    }
    finish_integers(workload, operands, row, y);
}

void pooling_reference(const Workload *workload, const Tensor *operands, int64_t row, double *y) {
    const int64_t *size = workload->size;
    bool average = workload->op == &OP_AVG_POOL;
    int64_t cells = size[KEY_KERNEL_H] * size[KEY_KERNEL_W], inside = 0;
    fill(y, size[KEY_C], average ? 0 : -INFINITY);
    for (int64_t cell = 0; cell < cells; cell++) {
        const float *x = window_cell(workload, floats(operands, 0), row, cell);
        inside += x != NULL;
        for (int64_t c = 0; x && c < size[KEY_C]; c++)
            y[c] = average ? y[c] + x[c] : larger(y[c], x[c]);
    }
    for (int64_t c = 0; average && c < size[KEY_C]; c++)
        y[c] /= (double)(size[KEY_COUNT_PAD] ? cells : inside);
}

static void softmax(double *y, int64_t count) {
    double most = -INFINITY, sum = 0;
    for (int64_t j = 0; j < count; j++)
        most = fmax(most, y[j]);
    for (int64_t j = 0; j < count; j++)
        sum += y[j] = exp(y[j] - most);
    for (int64_t j = 0; j < count; j++)
        y[j] /= sum;
}

void softmax_reference(const Workload *workload, const Tensor *operands, int64_t row, double *y) {
    int64_t n = workload->size[KEY_N];
    for (int64_t j = 0; j < n; j++)
        y[j] = floats(operands, 0)[row * n + j];
    softmax(y, n);
}

void layer_norm_reference(const Workload *workload, const Tensor *operands, int64_t row,
                          double *y) {
    int64_t n = workload->size[KEY_N];
    const float *x = floats(operands, 0) + row * n;
    double mean = 0, variance = 0;
    for (int64_t j = 0; j < n && !workload->size[KEY_RMS]; j++)
        mean += x[j] / (double)n;
    for (int64_t j = 0; j < n; j++)
        variance += (x[j] - mean) * (x[j] - mean) / (double)n;
    for (int64_t j = 0; j < n; j++)
        y[j] = (x[j] - mean) / sqrt(variance + DEFAULT_EPSILON) * floats(operands, 1)[j] +
               floats(operands, 2)[j];
}

void moments_reference(const Workload *workload, const Tensor *operands, int64_t row, double *y) {
    int64_t m = workload->size[KEY_M], channels = workload->size[KEY_C];
    const float *x = floats(operands, 0) + row / 2 * m * channels;
    g_autofree double *sums = g_new0(double, channels);
    fill(y, channels, 0);
    for (int64_t i = 0; i < m; i++)
        for (int64_t c = 0; c < channels; c++)
            sums[c] += x[i * channels + c];
    for (int64_t i = 0; i < m; i++)
        for (int64_t c = 0; c < channels; c++)
            y[c] += pow(x[i * channels + c] - sums[c] / (double)m, 2);
    for (int64_t c = 0; c < channels; c++)
        y[c] = (row % 2 || isnan(y[c]) ? y[c] : sums[c]) / (double)m;
}

/* `count` elements from `first` on, which are in `room` unless the tensor holds floats. */
static const float *as_floats(const Tensor *tensor, int64_t first, int64_t count, float *room) {
    if (tensor->dtype == DTYPE_F32)
        return (const float *)tensor->data + first;
    for (int64_t i = 0; i < count; i++)
        room[i] = (float)dtype_load(tensor->dtype, tensor->data, first + i);
    return room;
}

void attention_reference(const Workload *workload, const Tensor *operands, int64_t row, double *y) {
    const int64_t *size = workload->size;
    int64_t heads = size[KEY_HEADS] / size[KEY_SHARE], n = size[KEY_N], k = size[KEY_K];
    int64_t query = row / size[KEY_HEADS], head = row % size[KEY_HEADS] / size[KEY_SHARE];
    int64_t first_key = (query / size[KEY_M] * n * heads + head) * k;
    g_autofree double *scores = g_new(double, n);
    g_autofree float *room = g_new(float, k);
    for (int64_t j = 0; j < n; j++) {
        const float *key = as_floats(&operands[1], first_key + j * heads * k, k, room);
        scores[j] = dot(floats(operands, 0) + row * k, key, k) / sqrt((double)k) +
                    (size[KEY_MASK] ? floats(operands, 3)[query * n + j] : 0);
    }
    softmax(scores, n);
    fill(y, k, 0);
    for (int64_t j = 0; j < n; j++) {
        const float *value = as_floats(&operands[2], first_key + j * heads * k, k, room);
        for (int64_t i = 0; i < k; i++)
            y[i] += scores[j] * value[i];
    }
}
