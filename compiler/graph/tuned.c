/* Tuned nodes: workloads in which some sizes are known only at run time. */
#include "compiler/graph/edit.h"
#include "schedules/nest/workload.h"
#include "schedules/operators/operator.h"

/* Stands for a free size until the program knows which sizes to tune for. */
enum { TYPICAL_SIZE = 64, TYPICAL_BATCH = 1 };

Tuned tuned_new(const Operator *op) {
    return (Tuned){.workload = workload_new(op)};
}

void tuned_set(Tuned *tuned, Key key, Dim size) {
    tuned->free[key] = NULL;
    if (dim_is_static(size, &tuned->workload.size[key]))
        return;
    const Operator *op = tuned->workload.op;
    bool image = op == &OP_CONV2D || op == &OP_CONV3D || op == &OP_MAX_POOL || op == &OP_AVG_POOL;
    bool batch = key == (image ? KEY_N : KEY_B);
    Key kernel = key == KEY_H ? KEY_KERNEL_H : KEY_KERNEL_W;
    Key dilation = key == KEY_H ? KEY_DILATION_H : KEY_DILATION_W;
    int64_t span = image ? tuned->workload.size[kernel] * tuned->workload.size[dilation] : 0;
    tuned->free[key] = size;
    tuned->workload.size[key] = batch ? TYPICAL_BATCH : MAX(TYPICAL_SIZE, span);
}

bool tuned_is_builtin(const Tuned *tuned) {
    return !workload_is_nest(&tuned->workload) && !tuned->workload.op->origin;
}

KeySet tuned_free_keys(const Tuned *tuned) {
    KeySet keys = 0;
    for (Key key = 0; key < KEY_LIMIT; key++)
        if (tuned->free[key])
            keys |= KEY_BIT(key);
    return keys;
}

Dim tuned_size(Interner *interner, const Tuned *tuned, Key key) {
    return tuned->free[key] ? tuned->free[key] : expr_int(interner, tuned->workload.size[key]);
}

bool tuned_is_valid(const Tuned *tuned) {
    return workload_check(&tuned->workload, NULL) &&
           !(tuned_free_keys(tuned) & ~workload_free_keys(&tuned->workload));
}

bool tuned_workload_at(const Tuned *tuned, const int64_t *symbols, Workload *workload) {
    *workload = tuned->workload;
    for (Key key = 0; key < KEY_LIMIT; key++)
        if (tuned->free[key])
            workload->size[key] = dim_evaluate(tuned->free[key], symbols);
    return workload_check(workload, NULL);
}

Value *build_tuned(Builder *b, const Tuned *tuned, Value *const *operands, int count,
                   const Shape *shape) {
    Node node = {.kind = NODE_TUNED, .inputs = (Value **)operands, .operands = count};
    node.tuned = (Tuned *)tuned;
    Operand formal[MAX_OPERANDS];
    int last = workload_operands(&tuned->workload, formal) - 1;
    return builder_emit(b, node, formal[last].tensor.dtype, shape);
}
