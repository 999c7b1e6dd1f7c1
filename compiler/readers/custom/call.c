/* From a node and its definition to a tuned node. */
#include "compiler/readers/custom/binding.h"

#include "compiler/graph/edit.h"
#include "compiler/readers/formula.h"
#include "compiler/readers/overrides.h"

const CustomOp *custom_op_named(const Builder *b, const char *name) {
    return b->overrides ? custom_ops_find(overrides_ops(b->overrides), name) : NULL;
}

static void add_setting(GArray *settings, SizeSetting setting) {
    for (guint i = 0; i < settings->len; i++)
        if (g_str_equal(g_array_index(settings, SizeSetting, i).name, setting.name))
            return;
    g_array_append_val(settings, setting);
}

/* A formula cannot free a size below 1, and lists one that follows from others only if it is set.
 * So those get their values at once. */
static void read_open_signature(Binding *binding) {
    const CustomOp *op = binding->op;
    g_auto(Signature) plain = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) settings = g_array_new(TRUE, TRUE, sizeof(SizeSetting));
    bool read = op->read(op, NULL, &plain, &error);
    for (int i = 0; i < plain.size_count; i++)
        if (!plain.formula || plain.sizes[i].value >= 1)
            add_setting(settings, (SizeSetting){plain.sizes[i].name, 0, true, .free = true});
    for (int i = 0; i < binding->call->argument_count; i++) {
        const CustomArgument *argument = &binding->call->arguments[i];
        const Value *value = argument->value;
        if (!argument->name || !argument->is_literal || !value->data || value->dtype != DTYPE_I64 ||
            value->shape.rank > 0)
            continue;
        g_autofree char *capitals = g_ascii_strup(argument->name, -1);
        SizeSetting setting = {.name = argument->name, .value = *(const int64_t *)value->data};
        add_setting(settings, setting);
        setting.name = interner_text(binding->b->interner, capitals);
        add_setting(settings, setting);
    }
    for (guint i = 0; i < op->given->len; i++) {
        const GivenSize *given = &g_array_index(op->given, GivenSize, i);
        add_setting(settings, (SizeSetting){.name = given->name, .value = given->value});
    }
    if (!read || !op->read(op, (const SizeSetting *)settings->data, &binding->open, &error))
        build_fail(binding->b, error->code, "%s", error->message);
}

/* "M=batch K=64", or with the values at a sample. */
static char *describe_sizes(const Binding *binding, const int64_t *sample) {
    GString *text = g_string_new(NULL);
    for (int i = 0; i < binding->open.size_count; i++) {
        Dim size = binding->sizes[i];
        g_string_append_printf(text, "%s%s=", i ? " " : "", binding->open.sizes[i].name);
        expr_append(text, sample ? build_dim(binding->b, dim_evaluate(size, sample)) : size);
    }
    g_string_replace(text, "+ -", "- ", 0);
    return g_string_free(text, FALSE);
}

/* With the free sizes as at the sample, or for NULL as they are declared. */
static bool read_at(const Binding *binding, const int64_t *sample, Signature *signature,
                    GError **error) {
    SizeSetting settings[MAX_KEYS + 1] = {0};
    for (int i = 0; i < binding->open.size_count; i++) {
        Dim size = binding->sizes[i];
        bool is_free = size->op != EXPR_CONST;
        settings[i] = (SizeSetting){.name = binding->open.sizes[i].name,
                                    .value = is_free && !sample ? binding->open.sizes[i].value
                                                                : dim_evaluate(size, sample),
                                    .free = is_free};
    }
    signature_clear(signature);
    return binding->op->read(binding->op, settings, signature, error);
}

static bool has_free_sizes(const Binding *binding) {
    for (int i = 0; i < binding->open.size_count; i++)
        if (binding->sizes[i]->op != EXPR_CONST)
            return true;
    return false;
}

/* A kernel is built for each sample, so it must suit them all. A formula serves any size that it
 * can, so one will do, or else the declared sizes. */
static void read_exact_signature(const Binding *binding, Signature *exact) {
    Builder *b = binding->b;
    bool is_free = has_free_sizes(binding), is_formula = binding->open.formula;
    g_autoptr(GPtrArray) samples = is_free ? overrides_samples(b->overrides, b->graph) : NULL;
    for (guint i = 0; i < (samples ? samples->len : 1); i++) {
        const int64_t *sample = samples ? samples->pdata[i] : NULL;
        g_autoptr(GError) error = NULL;
        bool read = read_at(binding, sample, exact, &error);
        if (is_formula && (read || (is_free && read_at(binding, NULL, exact, NULL))))
            return;
        if (read)
            continue;
        g_autofree char *sizes = describe_sizes(binding, sample);
        build_fail(b, error->code, "with %s, %s%s", sizes, error->message,
                   is_free ? "; --dim chooses the model's free sizes" : "");
        return;
    }
}

static void require_shape(const Binding *binding, int formal, const Shape *shape) {
    const Value *value = binding->actuals[formal].value;
    const DeclaredInput *declared = declared_result(binding, formal);
    Expr fits = expr_number(binding->b->interner, DTYPE_BOOL, 1);
    bool result_fits = true;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size;
        if (value)
            fits = expr_and(fits, expr_eq(value->shape.dims[axis], shape->dims[axis]));
        if (declared && axis < declared->rank && declared->sizes[axis] >= 0)
            result_fits &=
                !dim_is_static(shape->dims[axis], &size) || size == declared->sizes[axis];
    }
    if (expr_is(fits, 1) && result_fits)
        return;
    g_autofree char *mismatch = describe_mismatch(binding, formal, !result_fits);
    g_autofree char *sizes = describe_sizes(binding, NULL);
    g_autofree char *message = g_strconcat(mismatch, *sizes ? ", with " : "", sizes, NULL);
    build_require(binding->b, result_fits ? fits : expr_like(fits, 0), message);
}

static void require_extents(const Binding *binding, const Signature *exact) {
    Dim symbols[MAX_KEYS];
    for (int i = 0; i < interner_symbol_count(exact->interner); i++)
        symbols[i] = bound_dim(binding, exact, interner_symbol(exact->interner, i));
    if (exact->formula)
        require_formula_extents(binding->b, exact->formula, symbols);
}

static Value *new_output(const Binding *binding, int formal, const Shape *shape) {
    const Actual *actual = &binding->actuals[formal];
    Value *output = value_new(binding->b->graph, binding->open.formals[formal].dtype,
                              actual->value ? &actual->value->shape : shape);
    if (actual->result >= 0)
        binding->call->results[actual->result] = output;
    else
        actual->argument->written = output;
    return output;
}

/* The workload's operands are the inputs, then those that are both, then the outputs. */
static void add_node(const Binding *binding, const Signature *exact) {
    Tuned tuned = {.workload = exact->workload};
    for (int key = 0; key < exact->size_count; key++)
        tuned.free[key] = binding->sizes[key]->op == EXPR_CONST ? NULL : binding->sizes[key];
    Value *inputs[MAX_OPERANDS], *outputs[MAX_OPERANDS];
    Node node = {.kind = NODE_TUNED, .inputs = inputs, .tuned = &tuned};
    for (int i = 0; i < exact->formal_count; i++) {
        const Formal *formal = &exact->formals[i];
        Shape shape = formal->shape;
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = bound_dim(binding, exact, shape.dims[axis]);
        require_shape(binding, i, &shape);
        if (!builder_check_shape(binding->b, &shape))
            return;
        inputs[formal->position] = binding->actuals[i].value;
        node.operands += formal->role != ROLE_OUTPUT;
        node.output_count += formal->role != ROLE_INPUT;
        if (formal->role != ROLE_INPUT)
            outputs[formal->position] = new_output(binding, i, &shape);
    }
    node.outputs = outputs + exact->formal_count - node.output_count;
    builder_append(binding->b, node);
}

static void list_file(Graph *graph, const char *path) {
    if (!g_ptr_array_find_with_equal_func(graph->data_files, path, g_str_equal, NULL))
        g_ptr_array_add(graph->data_files, g_strdup(path));
}

static void build_bound(Binding *binding) {
    g_auto(Signature) exact = {0};
    read_exact_signature(binding, &exact);
    if (binding->b->error)
        return;
    require_extents(binding, &exact);
    add_node(binding, &exact);
    list_file(binding->b->graph, binding->op->path);
    binding->b->graph->has_custom_ops = true;
}

void build_custom(Builder *b, const CustomOp *op, CustomCall *call) {
    static void (*const STEPS[])(Binding *) = {read_open_signature, bind_arguments, solve_sizes,
                                               build_bound};
    Binding binding = {.b = b, .op = op, .call = call};
    for (size_t i = 0; i < G_N_ELEMENTS(STEPS) && !b->error; i++)
        STEPS[i](&binding);
    signature_clear(&binding.open);
}
