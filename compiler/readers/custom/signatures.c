/* The sizes and operands of a formula, and those of a kernel. */
#include "compiler/readers/custom/definition.h"

#include "schedules/nest/workload.h"
#include "schedules/user/adapters.h"
#include "schedules/user/declared.h"

#include <string.h>

void signature_clear(Signature *signature) {
    if (signature->formula)
        formula_free(signature->formula);
    else if (signature->interner)
        interner_free(signature->interner);
    *signature = (Signature){0};
}

void signature_of_formula(Formula *formula, const char *path, Signature *signature) {
    signature->formula = formula;
    signature->interner = formula->interner;
    signature->size_count = formula->size_count;
    for (int i = 0; i < formula->size_count; i++) {
        const FormulaSize *size = &formula->sizes[i];
        signature->sizes[i] = (FormalSize){size->name, size->value, size->dim, NULL};
    }
    const FormulaArray *arrays[MAX_FORMULA_OPERANDS];
    signature->formal_count = formula_operands(formula, arrays);
    for (int i = 0; i < signature->formal_count; i++)
        signature->formals[i] = (Formal){.name = arrays[i]->name,
                                         .file = path,
                                         .line = arrays[i]->line,
                                         .role = arrays[i]->is_input ? ROLE_INPUT : ROLE_OUTPUT,
                                         .position = i,
                                         .dtype = arrays[i]->value->dtype,
                                         .shape = arrays[i]->value->shape};
}

bool formula_signature(const CustomOp *op, const SizeSetting *settings, Signature *signature,
                       GError **error) {
    Formula *formula = formula_parse(op->text, settings, error);
    if (formula)
        signature_of_formula(formula, op->path, signature);
    return (formula && nest_workload(formula, &signature->workload, error)) ||
           fail_within(error, "%s:", op->path);
}

static Expr resolve_size(const void *context, const char *name, G_GNUC_UNUSED GError **error) {
    const FormalSize *size = ((const Signature *)context)->sizes;
    while (!g_str_equal(size->name, name))
        size++;
    return size->dim;
}

/* The text is part of a pragma that has been read once, so it parses and names only sizes. */
static Dim parse_dim(const Signature *signature, const char *text) {
    Dim symbols[MAX_KEYS];
    for (int i = 0; i < interner_symbol_count(signature->interner); i++)
        symbols[i] = interner_symbol(signature->interner, i);
    Expr written = expr_parse(signature->interner, text, resolve_size, signature, NULL);
    return expr_cast(dim_translate(signature->interner, written, symbols), DTYPE_I64);
}

/* What follows the = in a size's pragma. */
static const char *size_text(const GPtrArray *pragmas, const char *name) {
    g_autofree char *pattern = g_strdup_printf("^(?i:size) +%s *=", name);
    const Directive *const *pragma = (const Directive *const *)pragmas->pdata;
    while (!g_regex_match_simple(pattern, (*pragma)->text, G_REGEX_RAW, 0))
        pragma++;
    return strchr((*pragma)->text, '=') + 1;
}

static void add_size(Signature *signature, const GPtrArray *pragmas, const Size *declared,
                     const SizeSetting *settings) {
    const SizeSetting *setting = settings;
    while (setting && setting->name && !g_str_equal(setting->name, declared->name))
        setting++;
    bool is_set = setting && setting->name;
    int64_t value = is_set && !setting->keeps_value ? setting->value : declared->value;
    Dim rule = parse_dim(signature, size_text(pragmas, declared->name));
    Dim dim = is_set && setting->free
                  ? expr_symbol(signature->interner, declared->name, -MAX_DIM, MAX_DIM)
                  : expr_int(signature->interner, value);
    signature->workload.size[signature->size_count] = value;
    signature->sizes[signature->size_count++] =
        (FormalSize){declared->name, value, dim, rule->uses ? rule : NULL};
}

static Formal kernel_formal(const Signature *signature, const Declaration *declaration, int index) {
    const Argument *argument = &declaration->arguments[index];
    Formal formal = {.name = argument->operand.name,
                     .file = argument->origin->file,
                     .line = argument->origin->line,
                     .role = argument->operand.role,
                     .position = operand_position(declaration, index),
                     .dtype = argument->operand.tensor.dtype};
    for (const char *at = argument->origin->text; (at = strchr(at, '['));) {
        at++;
        g_autofree char *extent = g_strndup(at, strcspn(at, "]"));
        formal.shape.dims[formal.shape.rank++] = parse_dim(signature, extent);
    }
    if (argument->has_value)
        formal.preset = dtype_is_float(formal.dtype)
                            ? expr_number(signature->interner, DTYPE_F64, argument->real)
                            : expr_int(signature->interner, argument->integer);
    return formal;
}

bool kernel_signature(const CustomOp *op, const SizeSetting *settings, Signature *signature,
                      GError **error) {
    const Declared *declared = declared_of(&op->kernel);
    const Declaration *declaration = &declared->declaration;
    signature->interner = interner_new();
    signature->workload = op->kernel;
    for (int i = 0; i < declaration->size_count; i++)
        add_size(signature, declared->pragmas, &declaration->sizes[i], settings);
    signature->formal_count = declaration->argument_count;
    for (int i = 0; i < declaration->argument_count; i++)
        signature->formals[i] = kernel_formal(signature, declaration, i);
    return workload_check(&signature->workload, error);
}
