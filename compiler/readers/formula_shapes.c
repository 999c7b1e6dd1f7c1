/* The sizes are solved as for a model's node that a formula defines. */
#include "compiler/readers/formula_shapes.h"

#include "compiler/readers/custom/binding.h"
#include "compiler/readers/override_lists.h"
#include "compiler/size_sums.h"

static bool is_set(const GArray *settings, const char *name) {
    for (guint i = 0; i < settings->len; i++)
        if (g_str_equal(g_array_index(settings, SizeSetting, i).name, name))
            return true;
    return false;
}

/* With every size free that is not set, and can be. */
static bool read_open(Binding *binding, const char *text, const GArray *settings) {
    g_autoptr(Formula) plain =
        formula_parse(text, (const SizeSetting *)settings->data, &binding->b->error);
    g_autoptr(GArray) opened = g_array_new(TRUE, TRUE, sizeof(SizeSetting));
    g_array_append_vals(opened, settings->data, settings->len);
    for (int i = 0; plain && i < plain->size_count; i++)
        if (plain->sizes[i].value >= 1 && !is_set(settings, plain->sizes[i].name))
            g_array_append_vals(opened, &(SizeSetting){plain->sizes[i].name, 0, true, true}, 1);
    Formula *open =
        plain ? formula_parse(text, (const SizeSetting *)opened->data, &binding->b->error) : NULL;
    if (open)
        signature_of_formula(open, NULL, &binding->open);
    return open != NULL;
}

static void fail_unknown(const Binding *binding, const Override *entry) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (const Formal *formal = binding->open.formals; formal->role == ROLE_INPUT; formal++)
        g_string_append_printf(names, " %s", formal->name);
    build_fail(binding->b, HONE_USAGE, "there is no input \"%s\"; the inputs are:%s", entry->name,
               names->str);
}

/* "x is [4,5], and is declared as [H][W + 2]" */
static void append_comparison(GString *text, const Formal *formal, const Shape *shape) {
    g_string_append_printf(text, "%s is ", formal->name);
    dims_append(text, "", shape->dims, shape->rank);
    g_string_append_printf(text, ", but is declared as %s", formal->shape.rank ? "" : "a scalar");
    for (int axis = 0; axis < formal->shape.rank; axis++)
        dims_append(text, "", &formal->shape.dims[axis], 1);
    g_string_replace(text, "+ -", "- ", 0);
}

static void give_shape(Binding *binding, const Override *entry, bool lenient, Value *values) {
    const Formal *formals = binding->open.formals;
    int at = 0;
    while (formals[at].role == ROLE_INPUT && !input_is_called(formals[at].name, at, entry->name))
        at++;
    if (formals[at].role != ROLE_INPUT) {
        if (!lenient)
            fail_unknown(binding, entry);
        return;
    }
    values[at].shape = shape_static(binding->b->interner, entry->count, entry->sizes);
    g_autoptr(GString) comparison = g_string_new(NULL);
    append_comparison(comparison, &formals[at], &values[at].shape);
    if (binding->actuals[at].value)
        build_fail(binding->b, HONE_USAGE, "%s is given by name and by position; give it once",
                   formals[at].name);
    else if (entry->count != formals[at].shape.rank)
        build_fail(binding->b, HONE_USAGE, "%s", comparison->str);
    binding->actuals[at].value = &values[at];
}

static void check_shape(const Binding *binding, int at) {
    const Signature *open = &binding->open;
    const Shape *declared = &open->formals[at].shape, *given = &binding->actuals[at].value->shape;
    bool fits = true;
    for (int axis = 0; axis < given->rank; axis++)
        fits &= bound_dim(binding, open, declared->dims[axis]) == given->dims[axis];
    if (fits)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    append_comparison(text, &open->formals[at], given);
    for (int i = 0; i < open->size_count; i++) {
        g_string_append_printf(text, "%s %s=", i ? "" : ", with", open->sizes[i].name);
        expr_append(text, binding->sizes[i]);
    }
    build_fail(binding->b, HONE_USAGE, "the shapes disagree: %s", text->str);
}

static void fit(Binding *binding, const InputOverrides *overrides, GArray *settings) {
    Builder *b = binding->b;
    const Signature *open = &binding->open;
    Value *values = interner_alloc(open->interner, MAX_FORMULA_OPERANDS * sizeof *values);
    for (int i = 0; i < open->formal_count; i++)
        binding->actuals[i].result = -1;
    for (guint i = 0; i < overrides->shapes->len; i++)
        give_shape(binding, &g_array_index(overrides->shapes, Override, i), overrides->lenient,
                   values);
    if (b->error)
        return;
    for (int i = 0; i < open->size_count; i++)
        if (open->sizes[i].dim->op == EXPR_CONST)
            binding->sizes[i] = build_dim(b, open->sizes[i].value);
    solve_sizes(binding);
    for (int i = 0; i < open->formal_count; i++)
        if (binding->actuals[i].value)
            check_shape(binding, i);
    for (int i = 0; i < open->size_count; i++) {
        SizeSetting found = {interner_text(b->interner, open->sizes[i].name),
                             binding->sizes[i]->constant.integer, false, false};
        if (!is_set(settings, found.name))
            g_array_append_val(settings, found);
    }
}

bool formula_fit_shapes(Builder *b, const char *text, const InputOverrides *overrides,
                        GArray *settings) {
    if (!overrides->shapes->len)
        return true;
    g_autoptr(GArray) given = g_array_new(FALSE, FALSE, sizeof(GivenSize));
    Binding binding = {.b = b, .op = &(CustomOp){.given = given}};
    if (read_open(&binding, text, settings))
        fit(&binding, overrides, settings);
    signature_clear(&binding.open);
    return !b->error;
}
