#include "schedules/operators/integers.h"

#include "schedules/kernels/hone_quant.h"

#include <math.h>
#include <string.h>

enum { X, W, SCALE, BIAS };

static Tensor typed(Tensor tensor, DType dtype) {
    tensor.dtype = dtype;
    return tensor;
}

int integer_operands(const Workload *workload, Operand *operands, Tensor x, Tensor w, Tensor y) {
    const int64_t *size = workload->size;
    DType stored = size[KEY_DTYPE] == STORED_U8 ? DTYPE_U8 : DTYPE_I8;
    const DType outputs[] = {[OUT_SAME] = stored, [OUT_F32] = DTYPE_F32, [OUT_I32] = DTYPE_I32};
    Tensor channels = {DTYPE_F32, 1, {w.shape[0]}, NULL};
    int count = 0;
    operands[count++] = (Operand){"x", ROLE_INPUT, typed(x, stored)};
    operands[count++] = (Operand){"w", ROLE_WEIGHTS, typed(w, DTYPE_I8)};
    if (size[KEY_OUT] != OUT_I32)
        operands[count++] = (Operand){"scale", ROLE_INPUT, channels};
    if (size[KEY_BIAS])
        operands[count++] = (Operand){"bias", ROLE_INPUT, channels};
    DType residual = size[KEY_RESIDUAL] == RESIDUAL_REAL ? DTYPE_F32 : stored;
    if (size[KEY_RESIDUAL])
        operands[count++] = (Operand){"residual", ROLE_INPUT, typed(y, residual)};
    operands[count++] = (Operand){"quant", ROLE_INPUT, {DTYPE_F32, 1, {QUANT_COUNT}, NULL}};
    operands[count++] = (Operand){"y", ROLE_OUTPUT, typed(y, outputs[size[KEY_OUT]])};
    return count;
}

bool integer_check(const Workload *workload, GError **error) {
    const int64_t *size = workload->size;
    if (size[KEY_OUT] == OUT_I32 && (size[KEY_BIAS] || size[KEY_RESIDUAL]))
        return fail(error, HONE_INPUT,
                    "out=i32 gives the bare sums, so it takes no bias or residual");
    if (size[KEY_OUT] != OUT_F32 && (size[KEY_ACT] || size[KEY_RESIDUAL] == RESIDUAL_REAL))
        return fail(error, HONE_INPUT, "with 8-bit inputs, act and residual=real need out=f32");
    return product_terms(workload) <= MAX_INTEGER_TERMS ||
           fail(error, HONE_INPUT, "a sum of %.0f products could overflow 32 bits; the limit is %d",
                product_terms(workload), MAX_INTEGER_TERMS);
}

static int quant_position(const Workload *workload) {
    const int64_t *size = workload->size;
    return SCALE + (size[KEY_OUT] != OUT_I32) + (size[KEY_BIAS] != 0) + (size[KEY_RESIDUAL] != 0);
}

float *integer_quant(const Workload *workload, const Tensor *operands) {
    return operands[quant_position(workload)].data;
}

static void fill_bytes(Tensor *tensor, GRand *random) {
    for (int64_t i = tensor_count(tensor); i-- > 0;)
        ((uint8_t *)tensor->data)[i] = (uint8_t)g_rand_int(random);
}

/* Bytes take their whole range. Scales are powers of two, so that a fused multiply-add rounds as a
 * separate one does and outputs can be compared exactly; they leave a few outputs to be clamped. */
bool integer_fill(const Workload *workload, Tensor *operands, G_GNUC_UNUSED GError **error) {
    const int64_t *size = workload->size;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < quant_position(workload); i++)
        if (operands[i].dtype != DTYPE_F32)
            fill_bytes(&operands[i], random);
    int shift = 7 + (int)log2(product_terms(workload)) / 2;
    for (int64_t j = 0; size[KEY_OUT] != OUT_I32 && j < operands[W].shape[0]; j++) {
        ((float *)operands[SCALE].data)[j] = ldexpf(1, -shift - g_rand_int_range(random, 0, 2));
        if (size[KEY_BIAS])
            ((float *)operands[BIAS].data)[j] *= 32;
    }
    float least = size[KEY_DTYPE] == STORED_U8 ? 0 : INT8_MIN;
    const float quant[QUANT_COUNT] = {
        [QUANT_X_ZERO] = least + 117,
        [QUANT_Y_ZERO] = least + 141,
        [QUANT_LOW] = -90,
        [QUANT_HIGH] = 200,
        [QUANT_RESIDUAL_ZERO] = least + 100,
        [QUANT_RESIDUAL_SCALE] = 0.25F,
        [QUANT_SUM_LOW] = -70,
        [QUANT_SUM_HIGH] = 110,
        [QUANT_SUM_SCALE] = 0.5F,
    };
    memcpy(integer_quant(workload, operands), quant, sizeof quant);
    return true;
}

void integer_requantize(const Workload *workload, const Tensor *operands, int64_t row, double *y) {
    const int64_t *size = workload->size;
    const float *quant = integer_quant(workload, operands);
    const Tensor *residual = &operands[quant_position(workload) - 1];
    int64_t columns = operands[W].shape[0];
    double least = size[KEY_DTYPE] == STORED_U8 ? 0 : INT8_MIN;
    for (int64_t j = 0; size[KEY_OUT] != OUT_I32 && j < columns; j++) {
        float u = (float)y[j] * ((const float *)operands[SCALE].data)[j];
        if (size[KEY_BIAS])
            u += ((const float *)operands[BIAS].data)[j];
        if (size[KEY_RESIDUAL] == RESIDUAL_AFTER)
            u = rintf(CLAMP(u, quant[QUANT_SUM_LOW], quant[QUANT_SUM_HIGH])) *
                quant[QUANT_SUM_SCALE];
        if (size[KEY_RESIDUAL] == RESIDUAL_REAL)
            u += ((const float *)residual->data)[row * columns + j];
        else if (size[KEY_RESIDUAL])
            u += ((float)dtype_load(residual->dtype, residual->data, row * columns + j) -
                  quant[QUANT_RESIDUAL_ZERO]) *
                 quant[QUANT_RESIDUAL_SCALE];
        y[j] = CLAMP(u, quant[QUANT_LOW], quant[QUANT_HIGH]);
        if (size[KEY_OUT] == OUT_SAME)
            y[j] = CLAMP(rint(y[j]) + quant[QUANT_Y_ZERO], least, least + UINT8_MAX);
    }
}
