/* The nodes that can be members of a chain. */
#include "compiler/plan/bands.h"
#include "schedules/nest/workload.h"

typedef struct {
    const Node *node;
    const Formula *formula;
    Interner *interner; /* the graph's */
    Dim symbols[MAX_FORMULA_SIZES];
    GHashTable *done;
} Translation;

static Expr translate(Translation *t, Expr x);

static Shape translate_shape(Translation *t, const Shape *shape) {
    Shape result = {.rank = shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        result.dims[axis] = translate(t, shape->dims[axis]);
    return result;
}

/* NULL if the graph has the operand under another shape than the formula. */
static Expr translate_load(Translation *t, Expr x, const Expr *index) {
    Value *input = t->node->inputs[formula_operand(t->formula, &t->formula->arrays[x->value->id])];
    Shape shape = translate_shape(t, &x->value->shape);
    return shape_equal(&shape, &input->shape) && input->dtype == x->dtype ? expr_load(input, index)
                                                                          : NULL;
}

static Expr translate_anew(Translation *t, Expr x) {
    Expr args[MAX_RANK];
    for (int i = 0; i < x->count; i++)
        if (!(args[i] = translate(t, x->args[i])))
            return NULL;
    if (x->op == EXPR_CONST)
        return expr_const(t->interner, x->dtype, x->constant);
    if (x->op == EXPR_SYMBOL)
        return t->symbols[x->number];
    if (x->op == EXPR_AXIS)
        return expr_axis(x->number, translate(t, x->extent));
    return x->op == EXPR_LOAD ? translate_load(t, x, args) : expr_with_arguments(x, args);
}

/* An expression of a formula as one of the graph. */
static Expr translate(Translation *t, Expr x) {
    if (!g_hash_table_contains(t->done, x))
        g_hash_table_insert(t->done, (void *)x, (void *)translate_anew(t, x));
    return g_hash_table_lookup(t->done, x);
}

/* The Map that a nest of one stage is; it has no body if the nest is anything else. */
static Nest map_of_nest(const Node *node) {
    g_autoptr(Formula) formula =
        workload_formula(&node->tuned->workload, tuned_free_keys(node->tuned));
    if (!formula || formula->array_count != node->operands + 1)
        return (Nest){0};
    const FormulaArray *output = &formula->arrays[node->operands];
    if (output->is_input || output->nest.kind != NEST_MAP || nest_has_checks(&output->nest))
        return (Nest){0};
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    Translation t = {node, formula, node->outputs[0]->interner, .done = done};
    for (int key = 0, symbol = 0; key < formula->size_count; key++)
        if (node->tuned->free[key])
            t.symbols[symbol++] = node->tuned->free[key];
    return (Nest){.kind = NEST_MAP,
                  .interner = t.interner,
                  .dtype = output->nest.dtype,
                  .shape = translate_shape(&t, &output->nest.shape),
                  .body = translate(&t, output->nest.body)};
}

static bool slides(const Operator *op) {
    return op == &OP_CONV2D || op == &OP_CONV2D_INT8 || op == &OP_MAX_POOL || op == &OP_AVG_POOL;
}

/* The rows of an image that is one line, as a signal is, are its columns. */
static Key row_key(const Workload *workload) {
    if (slides(workload->op))
        return workload->size[KEY_H] == 1 && window_output_height(workload) == 1 ? KEY_W : KEY_H;
    bool by_rows = workload->op == &OP_DENSE || workload->op == &OP_DENSE_INT8 ||
                   workload->op == &OP_LAYER_NORM || workload->op == &OP_SOFTMAX;
    return by_rows ? KEY_M : KEY_LIMIT;
}

static bool kernel_takes_rows(const Tuned *tuned, Key key) {
    const int64_t *size = tuned->workload.size;
    if (key == KEY_LIMIT || tuned_free_keys(tuned) & ~KEY_BIT(key == KEY_M ? KEY_M : KEY_N))
        return false;
    for (int i = 0; i < MAX_OFFSETS; i++)
        if (tuned->offsets[i])
            return false;
    /* Rows of padding would count as cells of the image. */
    return tuned->workload.op != &OP_AVG_POOL || size[KEY_COUNT_PAD] ||
           !(size[KEY_PAD_TOP + key - KEY_H] || size[KEY_PAD_BOTTOM + key - KEY_H]);
}

bool row_layer_of(const Node *node, RowLayer *layer) {
    if (node->output_count != 1 || node->input_count >= MAX_OPERANDS)
        return false;
    layer->node = node;
    layer->map = (Nest){0};
    if (node->kind == NODE_MAP)
        layer->map = node_nest(node);
    else if (node->tuned && workload_is_nest(&node->tuned->workload))
        layer->map = map_of_nest(node);
    else if (node->tuned)
        return kernel_takes_rows(node->tuned, layer->key = row_key(&node->tuned->workload));
    return layer->map.body && !nest_has_checks(&layer->map);
}
