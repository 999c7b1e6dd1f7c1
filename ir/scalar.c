#include "ir/scalar.h"

#include <math.h>

#define INTEGER(x) ((Scalar){.integer = (int64_t)(x)})
#define REAL(x) ((Scalar){.real = (x)})

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double negate(double x) {
    return -x;
}

static const struct {
    const char *name;
    double (*real)(double);
} OPERATIONS[EXPR_LIMIT] = {
    [EXPR_IS_NAN] = {.name = "is_nan"}, [EXPR_IS_INF] = {.name = "is_inf"},
    [EXPR_NOT] = {.name = "not"},       [EXPR_NEG] = {"neg", negate},
    [EXPR_ABS] = {"abs", fabs},         [EXPR_FLOOR] = {"floor", floor},
    [EXPR_CEIL] = {"ceil", ceil},       [EXPR_ROUND] = {"round", nearbyint},
    [EXPR_SQRT] = {"sqrt", sqrt},       [EXPR_EXP] = {"exp", exp},
    [EXPR_EXPM1] = {"expm1", expm1},    [EXPR_LOG] = {"log", log},
    [EXPR_LOG1P] = {"log1p", log1p},    [EXPR_SIGMOID] = {"sigmoid", sigmoid},
    [EXPR_ERF] = {"erf", erf},          [EXPR_SIN] = {"sin", sin},
    [EXPR_COS] = {"cos", cos},          [EXPR_TAN] = {"tan", tan},
    [EXPR_ASIN] = {"asin", asin},       [EXPR_ACOS] = {"acos", acos},
    [EXPR_ATAN] = {"atan", atan},       [EXPR_SINH] = {"sinh", sinh},
    [EXPR_COSH] = {"cosh", cosh},       [EXPR_TANH] = {"tanh", tanh},
    [EXPR_ASINH] = {"asinh", asinh},    [EXPR_ACOSH] = {"acosh", acosh},
    [EXPR_ATANH] = {"atanh", atanh},    [EXPR_REM] = {.name = "rem"},
    [EXPR_POW] = {.name = "pow"},       [EXPR_MIN] = {.name = "min"},
    [EXPR_MAX] = {.name = "max"},       [EXPR_XOR] = {.name = "xor"},
    [EXPR_SHL] = {.name = "shl"},       [EXPR_SHR] = {.name = "shr"},
    [EXPR_SELECT] = {.name = "select"}, [EXPR_GUARD] = {.name = "guard"},
    [EXPR_CHECK] = {.name = "check"},
};

const char *expr_op_name(ExprOp op) {
    return OPERATIONS[op].name;
}

bool dtype_is_half(DType dtype) {
    return dtype == DTYPE_F16 || dtype == DTYPE_BF16;
}

bool dtype_is_float(DType dtype) {
    return dtype == DTYPE_F32 || dtype == DTYPE_F64 || dtype_is_half(dtype);
}

DType dtype_promote(DType a, DType b) {
    const DTypeInfo *x = dtype_info(a), *y = dtype_info(b);
    if (a == b)
        return a;
    if (x->kind == y->kind)
        return x->size == y->size ? DTYPE_F32 : x->size > y->size ? a : b; /* f16 with bf16 */
    if (x->kind < y->kind)
        return dtype_promote(b, a);
    if (x->kind == KIND_FLOAT || y->kind == KIND_BOOL || x->size > y->size)
        return a;
    return y->size == 1 ? DTYPE_I16 : y->size == 2 ? DTYPE_I32 : DTYPE_I64;
}

Scalar scalar_normalise(DType dtype, Scalar x) {
    switch (dtype) {
    case DTYPE_F64:
    case DTYPE_I64:
    case DTYPE_U64:
        return x;
    case DTYPE_F32:
    case DTYPE_F16:
    case DTYPE_BF16:
        return REAL((float)x.real);
    case DTYPE_BOOL:
        return INTEGER(x.integer != 0);
    default: {
        const DTypeInfo *info = dtype_info(dtype);
        int spare = 64 - 8 * info->size;
        uint64_t top = (uint64_t)x.integer << spare;
        return info->kind == KIND_SIGNED ? INTEGER((int64_t)top >> spare) : INTEGER(top >> spare);
    }
    }
}

static Scalar saturate(DType dtype, double x) {
    const DTypeInfo *info = dtype_info(dtype);
    bool is_signed = info->kind == KIND_SIGNED;
    int bits = 8 * info->size - is_signed;
    uint64_t highest = UINT64_MAX >> (64 - bits);
    if (isnan(x))
        return INTEGER(0);
    if (x >= ldexp(1, bits))
        return INTEGER(highest);
    if (!is_signed)
        return INTEGER(x > 0 ? (uint64_t)x : 0);
    return x <= -ldexp(1, bits) ? INTEGER(~highest) : INTEGER(x);
}

Scalar scalar_cast(DType from, DType to, Scalar x) {
    if (!dtype_is_float(to)) {
        if (!dtype_is_float(from))
            return scalar_normalise(to, x);
        return to == DTYPE_BOOL ? INTEGER(x.real != 0) : saturate(to, x.real);
    }
    if (!dtype_is_float(from))
        x.real = from == DTYPE_U64 ? (double)(uint64_t)x.integer : (double)x.integer;
    if (to != DTYPE_F16 && to != DTYPE_BF16)
        return scalar_normalise(to, x);
    uint16_t half = 0;
    dtype_store(to, &half, 0, x.real);
    return REAL(dtype_load(to, &half, 0));
}

Scalar scalar_unary(ExprOp op, DType dtype, Scalar x) {
    if (op == EXPR_IS_NAN || op == EXPR_IS_INF)
        return INTEGER(dtype_is_float(dtype) &&
                       (op == EXPR_IS_NAN ? isnan(x.real) : isinf(x.real)));
    if (dtype_is_float(dtype))
        return scalar_normalise(dtype, REAL(OPERATIONS[op].real(x.real)));
    if (op == EXPR_NOT)
        return scalar_normalise(dtype, INTEGER(dtype == DTYPE_BOOL ? !x.integer : ~x.integer));
    bool negative = x.integer < 0 && dtype != DTYPE_U64;
    return op == EXPR_NEG || negative ? scalar_normalise(dtype, INTEGER(-(uint64_t)x.integer)) : x;
}

static double real_binary(ExprOp op, double x, double y) {
    switch (op) {
    case EXPR_ADD:
        return x + y;
    case EXPR_SUB:
        return x - y;
    case EXPR_MUL:
        return x * y;
    case EXPR_DIV:
        return x / y;
    case EXPR_REM:
        return fmod(x, y);
    case EXPR_POW:
        return pow(x, y);
    case EXPR_MIN:
        return x < y || isnan(x) ? x : y;
    default:
        return x > y || isnan(x) ? x : y;
    }
}

static uint64_t divide(ExprOp op, bool is_signed, uint64_t x, uint64_t y) {
    bool quotient = op == EXPR_DIV || op == EXPR_FLOOR_DIV;
    if (y == 0)
        return 0;
    if (!is_signed)
        return quotient ? x / y : x % y;
    if ((int64_t)y == -1)
        return quotient ? -x : 0;
    int64_t whole = (int64_t)x / (int64_t)y, rest = (int64_t)x % (int64_t)y;
    bool adjust = (op == EXPR_FLOOR_DIV || op == EXPR_MOD) && rest && (rest ^ (int64_t)y) < 0;
    return quotient ? (uint64_t)(whole - adjust) : (uint64_t)rest + (adjust ? y : 0);
}

static uint64_t power(bool is_signed, uint64_t base, uint64_t exponent) {
    if (is_signed && (int64_t)exponent < 0 && base != 1 && (int64_t)base != -1)
        return 0;
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1)
            result *= base;
    return result;
}

static uint64_t integer_binary(ExprOp op, DType dtype, uint64_t x, uint64_t y) {
    bool is_signed = dtype != DTYPE_U64; /* narrower unsigned numbers are never negative here */
    bool less = is_signed ? (int64_t)x < (int64_t)y : x < y;
    switch (op) {
    case EXPR_ADD:
        return x + y;
    case EXPR_SUB:
        return x - y;
    case EXPR_MUL:
        return x * y;
    case EXPR_POW:
        return power(is_signed, x, y);
    case EXPR_MIN:
        return less ? x : y;
    case EXPR_MAX:
        return less ? y : x;
    case EXPR_AND:
        return x & y;
    case EXPR_OR:
        return x | y;
    case EXPR_XOR:
        return x ^ y;
    case EXPR_SHL:
        return y < 64 ? x << y : 0;
    case EXPR_SHR:
        return is_signed ? (uint64_t)((int64_t)x >> MIN(y, 63)) : y < 64 ? x >> y : 0;
    case EXPR_EQ:
        return x == y;
    case EXPR_LT:
        return less;
    case EXPR_LE:
        return less || x == y;
    default:
        return divide(op, is_signed, x, y);
    }
}

Scalar scalar_binary(ExprOp op, DType dtype, Scalar x, Scalar y) {
    if (!dtype_is_float(dtype))
        return scalar_normalise(
            dtype, INTEGER(integer_binary(op, dtype, (uint64_t)x.integer, (uint64_t)y.integer)));
    if (op >= EXPR_EQ)
        return INTEGER((op != EXPR_LT && x.real == y.real) || (op != EXPR_EQ && x.real < y.real));
    return scalar_normalise(dtype, REAL(real_binary(op, x.real, y.real)));
}

Scalar scalar_load(DType dtype, const void *data, int64_t position) {
    if (dtype == DTYPE_I64 || dtype == DTYPE_U64)
        return INTEGER(((const int64_t *)data)[position]);
    double x = dtype_load(dtype, data, position);
    return dtype_is_float(dtype) ? REAL(x) : INTEGER(x);
}

void scalar_store(DType dtype, void *data, int64_t position, Scalar x) {
    if (dtype == DTYPE_I64 || dtype == DTYPE_U64)
        ((int64_t *)data)[position] = x.integer;
    else
        dtype_store(dtype, data, position, dtype_is_float(dtype) ? x.real : (double)x.integer);
}
