/* What is in force at a place in a formula: arrays, indices and conditions. */
#include "ir/formula/builder.h"

#include <inttypes.h>
#include <string.h>

/* An index from data occurs in its check as well, so nesting them multiplies the operations. */
enum { MOST_OPERATIONS = 100000 };

const FormulaArray *find_array(const Builder *builder, const char *name) {
    const Formula *formula = builder->formula;
    if (!g_hash_table_contains(builder->statements, name))
        return NULL;
    for (int i = 0; i < formula->array_count; i++)
        if (strcmp(formula->arrays[i].name, name) == 0)
            return &formula->arrays[i];
    return NULL;
}

Expr find_index(const Builder *builder, const char *name) {
    for (int i = 0; i < builder->index_count; i++)
        if (strcmp(builder->indices[i].name, name) == 0)
            return expr_axis(i, builder->indices[i].extent);
    return NULL;
}

bool open_index(Builder *builder, const Token *name, Dim extent) {
    /* An array with axes may share the name, since it is never used without brackets. */
    const Syntax *other = g_hash_table_lookup(builder->statements, name->text);
    if (other && other->count == 0)
        return refuse(builder->error, name, "%s is also defined on line %d; rename the index",
                      name->text, other->token->line);
    if (find_index(builder, name->text))
        return refuse(builder->error, name, "%s is already an index here; rename one of them",
                      name->text);
    if (builder->index_count == MAX_OPEN_INDICES)
        return refuse(builder->error, name, "over %d indices nest here; split it with let",
                      MAX_OPEN_INDICES);
    builder->indices[builder->index_count++] =
        (OpenIndex){interner_text(builder->interner, name->text), extent};
    return true;
}

Shape open_shape(const Builder *builder, int first, const char **names) {
    Shape shape = {.rank = builder->index_count - first};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = builder->indices[first + axis].extent;
        names[axis] = builder->indices[first + axis].name;
    }
    return shape;
}

void enter_condition(Builder *builder, Expr condition) {
    prover_assume(&builder->prover, condition, builder->conditions->len);
    g_ptr_array_add(builder->conditions, (void *)condition);
}

void leave_conditions(Builder *builder, guint count) {
    prover_forget(&builder->prover, count);
    g_ptr_array_set_size(builder->conditions, (int)count);
}

static Expr leaf_at_values(Expr x, void *symbols) {
    if (x->op == EXPR_AXIS)
        return expr_axis(x->number, expr_int(x->interner, dim_evaluate(x->extent, symbols)));
    return x->op == EXPR_SYMBOL ? expr_int(x->interner, dim_evaluate(x, symbols)) : x;
}

Expr at_values(const Builder *builder, Expr x) {
    if (interner_symbol_count(builder->interner) == 0)
        return x;
    return expr_rewrite(x, leaf_at_values, (void *)builder->symbols);
}

Dim as_extent(Builder *builder, const Token *at, Operand extent) {
    if (!extent.x)
        return NULL;
    if (!is_dim(extent.x))
        return refuse_null(builder->error, at,
                           "an extent is a whole number made of sizes; only that of a reduction "
                           "may use indices or data");
    int64_t value = dim_evaluate(extent.x, builder->symbols);
    if (value < 1 || value > MAX_DIM)
        return refuse_null(builder->error, at,
                           "this extent is %" PRId64 ", but must be from 1 to 2^40", value);
    return extent.x;
}

static double count_points(const Builder *builder, const Shape *shape) {
    double count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= (double)dim_evaluate(shape->dims[axis], builder->symbols);
    return count;
}

static bool within_limits(Builder *builder, const Token *at, const Nest *nest) {
    double points = count_points(builder, &nest->shape);
    if (builder->formula->array_count == MAX_FORMULA_STAGES)
        return refuse(builder->error, at,
                      "the formula has over %d arrays, with one for each inner reduction",
                      MAX_FORMULA_STAGES);
    if (points > (double)MAX_DIM)
        return refuse(builder->error, at, "%s has over 2^40 elements", at->text);
    if (points * count_points(builder, &nest->domain) > 0x1p60)
        return refuse(builder->error, at, "%s has over 2^60 terms in all", at->text);
    if ((nest->body && nest->body->size > MOST_OPERATIONS) ||
        (nest->finish && nest->finish->size > MOST_OPERATIONS))
        return refuse(builder->error, at, "%s expands to over %d operations; split it with let",
                      at->text, MOST_OPERATIONS);
    return true;
}

const FormulaArray *add_array(Builder *builder, const Token *at, FormulaArray array) {
    Formula *formula = builder->formula;
    if (!within_limits(builder, at, &array.nest))
        return NULL;
    array.name = interner_text(builder->interner, array.name);
    array.line = at->line;
    array.nest.interner = builder->interner;
    array.value = interner_alloc(builder->interner, sizeof *array.value);
    *array.value = (Value){.interner = builder->interner,
                           .id = formula->array_count,
                           .dtype = array.nest.dtype,
                           .shape = array.nest.shape};
    formula->arrays[formula->array_count] = array;
    return &formula->arrays[formula->array_count++];
}
