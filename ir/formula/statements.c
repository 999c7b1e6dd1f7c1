/* From a formula's statements to its sizes and arrays. */
#include "ir/formula/builder.h"

#include <inttypes.h>
#include <string.h>

enum { PROOF_EFFORT = 1000000, LARGEST_SIZE = 1000 };

static const Token START = {TOKEN_END, "", 1, 1, 0};

/* Notes what all statements share, and refuses what needs no look at an expression. */
static bool survey(Builder *builder, const Syntax *statements) {
    int operands = 0;
    bool has_output = false;
    const Token *name = &START;
    for (const Syntax *statement = statements; statement; statement = statement->next) {
        name = statement->token;
        const Syntax *earlier = g_hash_table_lookup(builder->statements, name->text);
        if (earlier)
            return refuse(builder->error, name, "%s is already defined on line %d; rename one",
                          name->text, earlier->token->line);
        if (token_is(name, "inf") || token_is(name, "nan"))
            return refuse(builder->error, name, "%s is a number; choose another name", name->text);
        g_hash_table_insert(builder->statements, (void *)name->text, (void *)statement);
        has_output |= statement->kind == SYNTAX_OUTPUT;
        operands += statement->kind == SYNTAX_OUTPUT || statement->kind == SYNTAX_INPUT;
        if (operands > MAX_FORMULA_OPERANDS)
            return refuse(builder->error, name, "the formula has over %d inputs and outputs",
                          MAX_FORMULA_OPERANDS);
        if (statement->dtype == DTYPE_F64)
            builder->real_type = DTYPE_F64;
    }
    return has_output || refuse(builder->error, name,
                                "the formula has no output; add one, as in output y[i < N] = ...");
}

static bool add_to_canonical(Builder *builder, GString *canonical) {
    const Token *keyword = builder->statement->token - 1;
    g_string_append(canonical, canonical->len ? "; " : "");
    tokens_append_statement(canonical, keyword);
    return canonical->len <= MAX_CANONICAL_BYTES ||
           refuse(builder->error, keyword, "the formula has over %d KB without its comments",
                  MAX_CANONICAL_BYTES >> 10);
}

static bool mentions_name(const Syntax *node) {
    for (const Syntax *part = node->parts; part; part = part->next)
        if (mentions_name(part))
            return true;
    return node->kind == SYNTAX_NAME;
}

/* All the settings of a name as one, which has no name if there are none. */
static SizeSetting merge_settings(const SizeSetting *settings, const char *name, int64_t value) {
    SizeSetting merged = {.value = value};
    for (const SizeSetting *setting = settings; setting && setting->name; setting++) {
        if (strcmp(setting->name, name) != 0 || (setting->keeps_value && !setting->free))
            continue;
        merged.name = name;
        merged.value = setting->keeps_value ? merged.value : setting->value;
        merged.free |= setting->free;
    }
    return merged;
}

static Dim list_size(Builder *builder, const Token *name, const SizeSetting *setting) {
    Formula *formula = builder->formula;
    if (formula->size_count == MAX_FORMULA_SIZES)
        return refuse_null(builder->error, name, "the formula has over %d sizes",
                           MAX_FORMULA_SIZES);
    if (setting->free && (setting->value < 1 || setting->value > MAX_DIM))
        return refuse_null(builder->error, name,
                           "%s is %" PRId64 ", but a free size must be from 1 to 2^40", name->text,
                           setting->value);
    Dim dim = setting->free ? expr_symbol(builder->interner, name->text, 1, MAX_DIM)
                            : expr_int(builder->interner, setting->value);
    if (setting->free)
        builder->symbols[dim->number] = setting->value;
    formula->sizes[formula->size_count++] =
        (FormulaSize){interner_text(builder->interner, name->text), setting->value, dim};
    return dim;
}

static bool define_size(Builder *builder, const SizeSetting *settings, GString *canonical) {
    const Syntax *statement = builder->statement;
    const Token *name = statement->token;
    Dim dim = lower(builder, statement->body, false).x;
    if (!dim)
        return false;
    if (!is_dim(dim))
        return refuse(builder->error, name,
                      "a size is a whole number of up to 63 bits, made of numbers and earlier "
                      "sizes; for anything else write let %s = ...",
                      name->text);
    if (dim->size > LARGEST_SIZE)
        return refuse(builder->error, name, "%s expands to over %d operations on free sizes",
                      name->text, LARGEST_SIZE);
    SizeSetting setting = merge_settings(settings, name->text, dim_evaluate(dim, builder->symbols));
    bool is_derived = !setting.name && mentions_name(statement->body);
    dim = is_derived ? dim : list_size(builder, name, &setting);
    g_hash_table_insert(builder->sizes, (void *)name->text, (void *)dim);
    return dim && (!is_derived || add_to_canonical(builder, canonical));
}

static bool declare_input(Builder *builder) {
    const Syntax *statement = builder->statement;
    FormulaArray array = {.name = statement->token->text, .is_input = true};
    Shape *shape = &array.nest.shape;
    array.nest.dtype = statement->dtype;
    for (const Syntax *part = statement->parts; part; part = part->next) {
        Dim extent = as_extent(builder, part->token, lower(builder, part, true));
        if (!extent)
            return false;
        shape->dims[shape->rank++] = extent;
    }
    return add_array(builder, statement->token, array);
}

/* Only a cast or a store may round a half, so an inner reduction is kept in floats. That changes
 * the types around it, which is why the statement is first lowered without, for its own type. */
static Expr lower_element(Builder *builder) {
    int arrays = builder->formula->array_count;
    builder->took_out_halves = builder->keeps_floats = false;
    Expr element = settle(builder, lower(builder, builder->statement->body, false));
    if (!element || !builder->took_out_halves)
        return element;
    builder->formula->array_count = arrays;
    builder->keeps_floats = true;
    return expr_cast(settle(builder, lower(builder, builder->statement->body, false)),
                     element->dtype);
}

static bool define_array(Builder *builder) {
    const Syntax *statement = builder->statement;
    FormulaArray *array = &builder->array;
    *array = (FormulaArray){.name = statement->token->text,
                            .is_output = statement->kind == SYNTAX_OUTPUT};
    for (const Syntax *range = statement->parts; range; range = range->next) {
        Dim extent = as_extent(builder, range->token, lower(builder, range->parts, true));
        if (!extent || !open_index(builder, range->token, extent))
            return false;
    }
    array->nest.shape = open_shape(builder, 0, array->axis_names);
    builder->own_reduction = sole_reduction(statement->body);
    Expr element = lower_element(builder);
    if (!element)
        return false;
    *(builder->own_reduction ? &array->nest.finish : &array->nest.body) = element;
    array->nest.dtype = element->dtype;
    builder->index_count = 0;
    return add_array(builder, statement->token, *array);
}

static bool build(Builder *builder, const Syntax *statements, const SizeSetting *settings) {
    g_autoptr(GString) canonical = g_string_new("");
    bool built = survey(builder, statements);
    for (const Syntax *statement = statements; built && statement; statement = statement->next) {
        builder->statement = statement;
        if (statement->kind == SYNTAX_SIZE)
            built = define_size(builder, settings, canonical);
        else
            built = add_to_canonical(builder, canonical) &&
                    (statement->kind == SYNTAX_INPUT ? declare_input : define_array)(builder);
    }
    builder->formula->canonical = interner_text(builder->interner, canonical->str);
    return built;
}

static void mark_loaded(Expr x, void *needed) {
    if (x->op == EXPR_LOAD)
        ((bool *)needed)[x->value->id] = true;
}

static void drop_unneeded(Formula *formula) {
    bool needed[MAX_FORMULA_STAGES] = {0};
    for (int i = formula->array_count; i--;) {
        const FormulaArray *array = &formula->arrays[i];
        needed[i] |= array->is_input || array->is_output;
        expr_walk(needed[i] ? array->nest.body : NULL, mark_loaded, needed);
        expr_walk(needed[i] ? array->nest.finish : NULL, mark_loaded, needed);
    }
    int count = 0;
    for (int i = 0; i < formula->array_count; i++)
        if (needed[i]) {
            formula->arrays[i].value->id = count;
            formula->arrays[count++] = formula->arrays[i];
        }
    formula->array_count = count;
}

static Formula *formula_new(void) {
    Interner *interner = interner_new();
    Formula *formula = interner_alloc(interner, sizeof *formula);
    formula->interner = interner;
    formula->arrays = interner_alloc(interner, MAX_FORMULA_STAGES * sizeof(FormulaArray));
    return formula;
}

Formula *formula_parse(const char *text, const SizeSetting *settings, GError **error) {
    g_autoptr(Interner) arena = interner_new();
    g_autoptr(GArray) tokens = tokens_read(arena, text, error);
    const Syntax *statements = tokens && tokens->len ? syntax_parse(arena, tokens, error) : NULL;
    if (!tokens || (tokens->len && !statements))
        return NULL;
    g_autoptr(Formula) formula = formula_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) sizes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) conditions = g_ptr_array_new();
    g_autoptr(GArray) facts = g_array_new(FALSE, FALSE, sizeof(Fact));
    Builder builder = {.formula = formula,
                       .interner = formula->interner,
                       .error = error,
                       .statements = by_name,
                       .sizes = sizes,
                       .real_type = DTYPE_F32,
                       .prover = {facts, PROOF_EFFORT},
                       .conditions = conditions};
    if (!build(&builder, statements, settings))
        return NULL;
    drop_unneeded(formula);
    return g_steal_pointer(&formula);
}
