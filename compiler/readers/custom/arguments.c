/* Which of a node's inputs, attributes and outputs is which of the definition's. */
#include "compiler/readers/custom/binding.h"

#include <inttypes.h>
#include <string.h>

static int count_role(const Signature *signature, OperandRole role) {
    int count = 0;
    for (int i = 0; i < signature->formal_count; i++)
        count += signature->formals[i].role == role;
    return count;
}

/* Whether the node passes more arrays than the definition reads. */
static bool passes_outputs(const Binding *binding) {
    int surplus = 0;
    for (int i = 0; i < binding->call->argument_count; i++) {
        const Value *value = binding->call->arguments[i].value;
        surplus += value && value->shape.rank > 0;
    }
    for (int i = 0; i < binding->open.formal_count; i++) {
        const Formal *formal = &binding->open.formals[i];
        surplus -= formal->role != ROLE_OUTPUT && formal->shape.rank > 0;
    }
    return surplus > 0;
}

/* All that the definition writes are results; or its outputs alone are; or none is. */
static void place_results(Binding *binding) {
    CustomCall *call = binding->call;
    int outputs = count_role(&binding->open, ROLE_OUTPUT);
    int written = outputs + count_role(&binding->open, ROLE_IN_OUT);
    if (call->result_count == UNKNOWN_RESULTS)
        call->result_count = passes_outputs(binding) ? 0 : outputs;
    int count = call->result_count;
    build_expect(binding->b, count == written || (call->may_write && (count == outputs || !count)),
                 "the node has %d output%s, but %s declares %d", count, count == 1 ? "" : "s",
                 binding->op->path, written);
    for (int i = 0, place = 0; i < binding->open.formal_count; i++) {
        OperandRole role = binding->open.formals[i].role;
        bool returned = role == ROLE_OUTPUT ? count > 0 : role == ROLE_IN_OUT && count == written;
        binding->actuals[i].result = returned ? place++ : -1;
    }
}

static bool takes_argument(const Binding *binding, int formal) {
    return binding->open.formals[formal].role != ROLE_OUTPUT || binding->actuals[formal].result < 0;
}

static bool is_vacant(const Binding *binding, int formal) {
    return takes_argument(binding, formal) && !binding->actuals[formal].argument;
}

static void assign(Binding *binding, int formal, CustomArgument *argument) {
    binding->actuals[formal].argument = argument;
    binding->actuals[formal].value = argument->value;
}

static void assign_size(Binding *binding, int size, const CustomArgument *argument) {
    Builder *b = binding->b;
    Value *value = argument->value;
    if (build_expect(b, !dtype_is_float(value->dtype) && expr_is(value_count(value), 1),
                     "%s must be one integer, since it gives the size %s of %s", argument->name,
                     binding->open.sizes[size].name, binding->op->path))
        binding->sizes[size] = build_bind(b, expr_cast(build_element(b, value, 0), DTYPE_I64));
}

static bool assign_namesake(Binding *binding, CustomArgument *argument,
                            int (*compare)(const char *, const char *)) {
    const Signature *open = &binding->open;
    for (int i = 0; i < open->formal_count; i++)
        if (is_vacant(binding, i) && compare(open->formals[i].name, argument->name) == 0 &&
            (compare == strcmp || open->formals[i].shape.rank == argument->value->shape.rank)) {
            assign(binding, i, argument);
            return true;
        }
    for (int i = 0; argument->is_literal && i < open->size_count; i++)
        if (!binding->sizes[i] && compare(open->sizes[i].name, argument->name) == 0) {
            assign_size(binding, i, argument);
            return true;
        }
    return false;
}

/* Sizes are macros, and so in capitals where attributes are not. */
static bool assign_by_name(Binding *binding, CustomArgument *argument) {
    return argument->name && argument->value &&
           (assign_namesake(binding, argument, strcmp) ||
            assign_namesake(binding, argument, g_ascii_strcasecmp));
}

static bool assign_by_position(Binding *binding, CustomArgument *argument) {
    for (int i = 0; i < binding->open.formal_count; i++)
        if (is_vacant(binding, i) &&
            (argument->passing != PASS_TO_WRITE || binding->open.formals[i].role != ROLE_INPUT)) {
            assign(binding, i, argument);
            return true;
        }
    return !argument->value;
}

static char *argument_label(const Binding *binding, const CustomArgument *argument) {
    const char *kind = binding->call->may_write ? "argument" : "attribute";
    return argument->name ? g_strdup_printf("the %s %s", kind, argument->name)
                          : g_strdup_printf("input %d", (int)(argument - binding->call->arguments));
}

static void refuse_unused(const Binding *binding, const CustomArgument *argument) {
    g_autofree char *label = argument_label(binding, argument);
    const char *path = binding->op->path;
    if (!argument->value)
        build_fail(binding->b, HONE_UNSUPPORTED,
                   "%s would ignore %s, since a definition takes only numbers and tensors; export "
                   "the model without it",
                   path, label);
    else if (argument->name)
        build_fail(binding->b, HONE_INPUT,
                   "%s would ignore %s; declare an input or a size of that name", path, label);
    else
        build_fail(binding->b, HONE_INPUT, "%s would ignore %s; declare another input", path,
                   label);
}

static void assign_arguments(Binding *binding) {
    const CustomCall *call = binding->call;
    g_autofree bool *placed = g_new0(bool, call->argument_count + 1);
    for (int i = 0; i < call->argument_count; i++) {
        CustomArgument *argument = &call->arguments[i];
        if (argument->passing != PASS_BY_POSITION)
            placed[i] = argument->passing == PASS_TO_WRITE ? assign_by_position(binding, argument)
                                                           : assign_by_name(binding, argument);
    }
    for (int i = 0; i < call->argument_count; i++) {
        CustomArgument *argument = &call->arguments[i];
        bool positional =
            argument->passing == PASS_BY_POSITION || argument->passing == PASS_EITHER_WAY;
        if (!placed[i] && !(positional && assign_by_position(binding, argument)))
            refuse_unused(binding, argument);
    }
}

static void append_declared(GString *text, const DeclaredInput *declared) {
    g_string_append(text, dtype_info(declared->dtype) ? dtype_info(declared->dtype)->name : "");
    for (int axis = 0; axis < declared->rank; axis++) {
        g_string_append_c(text, axis ? ',' : '[');
        if (declared->sizes[axis] < 0)
            g_string_append_c(text, '?');
        else
            g_string_append_printf(text, "%" PRId64, declared->sizes[axis]);
    }
    g_string_append(text, declared->rank > 0 ? "]" : declared->rank == 0 ? "[]" : "");
}

const DeclaredInput *declared_result(const Binding *binding, int formal) {
    int result = binding->actuals[formal].result;
    return result >= 0 && binding->call->declared ? &binding->call->declared[result] : NULL;
}

char *describe_mismatch(const Binding *binding, int index, bool as_result) {
    const Formal *formal = &binding->open.formals[index];
    const Actual *actual = &binding->actuals[index];
    GString *text = g_string_new(NULL);
    if (as_result) {
        g_string_printf(text, "the model says that output %d is ", actual->result);
        append_declared(text, declared_result(binding, index));
    } else {
        g_autofree char *label = argument_label(binding, actual->argument);
        const Value *value = actual->argument->value;
        g_string_printf(text, "%s is ", label);
        dims_append(text, dtype_info(value->dtype)->name, value->shape.dims, value->shape.rank);
    }
    g_string_append_printf(text, ", but %s:%d declares %s as %s", formal->file, formal->line,
                           formal->name, dtype_info(formal->dtype)->name);
    for (int axis = 0; axis < formal->shape.rank; axis++)
        dims_append(text, "", &formal->shape.dims[axis], 1);
    g_string_replace(text, "+ -", "- ", 0);
    return g_string_free(text, FALSE);
}

static void refuse_mismatch(const Binding *binding, int formal, bool as_result, const char *more) {
    g_autofree char *message = describe_mismatch(binding, formal, as_result);
    build_fail(binding->b, HONE_INPUT, "%s%s", message, more);
}

/* Floats may round, but nothing else may change. What a run computes is taken to fit. */
static bool converts(const Value *value, DType dtype) {
    if (dtype_is_float(dtype) || !value->data)
        return dtype_is_float(dtype) || !dtype_is_float(value->dtype);
    for (int64_t i = 0; i < value_count(value)->constant.integer; i++) {
        int64_t stored;
        double number = dtype_load(value->dtype, value->data, i);
        dtype_store(dtype, &stored, 0, number);
        if (dtype_load(dtype, &stored, 0) != number)
            return false;
    }
    return true;
}

static void conform_argument(Binding *binding, int index) {
    Builder *b = binding->b;
    const Formal *formal = &binding->open.formals[index];
    Actual *actual = &binding->actuals[index];
    if (actual->argument->is_literal && !converts(actual->value, formal->dtype))
        refuse_mismatch(binding, index, false, ", which cannot hold its value");
    if (actual->argument->is_literal)
        actual->value = build_cast(b, actual->value, formal->dtype);
    if (formal->shape.rank == 0 && formal->role == ROLE_INPUT &&
        expr_is(value_count(actual->value), 1))
        actual->value = build_reshape(b, actual->value, &(Shape){0});
    if (actual->value->dtype != formal->dtype || actual->value->shape.rank != formal->shape.rank)
        refuse_mismatch(binding, index, false, "");
}

static void conform(Binding *binding, int index) {
    Builder *b = binding->b;
    const Formal *formal = &binding->open.formals[index];
    const DeclaredInput *declared = declared_result(binding, index);
    if (binding->actuals[index].value)
        conform_argument(binding, index);
    else if (formal->preset && !binding->call->may_write) /* PyTorch's default may be another */
        binding->actuals[index].value =
            build_from_elements(b, formal->dtype, &(Shape){0},
                                (Expr[]){dim_translate(b->interner, formal->preset, NULL)});
    else if (takes_argument(binding, index))
        build_fail(
            b, HONE_INPUT, "%s:%d declares %s, but the node has no %s for it%s", formal->file,
            formal->line, formal->name,
            binding->call->may_write ? "argument" : "input or attribute",
            binding->call->may_write && formal->shape.rank == 0
                ? "; PyTorch does not save an argument that has its default value, so give the "
                  "operator no default, or make the value a constant of the definition"
                : "");
    if (declared && ((declared->dtype && declared->dtype != formal->dtype) ||
                     (declared->rank >= 0 && declared->rank != formal->shape.rank)))
        refuse_mismatch(binding, index, true, "");
}

void bind_arguments(Binding *binding) {
    place_results(binding);
    assign_arguments(binding);
    for (int i = 0; i < binding->open.formal_count && !binding->b->error; i++)
        conform(binding, i);
}
