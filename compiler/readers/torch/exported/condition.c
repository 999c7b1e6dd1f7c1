/* The Python in which PyTorch writes conditions on sizes, with Python's arithmetic. Values are
 * bool, i64 or f64. Each parser gives NULL for what it does not know. */
#include "compiler/readers/torch/exported/exported.h"

#include <errno.h>
#include <math.h>
#include <string.h>

typedef struct {
    Builder *b;
    const char *at;
    ConditionLeaf *leaf;
    void *context;
    int depth;
    Expr defined; /* as in a Condition */
} Parser;

static bool take(Parser *p, const char *text) {
    p->at += strspn(p->at, " ");
    return skip_text(&p->at, text);
}

static void need(Parser *p, Expr condition) {
    p->defined = expr_and(p->defined, condition);
}

static Expr truth(Expr x) {
    return expr_cast(x, DTYPE_BOOL);
}

static Expr real(Expr x) {
    return expr_cast(x, DTYPE_F64);
}

static Expr number(Expr x) {
    return x && x->dtype == DTYPE_BOOL ? expr_cast(x, DTYPE_I64) : x;
}

static void need_to_fit(Parser *p, Expr x) {
    need(p, expr_with(EXPR_LT, expr_unary(EXPR_ABS, x), 0x1p62));
}

static Expr arithmetic(Parser *p, ExprOp op, Expr x, Expr y) {
    Expr z = expr_binary(op, number(x), number(y));
    if (!z)
        return NULL;
    if (op == EXPR_DIV || op == EXPR_FLOOR_DIV || op == EXPR_MOD)
        need(p, truth(y));
    if (op == EXPR_DIV)
        return expr_div(real(x), real(y));
    if (z->dtype == DTYPE_F64 && op == EXPR_FLOOR_DIV) /* 1 // 0.1 is 9, though 1 / 0.1 is 10 */
        return expr_unary(EXPR_ROUND, expr_div(expr_sub(x, expr_mod(x, y)), y));
    if (op == EXPR_POW)
        need(p, z->dtype == DTYPE_F64 ? expr_with(EXPR_LT, expr_unary(EXPR_ABS, z), INFINITY)
                                      : expr_with(EXPR_EQ, expr_with(EXPR_MIN, number(y), 0), 0));
    bool grows = op == EXPR_ADD || op == EXPR_SUB || op == EXPR_MUL || op == EXPR_POW;
    bool wide = z->op == EXPR_CONST || z->low == INT64_MIN || z->high == INT64_MAX;
    if (z->dtype == DTYPE_I64 && grows && wide)
        need_to_fit(p, expr_binary(op, real(x), real(y)));
    return z;
}

/* ---- Functions ---- */

static Expr to_integer(Parser *p, ExprOp op, Expr x) {
    if (x->dtype != DTYPE_F64)
        return x;
    need_to_fit(p, x);
    return expr_cast(op == EXPR_CAST ? x : expr_unary(op, x), DTYPE_I64);
}

static Expr to_real(G_GNUC_UNUSED Parser *p, G_GNUC_UNUSED ExprOp op, Expr x) {
    return real(x);
}

static Expr of_any(G_GNUC_UNUSED Parser *p, ExprOp op, Expr x) {
    return expr_unary(op, x);
}

static Expr of_real(Parser *p, ExprOp op, Expr x) {
    Expr y = expr_unary(op, real(x));
    need(p, expr_with(EXPR_LT, expr_unary(EXPR_ABS, y), INFINITY));
    return y;
}

/* Exact at powers of 2, which a quotient of logarithms is not. */
static Expr binary_logarithm(Parser *p, ExprOp op, Expr x) {
    Expr y = expr_with(EXPR_DIV, of_real(p, op, x), G_LN2), whole = expr_unary(EXPR_ROUND, y);
    return expr_select(expr_eq(expr_binary(EXPR_POW, expr_like(y, 2), whole), x), whole, y);
}

/* round(0.15, 1) is 0.1, because 0.15 is stored as a little less, though 0.15 * 10 gives 1.5. Each
 * half of x has an exact product with up to 10 ** 10, so their sum tells the side of the tie. */
static Expr round_to_digits(Parser *p, Expr x, Expr digits) {
    int64_t count = 0;
    if (!x || !digits || x->dtype != DTYPE_F64 || digits->dtype != DTYPE_I64 ||
        !dim_is_static(digits, &count) || count < 0 || count > 10)
        return NULL;
    Expr scale = expr_like(x, pow(10, (double)count)), scaled = expr_mul(x, scale);
    need(p, expr_with(EXPR_LT, expr_unary(EXPR_ABS, scaled), 0x1p52));
    Expr tie = expr_with(EXPR_ADD, expr_unary(EXPR_FLOOR, scaled), 0.5);
    Expr high = real(expr_cast(x, DTYPE_F32)), low = expr_sub(x, high);
    Expr past = expr_add(expr_sub(expr_mul(high, scale), tie), expr_mul(low, scale));
    Expr side = expr_select(expr_with(EXPR_LT, past, 0), expr_like(x, -0.5), expr_like(x, 0.5));
    return expr_div(expr_select(truth(past), expr_add(tie, side), expr_unary(EXPR_ROUND, tie)),
                    scale);
}

static const struct {
    const char *start;
    Expr (*apply)(Parser *p, ExprOp op, Expr x); /* NULL to fold any number of arguments */
    ExprOp op;
} FUNCTIONS[] = {
    {"min(", NULL, EXPR_MIN},
    {"max(", NULL, EXPR_MAX},
    {"torch.sym_min(", NULL, EXPR_MIN},
    {"torch.sym_max(", NULL, EXPR_MAX},
    {"abs(", of_any, EXPR_ABS},
    {"round(", to_integer, EXPR_ROUND},
    {"math.trunc(", to_integer, EXPR_CAST},
    {"math.floor(", to_integer, EXPR_FLOOR},
    {"math.ceil(", to_integer, EXPR_CEIL},
    {"int(", to_integer, EXPR_CAST},
    {"cast_symbool_to_symint_guardless(", to_integer, EXPR_CAST},
    {"float(", to_real, EXPR_CAST},
    {"torch.sym_float(", to_real, EXPR_CAST},
    {"math.sqrt(", of_real, EXPR_SQRT},
    {"torch._sym_sqrt(", of_real, EXPR_SQRT},
    {"math.log2(", binary_logarithm, EXPR_LOG},
    {"math.sin(", of_real, EXPR_SIN},
    {"math.cos(", of_real, EXPR_COS},
    {"math.tan(", of_real, EXPR_TAN},
    {"math.asin(", of_real, EXPR_ASIN},
    {"math.acos(", of_real, EXPR_ACOS},
    {"math.atan(", of_real, EXPR_ATAN},
    {"math.sinh(", of_real, EXPR_SINH},
    {"math.cosh(", of_real, EXPR_COSH},
    {"math.tanh(", of_real, EXPR_TANH},
};

/* ---- Syntax ---- */

enum { OR, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SUM, PRODUCT, SIGN };

/* A sign comes before any that it starts with. */
static const struct {
    const char *text;
    int level;
    ExprOp op;
    bool swapped, negated;
} OPERATORS[] = {
    {"or ", OR, EXPR_OR, false, false},
    {"and ", AND, EXPR_AND, false, false},
    {"==", COMPARISON, EXPR_EQ, false, false},
    {"!=", COMPARISON, EXPR_EQ, false, true},
    {"<=", COMPARISON, EXPR_LE, false, false},
    {"<", COMPARISON, EXPR_LT, false, false},
    {">=", COMPARISON, EXPR_LE, true, false},
    {">", COMPARISON, EXPR_LT, true, false},
    {"|", BIT_OR, EXPR_OR, false, false},
    {"^", BIT_XOR, EXPR_XOR, false, false},
    {"&", BIT_AND, EXPR_AND, false, false},
    {"+", SUM, EXPR_ADD, false, false},
    {"-", SUM, EXPR_SUB, false, false},
    {"*", PRODUCT, EXPR_MUL, false, false},
    {"//", PRODUCT, EXPR_FLOOR_DIV, false, false},
    {"/", PRODUCT, EXPR_DIV, false, false},
    {"%", PRODUCT, EXPR_MOD, false, false},
};

static Expr parse_expression(Parser *p);

static Expr parse_call(Parser *p, size_t function) {
    ExprOp op = FUNCTIONS[function].op;
    Expr x = number(parse_expression(p));
    if (!FUNCTIONS[function].apply)
        while (x && take(p, ","))
            x = expr_binary(op, x, parse_expression(p));
    else if (op == EXPR_ROUND && take(p, ","))
        x = round_to_digits(p, x, parse_expression(p));
    else if (x)
        x = FUNCTIONS[function].apply(p, op, x);
    return take(p, ")") ? x : NULL;
}

static Expr parse_number(Parser *p) {
    char next = p->at[strspn(p->at, "0123456789")];
    if (next == '.' || next == 'e')
        return expr_number(p->b->interner, DTYPE_F64, g_ascii_strtod(p->at, (char **)&p->at));
    errno = 0;
    int64_t integer = g_ascii_strtoll(p->at, (char **)&p->at, 10);
    return errno ? NULL : build_dim(p->b, integer);
}

static Expr parse_term(Parser *p) {
    static const struct {
        const char *name;
        DType dtype;
        double value;
    } CONSTANTS[] = {{"True", DTYPE_BOOL, 1},
                     {"False", DTYPE_BOOL, 0},
                     {"math.inf", DTYPE_F64, INFINITY},
                     {"inf", DTYPE_F64, INFINITY}};
    if (take(p, "(")) {
        Expr x = parse_expression(p);
        return take(p, ")") ? x : NULL;
    }
    if (g_ascii_isdigit(*p->at))
        return parse_number(p);
    for (size_t i = 0; i < G_N_ELEMENTS(FUNCTIONS); i++)
        if (take(p, FUNCTIONS[i].start))
            return parse_call(p, i);
    for (size_t i = 0; i < G_N_ELEMENTS(CONSTANTS); i++)
        if (take(p, CONSTANTS[i].name))
            return expr_number(p->b->interner, CONSTANTS[i].dtype, CONSTANTS[i].value);
    return p->leaf(&p->at, p->context);
}

static Expr parse_level(Parser *p, int level);

/* Every recursion of the grammar passes through here. */
static Expr parse_nested(Parser *p, int level) {
    Expr x = ++p->depth <= CONDITION_MAX_NESTING ? parse_level(p, level) : NULL;
    p->depth--;
    return x;
}

/* -a ** -b is -(a ** (-b)). */
static Expr parse_signed(Parser *p) {
    if (take(p, "-"))
        return expr_unary(EXPR_NEG, number(parse_nested(p, SIGN)));
    Expr x = parse_term(p);
    return x && take(p, "**") ? arithmetic(p, EXPR_POW, x, parse_nested(p, SIGN)) : x;
}

static int next_operator(Parser *p, int level) {
    for (size_t i = 0; i < G_N_ELEMENTS(OPERATORS); i++)
        if (OPERATORS[i].level == level && take(p, OPERATORS[i].text))
            return (int)i;
    return -1;
}

/* a < b < c compares b twice. */
static Expr parse_comparison(Parser *p) {
    Expr left = parse_level(p, COMPARISON + 1), all = left;
    for (int i, count = 0; all && (i = next_operator(p, COMPARISON)) >= 0; count++) {
        Expr right = parse_level(p, COMPARISON + 1), sides[] = {number(left), number(right)};
        bool swapped = OPERATORS[i].swapped;
        Expr holds = expr_binary(OPERATORS[i].op, sides[swapped], sides[!swapped]);
        holds = OPERATORS[i].negated ? expr_not(holds) : holds;
        all = count ? expr_and(all, holds) : holds;
        left = right;
    }
    return all;
}

/* `and` and `or` give one of their operands. */
static Expr logical(ExprOp op, Expr x, Expr y) {
    if (y && x->dtype == DTYPE_BOOL && y->dtype == DTYPE_BOOL)
        return expr_binary(op, x, y);
    return op == EXPR_AND ? expr_select(truth(x), y, x) : expr_select(truth(x), x, y);
}

static Expr parse_level(Parser *p, int level) {
    if (level == SIGN)
        return parse_signed(p);
    if (level == COMPARISON)
        return parse_comparison(p);
    if (level == NOT && take(p, "not "))
        return expr_not(truth(parse_nested(p, NOT)));
    Expr x = parse_level(p, level + 1);
    for (int i; x && (i = next_operator(p, level)) >= 0;) {
        Expr y = parse_level(p, level + 1);
        x = level < NOT ? logical(OPERATORS[i].op, x, y) : arithmetic(p, OPERATORS[i].op, x, y);
    }
    return x;
}

/* PyTorch puts a choice within a choice in brackets. */
static Expr parse_expression(Parser *p) {
    Expr x = parse_nested(p, OR);
    if (!x || !take(p, "if "))
        return x;
    Expr condition = truth(parse_nested(p, OR));
    return take(p, "else ") ? expr_select(condition, x, parse_nested(p, OR)) : NULL;
}

Condition parse_condition(Builder *b, const char *text, ConditionLeaf *leaf, void *context) {
    Parser p = {b, text, leaf, context, 0, expr_number(b->interner, DTYPE_BOOL, true)};
    Expr holds = strlen(text) <= CONDITION_MAX_TEXT ? truth(parse_expression(&p)) : NULL;
    return (Condition){*p.at ? NULL : holds, p.defined};
}
