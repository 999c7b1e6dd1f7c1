/* Reductions: each is the Reduce of its statement, or is taken out as an array of its own. */
#include "ir/formula/builder.h"

#include <string.h>

/* Data of 16 bits bounds a range by its type. More would hide a very long loop. */
enum { WIDEST_LENGTH = 1 << 16 };

/* A reduction whose ranges are open. */
typedef struct {
    const Syntax *syntax;
    int first_index;
    guint first_condition;
    int delicate_loads; /* before it */
    Expr length;        /* of its last range that varies, or NULL */
} Opening;

static int count_reductions(const Syntax *node, bool is_lazy, const Syntax **eager) {
    if (node->kind == SYNTAX_REDUCTION) {
        *eager = is_lazy ? NULL : node;
        return 1;
    }
    bool chooses = node->kind == SYNTAX_CHOICE ||
                   (node->kind == SYNTAX_BINARY && token_infix(node->token)->op == EXPR_GUARD);
    int count = 0;
    for (const Syntax *part = node->parts; part; part = part->next)
        count += count_reductions(part, is_lazy || (chooses && part != node->parts), eager);
    return count;
}

const Syntax *sole_reduction(const Syntax *body) {
    const Syntax *eager = NULL;
    return count_reductions(body, false, &eager) == 1 ? eager : NULL;
}

/* It runs to the most that the length can be, under a condition. */
static bool open_varying_range(Builder *builder, Opening *opening, const Token *name, Expr length) {
    if (reducer_gives_position(opening->syntax->reducer) && opening->syntax->count > 1)
        return refuse(builder->error, name,
                      "%s counts positions across its ranges, so with several, none may vary",
                      opening->syntax->token->text);
    Dim most = prover_bounds(&builder->prover, length, false, WIDEST_LENGTH).high;
    if (!most)
        return refuse(builder->error, name,
                      "the range of %s has no known bound; give one, as in [%s < min(length, N)]",
                      name->text, name->text);
    Dim extent = as_extent(builder, name, (Operand){.x = expr_with(EXPR_MAX, most, 1)});
    if (!extent || !open_index(builder, name, extent))
        return false;
    enter_condition(builder, expr_lt(find_index(builder, name->text), length));
    opening->length = length;
    return true;
}

static bool open_range(Builder *builder, Opening *opening, const Syntax *range) {
    Operand length = lower(builder, range->parts, true);
    if (!length.x)
        return false;
    /* An index over one element is a constant, yet a range up to it may still be empty. */
    bool is_whole = !dtype_is_float(length.x->dtype) && length.x->dtype != DTYPE_BOOL;
    bool is_fixed =
        is_dim(length.x) && (length.is_literal || dim_evaluate(length.x, builder->symbols) >= 1);
    if (is_whole && !is_fixed)
        return open_varying_range(builder, opening, range->token, expr_cast(length.x, DTYPE_I64));
    Dim extent = as_extent(builder, range->token, length);
    return extent && open_index(builder, range->token, extent);
}

static bool merges(const Builder *builder, const Opening *opening, const Syntax *inner) {
    return inner->kind == SYNTAX_REDUCTION && inner->reducer == opening->syntax->reducer &&
           !reducer_gives_position(inner->reducer) &&
           builder->index_count - opening->first_index + inner->count <= MAX_RANK;
}

static Expr lower_term(Builder *builder, Opening *opening) {
    const Syntax *node = opening->syntax;
    do {
        for (const Syntax *range = node->parts; range; range = range->next)
            if (!open_range(builder, opening, range))
                return NULL;
        node = node->body;
    } while (merges(builder, opening, node));
    Expr term = settle(builder, lower(builder, node, false));
    bool counts = term && term->dtype == DTYPE_BOOL && opening->syntax->reducer <= REDUCE_PRODUCT;
    return counts ? expr_cast(term, DTYPE_I64) : term;
}

/* The conditions around the reduction matter only if a load relies on them. Without them it may
 * use fewer indices. */
static void guard_body(const Builder *builder, const Opening *opening, Nest *nest) {
    guint first = builder->delicate_loads > opening->delicate_loads ? 0 : opening->first_condition;
    Expr identity = nest_identity(nest);
    for (guint i = builder->conditions->len; i-- > first;)
        nest->body = expr_guard(builder->conditions->pdata[i], nest->body, identity);
}

static const FormulaArray *find_twin(const Builder *builder, const Nest *nest) {
    for (int i = 0; i < builder->formula->array_count; i++) {
        const FormulaArray *array = &builder->formula->arrays[i];
        const Nest *other = &array->nest;
        if (other->body == nest->body && other->finish == nest->finish &&
            other->reducer == nest->reducer && shape_equal(&other->shape, &nest->shape) &&
            shape_equal(&other->domain, &nest->domain))
            return array;
    }
    return NULL;
}

static bool is_taken(const Builder *builder, const char *name) {
    for (int i = 0; i < builder->formula->array_count; i++)
        if (strcmp(builder->formula->arrays[i].name, name) == 0)
            return true;
    return g_hash_table_contains(builder->statements, name);
}

static const FormulaArray *add_inner_array(Builder *builder, const Token *at, FormulaArray array) {
    char name[MAX_NAME_BYTES + 1];
    int number = 1;
    do
        g_snprintf(name, sizeof name, "%.40s_%s%d", builder->statement->token->text, at->text,
                   number++);
    while (is_taken(builder, name));
    array.name = name;
    return add_array(builder, at, array);
}

/* Makes an array over the enclosing indices that the body uses, and gives its element. */
static Expr take_out(Builder *builder, const Opening *opening, Nest nest) {
    FormulaArray array = {0};
    Expr renumbered[MAX_OPEN_INDICES] = {0};
    Index at = {0};
    for (int i = 0; i < opening->first_index; i++) {
        const OpenIndex *index = &builder->indices[i];
        if (!(nest.body->axes >> i & 1))
            continue;
        if (nest.shape.rank == MAX_RANK)
            return refuse_null(builder->error, opening->syntax->token,
                               "this reduction uses over %d of the indices around it", MAX_RANK);
        int axis = nest.shape.rank++;
        nest.shape.dims[axis] = index->extent;
        array.axis_names[axis] = index->name;
        at.at[axis] = expr_axis(i, index->extent);
        renumbered[i] = expr_axis(axis, index->extent);
    }
    nest.domain = open_shape(builder, opening->first_index, array.axis_names + nest.shape.rank);
    for (int i = 0; i < nest.domain.rank; i++)
        renumbered[opening->first_index + i] = nest_axis(&nest, nest.shape.rank + i);
    nest.body = expr_substitute(nest.body, renumbered, builder->index_count);
    array.nest = nest;
    const FormulaArray *made = find_twin(builder, &nest);
    made = made ? made : add_inner_array(builder, opening->syntax->token, array);
    return made ? expr_load(made->value, at.at) : NULL;
}

static Expr keep_in_statement(Builder *builder, const Opening *opening, Nest nest) {
    FormulaArray *array = &builder->array;
    nest.shape = array->nest.shape;
    nest.domain = open_shape(builder, opening->first_index, array->axis_names + nest.shape.rank);
    array->nest = nest;
    return nest.finish;
}

Expr lower_reduction(Builder *builder, const Syntax *reduction) {
    Opening opening = {reduction, builder->index_count, builder->conditions->len,
                       builder->delicate_loads, NULL};
    Nest nest = {.kind = NEST_REDUCE, .interner = builder->interner, .reducer = reduction->reducer};
    nest.body = lower_term(builder, &opening);
    if (!nest.body)
        return NULL;
    guard_body(builder, &opening, &nest);
    if (reduction != builder->own_reduction && dtype_is_half(nest.body->dtype)) {
        builder->took_out_halves = true;
        nest.body = builder->keeps_floats ? expr_cast(nest.body, DTYPE_F32) : nest.body;
    }
    nest.dtype = reducer_gives_position(nest.reducer) ? DTYPE_I64 : nest.body->dtype;
    nest.finish = expr_total(builder->interner, nest.dtype);
    Expr total = reduction == builder->own_reduction ? keep_in_statement(builder, &opening, nest)
                                                     : take_out(builder, &opening, nest);
    builder->index_count = opening.first_index;
    leave_conditions(builder, opening.first_condition);
    /* The identities past the end of a range win a tie for the last extreme. */
    if (opening.length && nest.reducer >= REDUCE_ARGMIN_LAST)
        return expr_min(total, dim_affine(expr_with(EXPR_MAX, opening.length, 1), 1, -1));
    return total;
}
