/* The steps that call hone_order.c. One whose size depends on data has room for the most. */
#include "compiler/emit/step.h"

static const char *input(Step *step, int index) {
    return code_format(step->code, "(void *)(%s)", step_address(step, step->node->inputs[index]));
}

static const char *result(Step *step, const Shape *capacity) {
    step->emitter->sorts = true;
    return code_format(step->code, "(void *)(%s)",
                       step_output(step, step->node->outputs[0], capacity));
}

void write_top_k(Step *step) {
    const Value *x = step->node->inputs[0], *output = step->node->outputs[0];
    const char *positions = result(step, &output->shape);
    const char *sizes =
        scope_dims(step->scope, SHAPE(x->shape.dims[0], x->shape.dims[1], output->shape.dims[1]));
    code_line(step->code, "hone_top_k(m, %s, %s, %d, %s, %d);", positions, input(step, 0), x->dtype,
              sizes, step->node->reducer == REDUCE_MAX);
}

void write_sort_rows(Step *step) {
    const Value *x = step->node->inputs[0];
    const char *order = result(step, &step->node->outputs[0]->shape);
    code_line(step->code, "hone_sort_rows(%s, %s, %d, %s);", order, input(step, 0), x->dtype,
              scope_dims(step->scope, &x->shape));
}

void write_nonzero(Step *step) {
    Dim count = value_count(step->node->inputs[0]);
    const char *positions = result(step, SHAPE(count));
    code_line(step->code, "%s = hone_nonzero(%s, %s, %s);", step_dim(step, step->node->binds[0]),
              positions, input(step, 0), step_dim(step, count));
}

void write_nms(Step *step) {
    const Shape *scores = &step->node->inputs[1]->shape;
    const Dim *dims = scores->dims;
    const char *chosen =
        result(step, SHAPE(dims[0], dims[1], dims[2], expr_int(step->emitter->interner, 3)));
    const char *order = step_temporary(step, DTYPE_I64, SHAPE(dims[2])), *fields = NULL;
    for (int i = 0; i < step->node->operands; i++)
        fields = code_list(step->code, fields, input(step, i));
    code_line(step->code, "%s = hone_suppress(%s, &(hone_detections){%s, %s, (void *)(%s)});",
              step_dim(step, step->node->binds[0]), chosen, fields, scope_dims(step->scope, scores),
              order);
}
