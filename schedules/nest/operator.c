/* The operators of formulas and contractions, and what each says of a workload. */
#include "schedules/nest/operator.h"

#include "schedules/nest/layers.h"

#include "ir/work.h"
#include "schedules/template.h"

#include <string.h>

/* What is asked of a workload too often to parse it each time. */
typedef struct {
    double flops;
    bool has_checks;
    int operand_count;
    Operand operands[];
} Facts;

/* Both last as long as the process. */
static GMutex lock;
static GHashTable *operators;   /* by the name and the keys */
static GHashTable *known_facts; /* by the bytes of a checked workload */

/* The sizes take the first line, and a position in the rest is told as the user wrote it. */
static void shift_position(GError *error) {
    char *rest;
    int line = (int)g_ascii_strtoll(error->message, &rest, 10);
    g_autofree char *original = error->message;
    const char *cause = strstr(rest, ": ");
    error->message = line > 1             ? g_strdup_printf("%d%s", line - 1, rest)
                     : line == 1 && cause ? g_strdup(cause + 2)
                                          : g_strdup(original);
}

Formula *nest_parse_statements(const char *statements, const SizeSetting *settings,
                               GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (const SizeSetting *each = settings; each->name; each++)
        g_string_append_printf(text, "size %s = 1;", each->name);
    g_string_append_printf(text, "\n%s", statements);
    Formula *formula = formula_parse(text->str, settings, error);
    if (!formula && error)
        shift_position(*error);
    return formula;
}

static Formula *parse_workload(const Workload *workload, KeySet free, GError **error) {
    const NestOperator *nest = (const NestOperator *)workload->op;
    SizeSetting settings[MAX_FORMULA_SIZES + 1] = {0};
    for (int key = 0; key < nest->size_count; key++)
        settings[key] = (SizeSetting){.name = nest->size_names[key],
                                      .value = workload->size[key],
                                      .free = free & KEY_BIT(key)};
    g_autofree char *statements = nest->statements(workload);
    return nest_parse_statements(statements, settings, error);
}

Formula *workload_formula(const Workload *workload, KeySet free) {
    if (!workload_is_nest(workload))
        return layer_formula(workload, free);
    return parse_workload(workload, free, NULL);
}

int formula_operands(const Formula *formula, const FormulaArray *operands[MAX_FORMULA_OPERANDS]) {
    int count = 0;
    for (int i = 0; i < formula->array_count; i++)
        if (formula->arrays[i].is_input)
            operands[count++] = &formula->arrays[i];
    for (int i = 0; i < formula->array_count; i++)
        if (formula->arrays[i].is_output)
            operands[count++] = &formula->arrays[i];
    return count;
}

int formula_operand(const Formula *formula, const FormulaArray *array) {
    const FormulaArray *operands[MAX_FORMULA_OPERANDS];
    int position = formula_operands(formula, operands) - 1;
    while (position >= 0 && operands[position] != array)
        position--;
    return position;
}

/* Integers wrap, and a fused multiply-add would move the ties of a comparison or an index. */
char **formula_flags(const Formula *formula) {
    const char *words[] = {"-fopenmp-simd",
                           "-fwrapv",
                           "-fno-trapping-math",
                           "-fno-strict-aliasing",
                           "-Wno-psabi",
                           formula_has_jumps(formula) ? "-ffp-contract=off" : NULL,
                           NULL};
    return g_strdupv((char **)words);
}

bool formula_has_checks(const Formula *formula) {
    for (int i = 0; i < formula->array_count; i++)
        if (!formula->arrays[i].is_input && nest_has_checks(&formula->arrays[i].nest))
            return true;
    return false;
}

static Facts *facts_new(const Formula *formula) {
    const FormulaArray *arrays[MAX_FORMULA_OPERANDS];
    int count = formula_operands(formula, arrays);
    Facts *facts = g_malloc0(sizeof *facts + count * sizeof(Operand));
    facts->operand_count = count;
    facts->has_checks = formula_has_checks(formula);
    for (int i = 0; i < count; i++) {
        const Value *value = arrays[i]->value;
        facts->operands[i] = (Operand){g_intern_string(arrays[i]->name),
                                       arrays[i]->is_input ? ROLE_INPUT : ROLE_OUTPUT,
                                       {.dtype = value->dtype, .rank = value->shape.rank}};
        shape_is_static(&value->shape, facts->operands[i].tensor.shape);
    }
    for (int i = 0; i < formula->array_count; i++)
        if (!formula->arrays[i].is_input)
            facts->flops += nest_operations(&formula->arrays[i].nest, NULL);
    return facts;
}

static const Facts *facts_of(const Workload *workload, GError **error) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    g_autoptr(GBytes) key = g_bytes_new(workload, sizeof *workload);
    Facts *facts = g_hash_table_lookup(known_facts, key);
    if (facts)
        return facts;
    g_autoptr(Formula) formula = parse_workload(workload, 0, error);
    if (!formula)
        return NULL;
    facts = facts_new(formula);
    g_hash_table_insert(known_facts, g_steal_pointer(&key), facts);
    return facts;
}

static bool check(const Workload *workload, GError **error) {
    return facts_of(workload, error) != NULL;
}

static int operands(const Workload *workload, Operand *result) {
    const Facts *facts = facts_of(workload, NULL);
    if (!facts)
        return 0;
    memcpy(result, facts->operands, facts->operand_count * sizeof *result);
    return facts->operand_count;
}

static double flops(const Workload *workload) {
    const Facts *facts = facts_of(workload, NULL);
    return facts ? facts->flops : 0;
}

bool workload_is_nest(const Workload *workload) {
    return workload->op->check == check;
}

bool workload_has_checks(const Workload *workload) {
    const Facts *facts = workload_is_nest(workload) ? facts_of(workload, NULL) : NULL;
    return facts && facts->has_checks;
}

static NestOperator *operator_new(const NestDefinition *definition) {
    static const Template *const TEMPLATES[] = {&NEST_TEMPLATE, &DEVICE_TEMPLATE, NULL};
    int count = definition->size_count;
    NestOperator *nest = g_new0(NestOperator, 1);
    nest->op = (Operator){.name = g_strdup(definition->name),
                          .parameters = nest->parameters,
                          .free_keys = KEY_BIT(count) - 1,
                          .templates = TEMPLATES,
                          .check = check,
                          .operands = operands,
                          .flops = flops,
                          .tolerance = {NAN, NAN},
                          .fill = nest_fill,
                          .precision = nest_precision};
    nest->size_count = count;
    nest->statements = definition->statements;
    for (int key = 0; key < count; key++) {
        nest->size_names[key] = g_intern_string(definition->size_names[key]);
        nest->sizes[key] = (Parameter){.name = g_intern_string(definition->keys[key]),
                                       .key = key,
                                       .width = 1,
                                       .required = true,
                                       .least = definition->least_size,
                                       .most = MAX_DIM,
                                       .doubling = 1};
        nest->parameters[key] = &nest->sizes[key];
    }
    nest->parameters[count] = definition->extra;
    return nest;
}

const Operator *nest_operator(const NestDefinition *definition) {
    g_autoptr(GString) key = g_string_new(definition->name);
    for (int i = 0; i < definition->size_count; i++)
        g_string_append_printf(key, " %s", definition->keys[i]);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (!operators) {
        operators = g_hash_table_new(g_str_hash, g_str_equal);
        known_facts = g_hash_table_new(g_bytes_hash, g_bytes_equal);
    }
    NestOperator *nest = g_hash_table_lookup(operators, key->str);
    if (!nest) {
        nest = operator_new(definition);
        g_hash_table_insert(operators, g_strdup(key->str), nest);
    }
    return &nest->op;
}
