/* Whether a kernel gives the expected outputs, and touches nothing else. */
#ifndef HONE_CHECK_H
#define HONE_CHECK_H

#include "hone_tolerance.h"

static bool check_element(const Stage *stage, int which, int64_t index, Measurement *reply) {
    const FixtureOperand *operand = &stage->header->operands[which];
    const char *actual = stage->operands[which].data,
               *expected = stage->file + operand->expected_at;
    int64_t size = operand->bytes / operand->count;
    if (memcmp(actual + index * size, expected + index * size, size) == 0)
        return true;
    if (is_poison(actual + index * size, actual + (index + 1) * size))
        return report(reply, STATUS_WRONG, "element %lld of %s was never written", (long long)index,
                      operand->name);
    int dtype = operand->dtype;
    if (!float_type(dtype))
        return report(reply, STATUS_WRONG, "element %lld of %s differs from the reference",
                      (long long)index, operand->name);
    double got = float_at(dtype, actual, index), wanted = float_at(dtype, expected, index);
    const Tolerance *tolerance = &stage->tolerances[which];
    bool is_near =
        !stage->header->is_generated && excess_of(tolerance, got, wanted) <= tolerance->loosest;
    return (isnan(got) && isnan(wanted)) ||
           report(reply, STATUS_WRONG, "element %lld of %s is %.9g, and should be %.9g%s",
                  (long long)index, operand->name, got, wanted,
                  is_near ? "; if that is close enough, declare `#pragma hone tolerance absolute=`"
                          : "");
}

static bool check_output(Stage *stage, int which, Measurement *reply) {
    const FixtureOperand *operand = &stage->header->operands[which];
    const char *actual = stage->operands[which].data,
               *expected = stage->file + operand->expected_at;
    const Tolerance *tolerance = &stage->tolerances[which];
    int all_near = operand->dtype == F32; /* the usual case, in a loop without branches */
    for (int64_t i = 0, count = all_near ? operand->count : 0; i < count; i++)
        all_near &= excess_of(tolerance, ((const float *)actual)[i],
                              ((const float *)expected)[i]) <= tolerance->absolute;
    for (int64_t i = 0; i < operand->count && !all_near; i++)
        if (!is_tolerated(stage, which, i, float_at(operand->dtype, actual, i),
                          float_at(operand->dtype, expected, i)) &&
            !check_element(stage, which, i, reply))
            return false;
    return true;
}

static void prepare_run(const Stage *stage) {
    for (int i = 0; i < stage->header->operand_count; i++)
        if (stage->header->operands[i].is_written)
            buffer_poison(&stage->operands[i]);
    restore_in_outs(stage);
    buffer_poison(&stage->scratch);
}

static bool check_results(Stage *stage, Measurement *reply) {
    if (!buffer_is_intact(&stage->scratch))
        return report(reply, STATUS_OVERRUN, "wrote outside its scratch memory");
    for (int i = 0; i < stage->header->operand_count; i++) {
        const FixtureOperand *operand = &stage->header->operands[i];
        if (operand->is_written && !buffer_is_intact(&stage->operands[i]))
            return report(reply, STATUS_OVERRUN, "wrote outside %s", operand->name);
        if (operand->is_written && !check_output(stage, i, reply))
            return false;
    }
    return true;
}

/* Lets the baseline rewrite the inputs, after which a write to any of them faults. */
static void settle_inputs(const Stage *stage, const Kernel *baseline) {
    KernelFunction *setup = (KernelFunction *)dlsym(baseline->library, "kernel_setup");
    if (setup)
        setup(&baseline->call);
    for (int i = 0; i < stage->header->operand_count; i++) {
        const FixtureOperand *operand = &stage->header->operands[i];
        if (!operand->is_written)
            buffer_protect(&stage->operands[i], false);
        else if (operand->is_read)
            memcpy(stage->file + operand->data_at, stage->operands[i].data, operand->bytes);
    }
}

/* Takes the present outputs as expected, wherever the file has no values. */
static void adopt_outputs(const Stage *stage) {
    const FixtureHeader *header = stage->header;
    for (int i = 0; i < header->operand_count; i++) {
        const FixtureOperand *operand = &header->operands[i];
        if (!operand->is_written)
            continue;
        int64_t row_bytes = header->known_step
                                ? header->row_length * (operand->bytes / operand->count)
                                : operand->bytes;
        for (int64_t row = 0; row * row_bytes < operand->bytes; row++)
            if (!header->known_step || row % header->known_step)
                memcpy(stage->file + operand->expected_at + row * row_bytes,
                       stage->operands[i].data + row * row_bytes, row_bytes);
    }
}

#endif
