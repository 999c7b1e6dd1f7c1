/* Literals, and the type in which each operation is done. */
#include "ir/formula/builder.h"
#include "ir/intern.h"
#include "ir/parse.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static Operand whole_number(Builder *builder, const Token *token, uint64_t value, bool is_hex) {
    if (!is_hex && token->text[0] == '0' && token->text[1])
        return refuse_operand(builder, token, "%.63s would be octal in C; drop the leading 0",
                              token->text);
    DType dtype = value > INT64_MAX ? DTYPE_U64 : DTYPE_I64;
    return (Operand){expr_const(builder->interner, dtype, (Scalar){(int64_t)value}), true, false};
}

Operand number_operand(Builder *builder, const Token *number) {
    const char *text = number->text;
    bool is_hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
    char *end;
    errno = 0;
    uint64_t whole = g_ascii_strtoull(text, &end, is_hex ? 16 : 10);
    if (!*end && errno)
        return refuse_operand(builder, number, "%.63s has over 64 bits; add .0 for a float", text);
    if (!*end)
        return whole_number(builder, number, whole, is_hex);
    double real = g_ascii_strtod(text, &end);
    if (*end)
        return refuse_operand(builder, number,
                              "'%.63s' is not a number; write one as 2, 0.5 or 1e-3, with no "
                              "suffix, and a product with *",
                              text);
    if (isinf(real))
        return refuse_operand(builder, number, "%.63s is too large for f64; write inf", text);
    return (Operand){expr_number(builder->interner, DTYPE_F64, real), true, false};
}

static bool is_real(Operand operand) {
    return dtype_is_float(operand.x->dtype);
}

static bool is_narrow_integer(DType dtype) {
    return !dtype_is_float(dtype) && dtype_info(dtype)->size < 8;
}

static bool is_bounded(Expr x) {
    return x->low > INT64_MIN && x->high < INT64_MAX;
}

/* Whether the type holds it at the sizes' values. */
static bool fits(const Builder *builder, Operand operand, DType dtype) {
    if (!operand.is_literal || dtype_is_float(dtype) || operand.x->dtype == dtype)
        return true;
    if (operand.x->dtype == DTYPE_U64)
        return false;
    Expr x = at_values(builder, operand.x);
    if (x->op != EXPR_CONST && !is_bounded(x))
        return true;
    return x->low >= expr_lowest(x->interner, dtype)->low &&
           (dtype == DTYPE_U64 || x->high <= expr_highest(x->interner, dtype)->high);
}

static bool check_fit(Builder *builder, const Token *at, Operand operand, DType dtype) {
    if (fits(builder, operand, dtype))
        return true;
    Expr x = at_values(builder, operand.x);
    g_autofree char *number = x->dtype == DTYPE_U64
                                  ? g_strdup_printf("%" PRIu64, (uint64_t)x->constant.integer)
                              : x->op == EXPR_CONST ? expr_format(x)
                                                    : g_strdup("a number here");
    return refuse(builder->error, at,
                  "%s does not fit the %s that it meets; cast that to a type that holds both, as "
                  "in %s(x)",
                  number, dtype_info(dtype)->name, x->dtype == DTYPE_U64 ? "u64" : "i64");
}

/* Beside an f16 or a bf16 a number stays a float, as what is computed from them does. */
static Expr converted(Operand operand, DType dtype) {
    Expr x = operand.x;
    if (!operand.is_literal || x->dtype == dtype)
        return expr_cast(x, dtype);
    if (x->op == EXPR_CONST && dtype_is_half(dtype) && !operand.has_size)
        return expr_number(x->interner, dtype, expr_real(x));
    if (x->op != EXPR_SELECT && x->op != EXPR_GUARD)
        return expr_cast(x, dtype);
    Expr yes = converted((Operand){x->args[1], true, operand.has_size}, dtype);
    Expr no = converted((Operand){x->args[2], true, operand.has_size}, dtype);
    return expr_with_arguments(x, (Expr[]){x->args[0], yes, no});
}

Expr settle(Builder *builder, Operand operand) {
    return operand.is_literal && is_real(operand) ? converted(operand, builder->real_type)
                                                  : operand.x;
}

Expr truth_of(Operand operand) {
    Expr x = operand.x;
    return !x || x->dtype == DTYPE_BOOL ? x : expr_not(expr_with(EXPR_EQ, x, 0));
}

static DType common_type(const Builder *builder, Operand x, Operand y) {
    DType a = x.x->dtype, b = y.x->dtype;
    if (x.is_literal && y.is_literal)
        return is_real(x) || is_real(y) ? DTYPE_F64 : a == b ? a : DTYPE_U64;
    if (x.is_literal)
        return common_type(builder, y, x);
    if (!y.is_literal)
        return dtype_promote(a, b);
    return is_real(y) && !is_real(x) ? builder->real_type : a == DTYPE_BOOL ? DTYPE_I32 : a;
}

static Operand result_of(Expr result, Operand x, Operand y) {
    bool is_literal = x.is_literal && y.is_literal && result->dtype != DTYPE_BOOL;
    return (Operand){result, is_literal, is_literal && (x.has_size || y.has_size)};
}

static bool is_exact(Builder *builder, const Token *at, ExprOp op, Operand x, Operand y) {
    Expr args[] = {at_values(builder, x.x), at_values(builder, y.x)};
    bool divides = op >= EXPR_DIV && op <= EXPR_MOD;
    if (args[0]->op != EXPR_CONST || args[1]->op != EXPR_CONST)
        return true;
    if (divides && expr_is(args[1], 0))
        return refuse(builder->error, at, "this divides by zero");
    Expr written = intern_operation(divides ? EXPR_DIV : op, DTYPE_I64, 2, args, NULL);
    bool grows = op <= EXPR_MUL || op == EXPR_SHL;
    bool is_large = x.x->dtype == DTYPE_U64 || y.x->dtype == DTYPE_U64;
    if (is_large ? grows : !expr_evaluate_exactly(written, NULL, &(int64_t){0}))
        return refuse(builder->error, at, "this overflows a 64-bit integer");
    return true;
}

/* The simplifier takes arithmetic on indices not to wrap. */
static bool indices_overflow(const Builder *builder, Expr result, Expr x, Expr y) {
    if (result->dtype != DTYPE_I64 || (result->uses & (USES_LOAD | USES_TOTAL)) ||
        result->op == EXPR_CONST || is_bounded(result))
        return false;
    return !is_bounded(at_values(builder, result)) && is_bounded(at_values(builder, x)) &&
           is_bounded(at_values(builder, y));
}

/* A size may be larger than a narrow type holds, if not now then at run time. */
static DType working_type(const Builder *builder, DType dtype, Operand x, Operand y) {
    if (dtype_is_half(dtype) && (x.has_size || y.has_size))
        return DTYPE_F32;
    bool is_free = (x.has_size && x.x->uses) || (y.has_size && y.x->uses);
    bool needs_room = is_free || !fits(builder, x, dtype) || !fits(builder, y, dtype);
    return is_narrow_integer(dtype) && needs_room ? DTYPE_I64 : dtype;
}

static DType binary_type(const Builder *builder, ExprOp op, Operand x, Operand y) {
    DType dtype = common_type(builder, x, y);
    bool counts = op <= EXPR_POW || op == EXPR_SHL || op == EXPR_SHR;
    if (op == EXPR_POW && x.is_literal && y.is_literal)
        return DTYPE_F64;
    return dtype == DTYPE_BOOL && counts ? DTYPE_I32 : dtype;
}

Operand apply_binary(Builder *builder, const Token *at, ExprOp op, Operand x, Operand y) {
    if (!x.x || !y.x)
        return (Operand){0};
    DType dtype = binary_type(builder, op, x, y), working = working_type(builder, dtype, x, y);
    bool real = dtype_is_float(dtype), compares = op >= EXPR_EQ;
    if (real && op >= EXPR_AND && op <= EXPR_SHR)
        return refuse_operand(builder, at, "%s takes integers, not floats; %s", at->text,
                              op == EXPR_XOR ? "for a power write pow(x, y)"
                                             : "cast them, as in i32(x)");
    DType holder = compares ? working : dtype;
    if (!check_fit(builder, at, x, holder) || !check_fit(builder, at, y, holder) ||
        (!real && x.is_literal && y.is_literal && !is_exact(builder, at, op, x, y)))
        return (Operand){0};
    Expr left = converted(x, working), right = converted(y, working);
    Expr result = expr_binary(op, left, right);
    if (op <= EXPR_MUL && working == dtype && indices_overflow(builder, result, left, right))
        return refuse_operand(builder, at,
                              "this overflows a 64-bit integer; to wrap, compute it with u64(i)");
    return result_of(compares ? result : expr_cast(result, dtype), x, y);
}

static Operand negated_whole(Builder *builder, const Token *at, Operand x) {
    if (x.x->dtype != DTYPE_U64)
        return apply_binary(builder, at, EXPR_SUB, (Operand){expr_like(x.x, 0), true, false}, x);
    if (x.x->op != EXPR_CONST || x.x->constant.integer != INT64_MIN)
        return refuse_operand(builder, at, "this overflows a 64-bit integer");
    return (Operand){expr_cast(x.x, DTYPE_I64), true, false};
}

Operand apply_unary(Builder *builder, const Token *at, ExprOp op, Operand x) {
    if (!x.x)
        return x;
    if (op == EXPR_NOT && is_real(x))
        return refuse_operand(builder, at, "%s takes an integer or a bool, not a float", at->text);
    if (op == EXPR_NEG && x.is_literal && !is_real(x))
        return negated_whole(builder, at, x);
    Expr argument = x.x;
    if (op >= EXPR_SQRT && !is_real(x))
        argument = expr_cast(argument, x.is_literal ? DTYPE_F64 : builder->real_type);
    else if (argument->dtype == DTYPE_BOOL && (op == EXPR_NEG || op == EXPR_ABS))
        argument = expr_cast(argument, DTYPE_I32);
    return result_of(expr_unary(op, argument), x, x);
}

Operand apply_choice(Builder *builder, const Token *at, ExprOp op, Expr condition, Operand yes,
                     Operand no) {
    if (!condition || !yes.x || !no.x)
        return (Operand){0};
    DType dtype = common_type(builder, yes, no);
    if (!check_fit(builder, at, yes, dtype) || !check_fit(builder, at, no, dtype))
        return (Operand){0};
    Expr first = converted(yes, dtype), second = converted(no, dtype);
    return result_of((op == EXPR_GUARD ? expr_guard : expr_select)(condition, first, second), yes,
                     no);
}
