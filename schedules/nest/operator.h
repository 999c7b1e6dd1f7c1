/* The operator of a formula or a contraction, for the files that make one. */
#pragma once

#include "schedules/nest/workload.h"
#include "schedules/operators/operator.h"

typedef struct NestOperator NestOperator;

struct NestOperator {
    Operator op;
    int size_count;
    const char *size_names[MAX_FORMULA_SIZES]; /* in the formula */
    /* The formula without its sizes. */
    char *(*statements)(const Workload *workload);

    Parameter sizes[MAX_FORMULA_SIZES];
    const Parameter *parameters[MAX_FORMULA_SIZES + 2];
};

/* What tells one such operator from another. The texts are copied. */
typedef struct {
    const char *name;
    int size_count;
    const char *keys[MAX_FORMULA_SIZES];       /* as the workload spells the sizes */
    const char *size_names[MAX_FORMULA_SIZES]; /* as the formula does */
    int64_t least_size;
    const Parameter *extra; /* static, with a key beyond the sizes'; optional */
    char *(*statements)(const Workload *workload);
} NestDefinition;

const Operator *nest_operator(const NestDefinition *definition);

/* An Operator's `fill` and `precision`. */
bool nest_fill(const Workload *workload, Tensor *operands, GError **error);
DType nest_precision(const Workload *workload, int operand);
