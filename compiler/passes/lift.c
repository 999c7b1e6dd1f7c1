/* The way leads through the formula's text, which is all that records and workers know of it. */
#include "compiler/passes/lift.h"

#include "compiler/passes/rewrite.h"
#include "ir/formula/print.h"
#include "schedules/nest/workload.h"

typedef struct {
    PrintedStage stages[MAX_LIFTED_STAGES];
    int count;
} Stages;

Expr load_of_storage(Expr load) {
    Value *storage = value_storage(load->value);
    if (storage == load->value)
        return load;
    Index index = reindex(load->interner, &load->value->shape, load->args, &storage->shape);
    Expr direct = expr_load(storage, index.at);
    return divides_axes(direct) ? NULL : direct;
}

static Expr load_stage(Expr x, void *context) {
    const Stages *stages = context;
    for (int i = 0; x->op == EXPR_LOAD && i < stages->count; i++)
        if (stages->stages[i].value == value_storage(x->value))
            return load_of_storage(x);
    return x;
}

static bool vanishes_without(const Shape *shape, Dim size) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (expr_is(expr_replace(shape->dims[axis], size, expr_like(size, 0)), 0))
            return true;
    return false;
}

/* With a size of 0 the kernel is not called, and the output is zeros. */
static bool size_is_safe(const Nest *last, Dim size) {
    bool plain_sum = last->kind == NEST_REDUCE && last->reducer == REDUCE_SUM &&
                     (!last->finish || last->finish->op == EXPR_TOTAL);
    if (size->op == EXPR_SYMBOL && size->high > MAX_DIM)
        return false;
    if (size->low >= 1)
        return true;
    bool never_negative = size->low == 0 || size->op != EXPR_SYMBOL;
    return never_negative && (vanishes_without(&last->shape, size) ||
                              (plain_sum && vanishes_without(&last->domain, size)));
}

static bool is_never_empty(const Shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis]->low < 1)
            return false;
    return true;
}

/* A total that is used twice becomes an array of its own, and a half would then be rounded. */
static bool rounds_more(const Formula *formula, int arrays_meant) {
    bool has_halves = false;
    for (int i = 0; i < formula->array_count; i++)
        has_halves |= dtype_is_half(formula->arrays[i].value->dtype);
    return has_halves && formula->array_count > arrays_meant;
}

static bool formula_is_safe(const Formula *formula, const Stages *stages, guint input_count) {
    const Nest *last = &stages->stages[stages->count - 1].nest;
    for (int i = 0; i < formula->array_count; i++)
        if (!is_never_empty(&formula->arrays[i].value->shape) ||
            !is_never_empty(&formula->arrays[i].nest.domain))
            return false;
    const FormulaArray *operands[MAX_FORMULA_OPERANDS];
    return !formula_has_checks(formula) &&
           !rounds_more(formula, (int)input_count + stages->count) &&
           formula_operands(formula, operands) == (int)input_count + 1 &&
           operands[input_count]->value->dtype == last->dtype;
}

static Formula *parse_printed(const PrintedFormula *printed, const int64_t *sample) {
    SizeSetting settings[MAX_FORMULA_SIZES + 1] = {0};
    char names[MAX_FORMULA_SIZES][16];
    for (guint i = 0; i < printed->sizes->len; i++) {
        g_snprintf(names[i], sizeof names[i], "N%u", i);
        settings[i] = (SizeSetting){.name = names[i],
                                    .value = dim_evaluate(printed->sizes->pdata[i], sample),
                                    .free = true};
    }
    return nest_parse_statements(printed->statements, settings, NULL);
}

static bool lift_stages(const Stages *stages, SizeNaming naming, const int64_t *sample,
                        Lifted *lifted) {
    const Nest *last = &stages->stages[stages->count - 1].nest;
    g_autoptr(PrintedFormula) printed = formula_print(stages->stages, stages->count, naming);
    if (!printed || printed->sizes->len > MAX_FORMULA_SIZES || printed->inputs->len >= MAX_OPERANDS)
        return false;
    *lifted = (Lifted){.operand_count = (int)printed->inputs->len};
    for (guint i = 0; i < printed->inputs->len; i++)
        lifted->operands[i] = printed->inputs->pdata[i];
    for (guint key = 0; key < printed->sizes->len; key++) {
        lifted->tuned.free[key] = printed->sizes->pdata[key];
        if (!size_is_safe(last, lifted->tuned.free[key]))
            return false;
    }
    g_autoptr(Formula) formula = parse_printed(printed, sample);
    return formula && formula_is_safe(formula, stages, printed->inputs->len) &&
           nest_workload(formula, &lifted->tuned.workload, NULL);
}

static bool lift_either_way(const Stages *stages, const int64_t *sample, Lifted *lifted) {
    return lift_stages(stages, SIZES_ARE_DIMENSIONS, sample, lifted) ||
           lift_stages(stages, SIZES_ARE_SYMBOLS, sample, lifted);
}

/* The graph's indices are in range, but for a resize's tables or a reflection the parser cannot see
 * why. A clamp changes nothing, and proves it. */
static Expr clamp_indices(Expr x, void *context) {
    (void)context;
    if (x->op != EXPR_LOAD)
        return x;
    Index index;
    for (int axis = 0; axis < x->count; axis++) {
        Dim strides[MAX_AXES], base, last = dim_affine(x->value->shape.dims[axis], 1, -1);
        Expr at = x->args[axis];
        index.at[axis] = expr_strides(at, MAX_AXES, strides, &base)
                             ? at
                             : expr_clamp(at, expr_like(at, 0), last);
    }
    return expr_load(x->value, index.at);
}

bool lift_nodes(Node *const *nodes, int count, const int64_t *sample, Lifted *lifted) {
    Stages stages = {0};
    for (; stages.count < count; stages.count++) {
        Nest nest = node_nest(nodes[stages.count]);
        nest.body = expr_rewrite(nest.body, load_stage, &stages);
        nest.finish = expr_rewrite(nest.finish, load_stage, &stages);
        stages.stages[stages.count] = (PrintedStage){nest, nodes[stages.count]->outputs[0]};
    }
    if (lift_either_way(&stages, sample, lifted))
        return true;
    for (int i = 0; i < count; i++) {
        Nest *nest = &stages.stages[i].nest;
        nest->body = expr_rewrite(nest->body, clamp_indices, NULL);
        nest->finish = expr_rewrite(nest->finish, clamp_indices, NULL);
    }
    return lift_either_way(&stages, sample, lifted);
}
