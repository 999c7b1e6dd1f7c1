/* The step that calls hone_fourier.c. */
#include "compiler/emit/step.h"

void write_fourier(Step *step) {
    const Node *node = step->node;
    Value *x = node->inputs[0], *y = node->outputs[0];
    step->emitter->transforms = true;
    const char *result = step_output(step, y, &y->shape);
    step_try(step, "hone_fourier(m, &(hone_transform){{%s, %s}, {%s, %s}, %s, %d, %d})",
             step_address(step, x), scope_dims(step->scope, &x->shape), result,
             scope_dims(step->scope, &y->shape), step_dim(step, node->domain.dims[0]),
             expr_is(node->body, 1), x->dtype == DTYPE_F64);
}
