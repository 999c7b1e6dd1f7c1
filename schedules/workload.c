/* The properties of a workload that follow from its operator's description. */
#include "schedules/operators/operator.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

Workload workload_new(const Operator *op) {
    Workload workload = {.op = op};
    for (const Field *const *field = op->fields; field && *field; field++)
        for (int i = 0; i < (*field)->width && !(*field)->required; i++)
            workload.size[(*field)->key + i] = (*field)->least;
    return workload;
}

static bool check_field(const Workload *workload, const Field *field, GError **error) {
    for (int i = 0; i < field->width; i++) {
        int64_t value = workload->size[field->key + i];
        if (value < field->least || value > field->most)
            return fail(error, HONE_INPUT,
                        "%s must be from %" PRId64 " to %" PRId64 ", not %" PRId64, field->name,
                        field->least, field->most, value);
    }
    return true;
}

bool workload_check(const Workload *workload, GError **error) {
    for (const Field *const *field = workload->op->fields; field && *field; field++)
        if (!check_field(workload, *field, error))
            return false;
    if (workload->op->check && !workload->op->check(workload, error))
        return false;
    double bytes = workload_bytes(workload);
    /* Not memory_limit, since a small container may still compile it, or import its records. */
    if (bytes > (double)machine_memory())
        return fail(error, HONE_INPUT,
                    "the shape is too large for memory: its tensors need %.3g GB, and this "
                    "machine has %.3g GB",
                    bytes / 1e9, (double)machine_memory() / 1e9);
    return true;
}

const char *workload_operator_name(const Workload *workload) {
    return workload->op->name;
}

bool workload_equal(const Workload *a, const Workload *b) {
    return a->op == b->op && memcmp(a->size, b->size, sizeof a->size) == 0;
}

int workload_operands(const Workload *workload, Operand operands[MAX_OPERANDS]) {
    return workload->op->operands(workload, operands);
}

int64_t workload_rows(const Workload *workload) {
    const int64_t *size = workload->size;
    if (!size[KEY_KERNEL_H])
        return size[KEY_M];
    return size[KEY_N] * window_output_height(workload) * window_output_width(workload);
}

double workload_flops(const Workload *workload) {
    return workload->op->flops(workload);
}

/* In floating point, since this is what finds sizes that would overflow. */
double workload_bytes(const Workload *workload) {
    Operand operands[MAX_OPERANDS];
    double total = 0;
    for (int i = workload_operands(workload, operands); i-- > 0;) {
        const Tensor *tensor = &operands[i].tensor;
        double bytes = dtype_info(tensor->dtype)->size;
        for (int axis = 0; axis < tensor->rank; axis++)
            bytes *= (double)tensor->shape[axis];
        total += bytes;
    }
    return total;
}

KeySet workload_free_keys(const Workload *workload) {
    return workload->op->free_keys;
}

/* What a doubling of each size, or any change of an option, adds to a distance. */
static const struct {
    double doubling, change;
} KEY_WEIGHTS[KEY_LIMIT] = {
    [KEY_B] = {0.5, 0},
    [KEY_HEADS] = {0.5, 0},
    [KEY_M] = {1, 0},
    [KEY_N] = {1, 0},
    [KEY_K] = {1, 0},
    [KEY_H] = {0.5, 0},
    [KEY_W] = {0.5, 0},
    [KEY_C] = {0.75, 0},
    [KEY_F] = {0.75, 0},
    [KEY_KERNEL_H] = {1, 1},
    [KEY_KERNEL_W] = {1, 1},
    [KEY_STRIDE_H] = {0, 1},
    [KEY_STRIDE_W] = {0, 1},
    [KEY_PAD_TOP] = {0, 0.05},
    [KEY_PAD_LEFT] = {0, 0.05},
    [KEY_PAD_BOTTOM] = {0, 0.05},
    [KEY_PAD_RIGHT] = {0, 0.05},
    [KEY_DILATION_H] = {0, 1},
    [KEY_DILATION_W] = {0, 1},
    [KEY_GROUPS] = {0.5, 0},
    [KEY_COUNT_PAD] = {0, 0.05},
    [KEY_MASK] = {0, 0.1},
    [KEY_BIAS] = {0, 0.02},
    [KEY_RESIDUAL] = {0, 0.1},
    [KEY_ACT] = {0, 0.05},
    [KEY_DTYPE] = {0, 0.1},
    [KEY_OUT] = {0, 0.1},
};

double workload_distance(const Workload *a, const Workload *b) {
    if (a->op != b->op || (a->size[KEY_GROUPS] > 1) != (b->size[KEY_GROUPS] > 1))
        return INFINITY;
    double distance = 0;
    for (int key = 0; key < KEY_LIMIT; key++) {
        if (a->size[key] == b->size[key])
            continue;
        distance += KEY_WEIGHTS[key].change;
        if (KEY_WEIGHTS[key].doubling > 0)
            distance +=
                KEY_WEIGHTS[key].doubling * fabs(log2((double)a->size[key] / (double)b->size[key]));
    }
    return distance;
}

char *workload_label(const Workload *workload) {
    return workload->op->origin ? g_strdup(workload->op->origin) : workload_format(workload);
}
