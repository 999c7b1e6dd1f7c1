/* Functions and casts. Every operation of expr.h that has no operator has a name here. */
#include "ir/formula/builder.h"

#include <string.h>

typedef struct {
    const char *name;
    ExprOp op; /* for clamp, the first of its two */
    int arguments;
    bool or_more;
} Function;

/* Those that expr_op_name does not describe. */
static const Function FUNCTIONS[] = {
    {"min", EXPR_MIN, 2, true},    {"max", EXPR_MAX, 2, true},
    {"clamp", EXPR_MAX, 3, false}, {"floor_div", EXPR_FLOOR_DIV, 2, false},
    {"mod", EXPR_MOD, 2, false},   {"select", EXPR_SELECT, 3, false},
};

static Function find_function(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(FUNCTIONS); i++)
        if (strcmp(name, FUNCTIONS[i].name) == 0)
            return FUNCTIONS[i];
    for (ExprOp op = EXPR_IS_NAN; op < EXPR_EQ; op++)
        if (g_strcmp0(name, expr_op_name(op)) == 0)
            return (Function){name, op, op < EXPR_ADD ? 1 : 2, false};
    return dtype_from_name(name) ? (Function){name, EXPR_CAST, 1, false} : (Function){0};
}

static bool check_call(Builder *builder, const Syntax *call, const Function *function) {
    const Token *name = call->token;
    if (reducer_from_name(name->text) && (!function->name || call->count == 1))
        return refuse(builder->error, name, "a reduction needs a range: %s[k < N](...)",
                      name->text);
    if (!function->name && find_array(builder, name->text))
        return refuse(builder->error, name, "%s is an array; write its indices as %s[i][j]",
                      name->text, name->text);
    if (!function->name)
        return refuse(builder->error, name,
                      "unknown function '%s'; there are abs, min, max, clamp, sqrt, exp, log, "
                      "tanh, sin, cos, pow, floor and others, and casts such as f32(x)",
                      name->text);
    if (function->or_more ? call->count < function->arguments : call->count != function->arguments)
        return refuse(builder->error, name, "%s takes %d argument%s, not %d", name->text,
                      function->arguments, function->arguments == 1 ? "" : "s", call->count);
    return true;
}

static Operand lower_select(Builder *builder, const Syntax *call, bool in_index) {
    const Syntax *arms = call->parts->next;
    Expr condition = truth_of(lower(builder, call->parts, false));
    Operand yes = condition ? lower(builder, arms, in_index) : (Operand){0};
    Operand no = yes.x ? lower(builder, arms->next, in_index) : yes;
    return apply_choice(builder, call->token, EXPR_SELECT, condition, yes, no);
}

static Operand lower_chain(Builder *builder, const Syntax *call, ExprOp op, bool in_index) {
    Operand x = lower(builder, call->parts, in_index);
    for (const Syntax *part = call->parts->next; x.x && part; part = part->next) {
        x = apply_binary(builder, call->token, op, x, lower(builder, part, in_index));
        op = token_is(call->token, "clamp") ? EXPR_MIN : op;
    }
    return x;
}

Operand lower_call(Builder *builder, const Syntax *call, bool in_index) {
    Function function = find_function(call->token->text);
    if (!check_call(builder, call, &function))
        return (Operand){0};
    if (function.op == EXPR_CAST) {
        Expr x = lower(builder, call->parts, false).x;
        return (Operand){.x = expr_cast(x, dtype_from_name(function.name))};
    }
    if (function.op == EXPR_SELECT)
        return lower_select(builder, call, in_index);
    if (function.arguments > 1)
        return lower_chain(builder, call, function.op, in_index);
    return apply_unary(builder, call->token, function.op, lower(builder, call->parts, in_index));
}
