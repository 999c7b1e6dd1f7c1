/* Whether the reference of a user's kernel can tell a wrong setting from a right one. */
#ifndef HONE_REFERENCE_H
#define HONE_REFERENCE_H

#include "hone_tolerance.h"

#define BETTER_INPUTS "with `#pragma hone setup`, `#pragma hone data` or --inputs"

/* Idle means what a setting that did no work would leave: zeros, or an in-out as it came. */
typedef struct {
    int64_t nans, finite;
    bool is_idle;
    bool idle_passes; /* on every finite element */
} Survey;

static Survey survey_output(const Stage *stage, int which) {
    static const char ZERO[8];
    const FixtureOperand *operand = &stage->header->operands[which];
    const Tolerance *tolerance = &stage->tolerances[which];
    const char *expected = stage->file + operand->expected_at;
    bool is_float = float_type(operand->dtype);
    int64_t size = operand->bytes / operand->count;
    Survey survey = {.is_idle = true, .idle_passes = is_float};
    for (int64_t i = 0; i < operand->count; i++) {
        const char *idle = operand->is_read ? stage->file + operand->data_at + i * size : ZERO;
        const char *written = stage->operands[which].data + i * size;
        if (size > 1 && is_poison(written, written + size))
            continue;
        double wanted = float_at(operand->dtype, expected, i);
        double unworked = operand->is_read ? float_at(operand->dtype, idle, 0) : 0;
        survey.nans += is_float && isnan(wanted);
        survey.finite += !is_float || isfinite(wanted);
        survey.is_idle &= wanted == unworked || memcmp(expected + i * size, idle, size) == 0;
        if (isfinite(wanted))
            survey.idle_passes &= excess_of(tolerance, unworked, wanted) <= tolerance->absolute;
    }
    return survey;
}

static bool check_survey(const Stage *stage, int which, Survey survey, Measurement *reply) {
    const FixtureOperand *operand = &stage->header->operands[which];
    const Tolerance *tolerance = &stage->tolerances[which];
    if (survey.finite == 0 || survey.nans > 9 * survey.finite)
        return report(
            reply, STATUS_UNCHECKABLE,
            "%s of %s is NaN or infinite, so a wrong setting would pass; inputs are "
            "random from -1 to 1 unless you give ones that suit the kernel " BETTER_INPUTS,
            survey.finite ? "nearly all" : "all", operand->name);
    return !survey.idle_passes ||
           report(reply, STATUS_UNCHECKABLE,
                  "a setting that left %s %s would pass the tolerance (relative=%g absolute=%g); "
                  "lower it with `#pragma hone tolerance`, where an `absolute` that is left out "
                  "follows the output's size, or give inputs with a larger effect " BETTER_INPUTS,
                  operand->name, operand->is_read ? "unchanged" : "all zeros", tolerance->relative,
                  tolerance->absolute);
}

/* Straight after the baseline has passed. One output may be idle, as a count of errors is; and all
 * may be in a kernel that reads no array, such as one that clears memory. */
static bool check_reference(const Stage *stage, Measurement *reply) {
    bool reads_array = false, all_idle = true;
    for (int i = 0; i < stage->header->operand_count; i++) {
        const FixtureOperand *operand = &stage->header->operands[i];
        reads_array |= operand->is_read && operand->count > 1;
        if (!operand->is_written)
            continue;
        Survey survey = survey_output(stage, i);
        all_idle &= survey.is_idle;
        if (!survey.is_idle && !check_survey(stage, i, survey, reply))
            return false;
    }
    return !(reads_array && all_idle) ||
           report(reply, STATUS_UNCHECKABLE,
                  "every output is all zeros or as it was before the call, so a setting that does "
                  "no work would pass; give inputs that have an effect " BETTER_INPUTS);
}

#endif
