/* How far an output may lie from its reference, where a user's kernel does not say. */
#ifndef HONE_TOLERANCE_H
#define HONE_TOLERANCE_H

#include "hone_half.h"
#include "hone_stage.h"

#include <float.h>
#include <math.h>

enum { F32 = 1, F16 = 10, F64 = 11, BF16 = 16 };

typedef struct {
    int dtype;
    double margin;   /* room for sums taken in another order, among values of about 1 */
    double tiniest;  /* below this, a value may have lost all its digits */
    uint32_t jitter; /* the last bits of a value */
    double gain;     /* about how many times those go into the margin */
} FloatType;

/* NULL for the types that are compared exactly. */
static const FloatType *float_type(int dtype) {
    static const FloatType TYPES[] = {{F32, 1e-4, FLT_MIN, 0x3F, 32},
                                      {F64, 1e-10, DBL_MIN, 0x7FFF, 32},
                                      {F16, 4e-3, 0x1p-24, 1, 4},
                                      {BF16, 3e-2, FLT_MIN, 1, 4}};
    for (size_t i = 0; i < sizeof TYPES / sizeof *TYPES; i++)
        if (TYPES[i].dtype == dtype)
            return &TYPES[i];
    return NULL;
}

/* NaN for the types that are compared exactly. */
static double float_at(int dtype, const char *data, int64_t index) {
    switch (dtype) {
    case F32:
        return ((const float *)data)[index];
    case F64:
        return ((const double *)data)[index];
    case F16:
        return hone_f16_to_f32(((const uint16_t *)data)[index]);
    case BF16:
        return hone_bf16_to_f32(((const uint16_t *)data)[index]);
    default:
        return NAN;
    }
}

/* The size of an array's values, up to 1. It goes by the smallest tenth of them, so that large
 * ones cannot hide those; for values spread evenly it comes to the largest. */
static double scale_of(int dtype, const char *data, int64_t length) {
    enum { OCTAVES = DBL_MANT_DIG - DBL_MIN_EXP + 1 };
    int64_t below_one[OCTAVES] = {0}, count = 0;
    double largest = 0;
    for (int64_t i = 0; i < length; i++) {
        double size = fabs(float_at(dtype, data, i));
        if (size == 0 || !isfinite(size))
            continue;
        largest = fmax(largest, size);
        below_one[size < 1 ? -ilogb(size) : 0]++;
        count++;
    }
    int octave = OCTAVES - 1;
    for (int64_t seen = below_one[octave]; octave > 0 && 10 * seen <= count;)
        seen += below_one[--octave];
    return fmin(fmin(1, largest), ldexp(16, -octave));
}

/* The power of two at or below the median size of an array's values other than 0; at least 1. */
static double magnitude_of(int dtype, const char *data, int64_t length) {
    int64_t above_one[DBL_MAX_EXP] = {0}, count = 0;
    for (int64_t i = 0; i < length; i++) {
        double size = fabs(float_at(dtype, data, i));
        if (size == 0 || !isfinite(size))
            continue;
        above_one[size < 1 ? 0 : ilogb(size)]++;
        count++;
    }
    int octave = 0;
    for (int64_t seen = above_one[0]; 2 * seen < count;)
        seen += above_one[++octave];
    return ldexp(1, octave);
}

/* Once the expected outputs are known. */
static void settle_tolerances(Stage *stage) {
    const FixtureHeader *header = stage->header;
    for (int i = 0; i < header->operand_count; i++) {
        const FixtureOperand *operand = &header->operands[i];
        if (!operand->is_written || !float_type(operand->dtype))
            continue;
        const FloatType *type = float_type(operand->precision);
        Tolerance *tolerance = &stage->tolerances[i];
        *tolerance = (Tolerance){header->relative, header->absolute, header->absolute};
        if (isnan(header->relative))
            tolerance->relative = type->margin;
        if (isnan(header->absolute)) {
            const char *expected = stage->file + operand->expected_at;
            double scale = scale_of(operand->dtype, expected, operand->count);
            /* Where a long sum cancels, its error is still that of the other elements. */
            double magnitude =
                header->is_generated ? magnitude_of(operand->dtype, expected, operand->count) : 1;
            tolerance->absolute =
                fmax(type->margin * (magnitude > 1 ? magnitude : scale), type->tiniest);
            tolerance->loosest = type->margin * magnitude;
        }
    }
}

/* Whole numbers stay, since they may count or index something. */
static void jitter(const FixtureOperand *operand, char *data, uint64_t *random) {
    const FloatType *type = float_type(operand->dtype);
    int64_t size = operand->bytes / operand->count;
    for (int64_t i = 0; type && i < operand->count; i++) {
        double value = float_at(operand->dtype, data, i);
        if (!isfinite(value) || value == floor(value))
            continue;
        uint64_t bits = 0;
        *random = *random * 6364136223846793005U + 1442695040888963407U;
        memcpy(&bits, data + i * size, size);
        bits ^= *random >> 40 & type->jitter;
        memcpy(data + i * size, &bits, size);
    }
}

/* Runs the baseline on copies of the operands, which it jitters unless `random` is NULL. */
static void run_aside(const Stage *stage, Buffer *copies, uint64_t *random) {
    Kernel kernel = stage->baseline;
    for (int i = 0; i < stage->header->operand_count; i++) {
        const FixtureOperand *operand = &stage->header->operands[i];
        buffer_place(&copies[i], operand->bytes, ALIGNMENT);
        buffer_poison(&copies[i]);
        kernel.tensors[i] = copies[i].data;
        if (!operand->is_read)
            continue;
        memcpy(copies[i].data,
               operand->is_written ? stage->file + operand->data_at : stage->operands[i].data,
               operand->bytes);
        if (random)
            jitter(operand, copies[i].data, random);
    }
    kernel.call.tensors = kernel.tensors;
    kernel.run(&kernel.call);
}

static void measure_moves(const Stage *stage, int which, double *moves) {
    enum { RUNS = 4 };
    const FixtureOperand *operand = &stage->header->operands[which];
    Buffer still[RUNNER_OPERANDS] = {0}, moved[RUNNER_OPERANDS] = {0};
    uint64_t random = 1;
    run_aside(stage, still, NULL);
    for (int run = 0; run < RUNS; run++) {
        run_aside(stage, moved, &random);
        for (int64_t i = 0; i < operand->count; i++)
            moves[i] = fmax(moves[i], fabs(float_at(operand->dtype, moved[which].data, i) -
                                           float_at(operand->dtype, still[which].data, i)));
    }
    for (int i = 0; i < RUNNER_OPERANDS; i++) {
        buffer_free(&still[i]);
        buffer_free(&moved[i]);
    }
}

/* How far each element of an output would move if the inputs moved by their margins. That tells a
 * small value from what is left where large terms cancel, whose digits depend on the order of the
 * sum. An element that kept still by chance goes by the others. */
static const double *output_sway(Stage *stage, int which) {
    const FixtureHeader *header = stage->header;
    int64_t count = header->operands[which].count;
    Buffer *kept = &stage->sways[which];
    if (kept->data)
        return (const double *)kept->data;
    buffer_place(kept, count * sizeof(double), ALIGNMENT);
    double *sway = (double *)kept->data;
    measure_moves(stage, which, sway);
    double usual = scale_of(F64, kept->data, count), gain = INFINITY;
    for (int i = 0; i < header->operand_count; i++)
        if (float_type(header->operands[i].dtype))
            gain = fmin(gain, float_type(header->operands[i].dtype)->gain);
    for (int64_t i = 0; i < count; i++)
        sway[i] = gain * fmax(sway[i], usual);
    return sway;
}

/* How far past the relative tolerance a value is; NaN unless `wanted` is finite. */
static double excess_of(const Tolerance *tolerance, double got, double wanted) {
    return fabs(got - wanted) - tolerance->relative * fabs(wanted);
}

static bool is_tolerated(Stage *stage, int which, int64_t index, double got, double wanted) {
    const Tolerance *tolerance = &stage->tolerances[which];
    double excess = excess_of(tolerance, got, wanted);
    return excess <= tolerance->absolute ||
           (excess <= tolerance->loosest && excess <= output_sway(stage, which)[index]);
}

#endif
