/* The step that calls hone_forest.h. */
#include "compiler/emit/step.h"

/* Of one row in one tree, in a loop's units: about ten levels of a few cycles each. */
enum { WALK_COST = 200 };

void write_forest(Step *step) {
    static const char *const COMBINE[] = {[REDUCE_SUM] = "HONE_VOTES_SUM",
                                          [REDUCE_MIN] = "HONE_VOTES_MIN",
                                          [REDUCE_MAX] = "HONE_VOTES_MAX"};
    const Node *node = step->node;
    Value *y = node->outputs[0];
    const Dim *x = node->inputs[0]->shape.dims;
    Dim trees = value_count(node->inputs[1]);
    step->emitter->has_forest = true;
    const char *fields = code_format(step->code, "(void *)(%s)", step_output(step, y, &y->shape));
    for (int i = 0; i < node->operands; i++)
        fields = code_format(step->code, "%s, (void *)(%s)", fields,
                             step_address(step, node->inputs[i]));
    const char *sizes = scope_dims(step->scope, SHAPE(x[1], trees, y->shape.dims[1]));
    code_line(step->code, "hone_forest forest = {%s, %s%s, %s};", fields,
              node->inputs[0]->dtype == DTYPE_F64 ? "" : "NULL, ", sizes, COMBINE[node->reducer]);
    code_line(step->code, "void *const tensors[] = {&forest};");
    step_try(step, "hone_run_loop(m, &(hone_loop){hone_forest_rows, tensors, %s, 1, 0, %s, NULL})",
             step_dim(step, x[0]), step_dim(step, dim_affine(trees, WALK_COST, 0)));
}
