/* From the syntax of an expression to an Expr: names, operators and choices. */
#include "ir/formula/builder.h"

#include <math.h>

static Operand refuse_name(Builder *builder, const Syntax *node) {
    const Token *name = node->token;
    const Syntax *definition = g_hash_table_lookup(builder->statements, name->text);
    if (find_index(builder, name->text) || g_hash_table_contains(builder->sizes, name->text))
        return refuse_operand(builder, name, "%s is a number, and takes no indices", name->text);
    if (definition == builder->statement)
        return refuse_operand(builder, name,
                              "%s is used in its own definition; only earlier names can be",
                              name->text);
    if (definition)
        return refuse_operand(builder, name,
                              "%s is used before its definition on line %d; move that up",
                              name->text, definition->token->line);
    if (node->count && reducer_from_name(name->text))
        return refuse_operand(builder, name, "the terms go in parentheses: %s[k < N](...)",
                              name->text);
    return refuse_operand(builder, name, "unknown name '%s'; define it with %s", name->text,
                          node->count ? "input or let" : "size, input, let or a range");
}

static Operand lower_name(Builder *builder, const Syntax *node) {
    const Token *name = node->token;
    if (node->count == 0) {
        Expr index = find_index(builder, name->text);
        Dim size = g_hash_table_lookup(builder->sizes, name->text);
        if (index || size)
            return index ? (Operand){.x = index} : (Operand){size, true, true};
        if (token_is(name, "inf") || token_is(name, "nan")) {
            double number = token_is(name, "inf") ? INFINITY : NAN;
            return (Operand){expr_number(builder->interner, DTYPE_F64, number), true, false};
        }
    }
    const FormulaArray *array = find_array(builder, name->text);
    return array ? (Operand){.x = lower_load(builder, node, array)} : refuse_name(builder, node);
}

static Operand lower_unary(Builder *builder, const Syntax *node, bool in_index) {
    char sign = node->token->text[0];
    Operand x = lower(builder, node->parts, in_index && sign != '!');
    if (sign == '!')
        return (Operand){.x = expr_not(truth_of(x))};
    return sign == '+' ? x
                       : apply_unary(builder, node->token, sign == '-' ? EXPR_NEG : EXPR_NOT, x);
}

static Operand lower_where(Builder *builder, Expr condition, const Syntax *node, bool in_index) {
    if (!condition)
        return (Operand){0};
    guint count = builder->conditions->len;
    enter_condition(builder, condition);
    Operand result = lower(builder, node, in_index);
    leave_conditions(builder, count);
    return result;
}

static Expr lower_logical(Builder *builder, const Syntax *node, bool is_or) {
    Expr x = truth_of(lower(builder, node->parts, false));
    Expr y = truth_of(lower_where(builder, is_or ? expr_not(x) : x, node->parts->next, false));
    if (y && !(y->uses & (USES_LOAD | USES_CHECK)))
        return is_or ? expr_or(x, y) : expr_and(x, y);
    return is_or ? expr_guard(x, expr_like(x, 1), y) : expr_guard(x, y, expr_like(x, 0));
}

static Operand lower_binary(Builder *builder, const Syntax *node, bool in_index) {
    const Infix *infix = token_infix(node->token);
    if (infix->op == EXPR_GUARD)
        return (Operand){.x = lower_logical(builder, node, infix->level == LEVEL_OR)};
    in_index &= infix->op < EXPR_EQ;
    Operand x = lower(builder, node->parts, in_index);
    Operand y = x.x ? lower(builder, node->parts->next, in_index) : x;
    Operand result = infix->swapped ? apply_binary(builder, node->token, infix->op, y, x)
                                    : apply_binary(builder, node->token, infix->op, x, y);
    return infix->negated ? (Operand){.x = expr_not(result.x)} : result;
}

static Operand lower_choice(Builder *builder, const Syntax *node, bool in_index) {
    const Syntax *arms = node->parts->next;
    Expr condition = truth_of(lower(builder, node->parts, false));
    Operand yes = lower_where(builder, condition, arms, in_index);
    Operand no = yes.x ? lower_where(builder, expr_not(condition), arms->next, in_index) : yes;
    return apply_choice(builder, node->token, EXPR_GUARD, condition, yes, no);
}

static Operand lower_node(Builder *builder, const Syntax *node, bool in_index) {
    switch (node->kind) {
    case SYNTAX_NUMBER:
        return number_operand(builder, node->token);
    case SYNTAX_NAME:
        return lower_name(builder, node);
    case SYNTAX_CALL:
        return lower_call(builder, node, in_index);
    case SYNTAX_UNARY:
        return lower_unary(builder, node, in_index);
    case SYNTAX_BINARY:
        return lower_binary(builder, node, in_index);
    case SYNTAX_CHOICE:
        return lower_choice(builder, node, in_index);
    default:
        return (Operand){.x = lower_reduction(builder, node)};
    }
}

/* As in C, u32 and u64 keep wrapping, which hashes rely on. */
static bool widens_in_index(DType dtype) {
    const DTypeInfo *info = dtype_info(dtype);
    return info->kind == KIND_SIGNED || (info->kind == KIND_UNSIGNED && info->size < 4);
}

Operand lower(Builder *builder, const Syntax *node, bool in_index) {
    Operand result = lower_node(builder, node, in_index);
    if (result.x && in_index && widens_in_index(result.x->dtype))
        result.x = expr_cast(result.x, DTYPE_I64);
    return result;
}
