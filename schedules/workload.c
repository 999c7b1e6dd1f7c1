/* The properties of a workload that follow from its operator's description. */
#include "base/spelling.h"
#include "schedules/operators/operator.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

Workload workload_new(const Operator *op) {
    Workload workload = {.op = op};
    for (const Parameter *const *each = op->parameters; *each; each++)
        for (int i = 0; i < (*each)->width && !(*each)->required; i++)
            workload.size[(*each)->key + i] = (*each)->least;
    return workload;
}

void workload_close(Workload *workload) {
    if (workload->op && workload->op->close)
        workload->op->close(workload);
    workload->op = NULL;
}

static bool check_parameter(const Workload *workload, const Parameter *parameter, GError **error) {
    for (int i = 0; i < parameter->width; i++) {
        int64_t value = workload->size[parameter->key + i];
        if (value < parameter->least || value > parameter->most)
            return fail(error, HONE_INPUT,
                        "%s must be from %" PRId64 " to %" PRId64 ", not %" PRId64, parameter->name,
                        parameter->least, parameter->most, value);
    }
    return true;
}

bool workload_check(const Workload *workload, GError **error) {
    for (const Parameter *const *each = workload->op->parameters; *each; each++)
        if (!check_parameter(workload, *each, error))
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

bool workload_equal(const Workload *a, const Workload *b) {
    return a->op == b->op && memcmp(a->size, b->size, sizeof a->size) == 0;
}

int workload_operands(const Workload *workload, Operand operands[MAX_OPERANDS]) {
    return workload->op->operands(workload, operands);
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

static double key_distance(const Parameter *parameter, int64_t a, int64_t b) {
    if (a == b)
        return 0;
    if (parameter->least_apart && MIN(a, b) == parameter->least)
        return INFINITY;
    double doublings = MIN(a, b) > 0 ? fabs(log2((double)a / (double)b)) : 1;
    return parameter->change + parameter->doubling * doublings;
}

double workload_distance(const Workload *a, const Workload *b) {
    if (a->op != b->op)
        return INFINITY;
    double distance = 0;
    for (const Parameter *const *each = a->op->parameters; *each; each++)
        for (int key = (*each)->key; key < (*each)->key + (*each)->width; key++)
            distance += key_distance(*each, a->size[key], b->size[key]);
    return distance;
}

char *workload_label(const Workload *workload) {
    if (workload->op->origin)
        return g_strdup(workload->op->origin);
    g_autofree char *spelling = workload_format(workload);
    return spelling_brief(spelling);
}
