#include "schedules/device/dialect.h"

#include "base/embedded.h"

#include <inttypes.h>
#include <math.h>

/* Far enough inside an int that a step past the end of a loop is too. */
enum { LARGEST_SMALL = 1 << 30 };

char *dialect_prelude(bool has_f64, bool is_unfused) {
    return g_strconcat(
        has_f64 ? "#define HONE_F64\n" : "", embedded_text("schedules/kernels/hone_dialect.h"),
        embedded_text("base/runtime/hone_division.h"), is_unfused ? "HONE_UNFUSED\n" : "", NULL);
}

static bool is_small(Expr x) {
    return x->dtype == DTYPE_I64 && x->low >= -LARGEST_SMALL && x->high <= LARGEST_SMALL;
}

const char *dialect_index_type(Dim extent) {
    return is_small(extent) ? "int" : "int64_t";
}

static const char *variable_type(Expr x) {
    return is_small(x) ? "int" : NULL;
}

/* A device has no -fwrapv, so what may overflow is done without a sign. */
static const char *wrapping(Code *code, ExprOp op, DType dtype, const char *x, const char *y) {
    static const char SIGNS[EXPR_LIMIT] = {[EXPR_ADD] = '+', [EXPR_SUB] = '-', [EXPR_MUL] = '*'};
    const DTypeInfo *type = dtype_info(dtype);
    const char *natural = type->size == 8 ? "uint64_t" : "uint32_t";
    if (type->kind == KIND_FLOAT || type->kind == KIND_BOOL)
        return NULL;
    if (op == EXPR_NEG)
        return wrapping(code, EXPR_SUB, dtype, "0", x);
    if (op == EXPR_ABS && type->kind == KIND_SIGNED)
        return code_format(code, "(%s < 0 ? %s : %s)", x, wrapping(code, EXPR_NEG, dtype, x, y), x);
    return SIGNS[op] ? code_format(code, "(%s)((%s)%s %c (%s)%s)", type->c_type, natural, x,
                                   SIGNS[op], natural, y)
                     : NULL;
}

/* Both languages choose a function by the type of its argument. */
static const char *function_name(ExprOp op) {
    static const char *const NAMES[EXPR_LIMIT] = {[EXPR_IS_INF] = "isinf",
                                                  [EXPR_ABS] = "fabs",
                                                  [EXPR_ROUND] = "rint",
                                                  [EXPR_REM] = "fmod",
                                                  [EXPR_POW] = "pow"};
    return NAMES[op] ?: op >= EXPR_FLOOR && op <= EXPR_ATANH ? expr_op_name(op) : NULL;
}

static const char *real_operation(Code *code, Expr x, const char *const *args) {
    if (x->op == EXPR_WATCH)
        return code_format(code, "(tripped |= !isfinite(%s), %s)", args[0], args[0]);
    if (x->op == EXPR_SIGMOID)
        return code_format(code, "(1 / (1 + exp(-%s)))", args[0]);
    const char *name = function_name(x->op);
    if (!name)
        return NULL;
    return x->count == 2 ? code_format(code, "%s(%s, %s)", name, args[0], args[1])
                         : code_format(code, "%s(%s)", name, args[0]);
}

static const char *special_constant(Code *code, Expr x) {
    if (!dtype_is_float(x->dtype))
        return NULL;
    double value = x->dtype == DTYPE_F64 ? x->constant.real : (float)x->constant.real;
    return isfinite(value)
               ? NULL
               : code_format(code, "((%s)%s%s)", c_arithmetic_type(x->dtype), value < 0 ? "-" : "",
                             isnan(value) ? "HONE_NAN" : "HONE_INFINITY");
}

static const char *operation(Code *code, Expr x, const char *const *args) {
    if (x->op == EXPR_CONST)
        return special_constant(code, x);
    if (x->op == EXPR_LOAD || x->op == EXPR_SELECT)
        return NULL;
    if (dtype_is_float(x->args[0]->dtype))
        return real_operation(code, x, args);
    bool stays_small = is_small(x) && is_small(x->args[0]) && is_small(x->args[x->count - 1]);
    return stays_small ? NULL : wrapping(code, x->op, x->args[0]->dtype, args[0], args[1]);
}

const Dialect DEVICE_DIALECT = {variable_type, operation};

const char *dialect_binary(Code *code, ExprOp op, DType dtype, int64_t lanes, const char *x,
                           const char *y) {
    if (lanes > 1 && (op == EXPR_MIN || op == EXPR_MAX))
        return code_format(code, "%s(%s, %s)", op == EXPR_MIN ? "HONE_LEAST" : "HONE_GREATEST", x,
                           y);
    return wrapping(code, op, dtype, x, y) ?: c_operation(code, op, dtype, x, y);
}

enum { VECTOR_FORM = 1 };

const char *vectors_type(const Vectors *vectors, DType dtype) {
    return vectors->count == 1 ? c_arithmetic_type(dtype)
                               : code_format(vectors->scope->code, "HONE_VECTOR(%s, %" PRId64 ")",
                                             c_arithmetic_type(dtype), vectors->count);
}

Expr vectors_at(const Vectors *vectors, Expr x, int64_t lane) {
    return vectors->count == 1 ? x : expr_replace(x, vectors->lane, expr_int(x->interner, lane));
}

const char *vectors_load(const Vectors *vectors, const char *pointer) {
    Code *code = vectors->scope->code;
    return vectors->count == 1
               ? code_format(code, "*(%s)", pointer)
               : code_format(code, "HONE_LOAD(%" PRId64 ", %s)", vectors->count, pointer);
}

void vectors_store(const Vectors *vectors, const char *value, const char *pointer) {
    if (vectors->count == 1)
        code_line(vectors->scope->code, "*(%s) = %s;", pointer, value);
    else
        code_line(vectors->scope->code, "HONE_STORE(%" PRId64 ", %s, %s);", vectors->count, value,
                  pointer);
}

static const char *make(const Vectors *vectors, DType dtype, const char *lanes) {
    return code_format(vectors->scope->code, "HONE_MAKE(%s, %" PRId64 ")(%s)",
                       c_arithmetic_type(dtype), vectors->count, lanes);
}

static const char *lane_by_lane(const Vectors *vectors, Expr x) {
    const char *list = NULL;
    for (int64_t lane = 0; lane < (x->axes & vectors->lane->axes ? vectors->count : 1); lane++)
        list = code_list(vectors->scope->code, list,
                         scope_value(vectors->scope, vectors_at(vectors, x, lane)));
    return make(vectors, x->dtype, list);
}

static const char *whole_load(const Vectors *vectors, Expr x) {
    Expr start;
    if (dtype_is_half(x->dtype) || !expr_is(expr_slope(x->args[0], vectors->lane, &start), 1))
        return NULL;
    return vectors_load(vectors, code_format(vectors->scope->code, "x%d + %s", x->value->id,
                                             scope_value(vectors->scope, start)));
}

static const char *new_name(Scope *scope) {
    return code_format(scope->code, "v%d", scope->variables++);
}

/* For a condition that is the same in every lane. */
static const char *whole_choice(const Vectors *vectors, Expr x) {
    Scope *scope = vectors->scope;
    const char *condition = scope_value(scope, x->args[0]), *name = new_name(scope);
    code_line(scope->code, "%s %s;", vectors_type(vectors, x->dtype), name);
    scope_open(scope, "if (%s)", condition);
    code_line(scope->code, "%s = %s;", name, vectors_value(vectors, x->args[1]));
    scope_else(scope);
    code_line(scope->code, "%s = %s;", name, vectors_value(vectors, x->args[2]));
    scope_close(scope);
    return name;
}

/* NULL for what the dialect has only for scalars. */
static const char *whole_operation(const Vectors *vectors, Expr x) {
    static const bool UNARY[EXPR_LIMIT] = {
        [EXPR_ABS] = true,  [EXPR_SQRT] = true, [EXPR_EXP] = true,  [EXPR_LOG] = true,
        [EXPR_TANH] = true, [EXPR_ERF] = true,  [EXPR_FLOOR] = true};
    static const bool BINARY[EXPR_LIMIT] = {
        [EXPR_ADD] = true, [EXPR_SUB] = true, [EXPR_MUL] = true,
        [EXPR_DIV] = true, [EXPR_MIN] = true, [EXPR_MAX] = true};
    Code *code = vectors->scope->code;
    if (x->op == EXPR_LOAD)
        return whole_load(vectors, x);
    if ((x->op == EXPR_GUARD || x->op == EXPR_SELECT) && !(x->args[0]->axes & vectors->lane->axes))
        return whole_choice(vectors, x);
    if (x->op == EXPR_CAST && x->dtype == DTYPE_F32 && dtype_is_half(x->args[0]->dtype))
        return vectors_value(vectors, x->args[0]);
    if (!UNARY[x->op] && !BINARY[x->op] && x->op != EXPR_NEG && x->op != EXPR_SIGMOID)
        return NULL;
    const char *first = vectors_value(vectors, x->args[0]);
    if (x->op == EXPR_SIGMOID) {
        const char *one = vectors_value(vectors, expr_like(x, 1));
        return code_format(code, "%s / (%s + exp(-%s))", one, one, first);
    }
    return BINARY[x->op] ? dialect_binary(code, x->op, x->dtype, vectors->count, first,
                                          vectors_value(vectors, x->args[1]))
                         : code_format(code, "%s(%s)", function_name(x->op) ?: "-", first);
}

const char *vectors_value(const Vectors *vectors, Expr x) {
    Scope *scope = vectors->scope;
    if (vectors->count == 1)
        return scope_value(scope, x);
    const char *known = scope_recall(scope, x, VECTOR_FORM);
    if (known)
        return known;
    const char *text = x->axes & vectors->lane->axes ? whole_operation(vectors, x) : NULL;
    text = text ?: lane_by_lane(vectors, x);
    const char *name = new_name(scope);
    code_line(scope->code, "const %s %s = %s;", vectors_type(vectors, x->dtype), name, text);
    return scope_remember(scope, x, VECTOR_FORM, name);
}
