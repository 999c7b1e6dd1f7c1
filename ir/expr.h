/* Scalar expressions: the sizes of tensors, the indices of loads and the bodies of Maps.
 *
 * Expressions are immutable, simplified as they are made, and interned, so equal pointers mean
 * equal expressions. They form a DAG and live as long as their interner. Every constructor returns
 * NULL if given NULL.
 *
 * Every operation is total. Integers wrap; an integer quotient or remainder by 0 is 0. f16 and bf16
 * are held and computed as float: a load widens them, and only a cast or a store rounds them. A
 * cast from a float to an integer truncates and saturates, with NaN as 0.
 */
#pragma once

#include "base/observer.h"
#include "base/tensor.h"

typedef struct Value Value;
typedef struct Interner Interner;
typedef const struct ExprNode *Expr;

typedef enum {
    /* Leaves. */
    EXPR_CONST,  /* `constant` */
    EXPR_SYMBOL, /* i64 known at run time: `number` counts from 0; `text` is its name, or NULL */
    EXPR_AXIS,   /* i64 loop variable `number`, from 0 to below `extent` */
    EXPR_TOTAL,  /* the result of the reduction, in a Reduce's `finish` */
    EXPR_LOAD,   /* `value` at the indices in `args`, which are in range whenever it is evaluated */

    /* One argument. The result has the argument's type, except for a cast and the two tests. */
    EXPR_CAST,
    EXPR_WATCH, /* a float itself, which is reported unless finite: only in generated nests */
    EXPR_IS_NAN,
    EXPR_IS_INF,
    EXPR_NOT, /* logical for bool, otherwise bitwise; so are AND, OR and XOR */
    EXPR_NEG,
    EXPR_ABS,
    EXPR_FLOOR, /* From here to ATANH the argument is a float: the constructor sees to it. */
    EXPR_CEIL,
    EXPR_ROUND, /* ties to even */
    EXPR_SQRT,
    EXPR_EXP,
    EXPR_EXPM1,
    EXPR_LOG,
    EXPR_LOG1P,
    EXPR_SIGMOID,
    EXPR_ERF,
    EXPR_SIN,
    EXPR_COS,
    EXPR_TAN,
    EXPR_ASIN,
    EXPR_ACOS,
    EXPR_ATAN,
    EXPR_SINH,
    EXPR_COSH,
    EXPR_TANH,
    EXPR_ASINH,
    EXPR_ACOSH,
    EXPR_ATANH,

    /* Two arguments of one type, which is the result's. */
    EXPR_ADD,
    EXPR_SUB,
    EXPR_MUL,
    EXPR_DIV,       /* integers truncate, as in C */
    EXPR_REM,       /* the sign of the dividend: C's % and fmod */
    EXPR_FLOOR_DIV, /* integers only: the constructor rewrites it for floats */
    EXPR_MOD,       /* the sign of the divisor; integers only, likewise */
    EXPR_POW,       /* for integers, a negative power is 0 unless the base is 1 or -1 */
    EXPR_MIN,       /* NaN if either is */
    EXPR_MAX,
    EXPR_AND,
    EXPR_OR,
    EXPR_XOR,
    EXPR_SHL, /* a count outside the type's width shifts every bit out */
    EXPR_SHR,

    /* Two arguments of one type; the result is bool. */
    EXPR_EQ,
    EXPR_LT,
    EXPR_LE,

    EXPR_SELECT, /* args[0] ? args[1] : args[2], where both arms are safe to evaluate */
    EXPR_GUARD,  /* the same, but only the chosen arm may be evaluated */
    EXPR_CHECK, /* args[1], evaluated only if args[0]; otherwise 0, and the run fails with `text` */
    EXPR_LIMIT,
} ExprOp;

/* Floats are in `real`, and all other types in `integer`; u64 as its bit pattern. */
typedef union {
    int64_t integer;
    double real;
} Scalar;

/* What occurs anywhere in an expression, its axes' extents aside. */
enum { USES_SYMBOL = 1, USES_AXIS = 2, USES_TOTAL = 4, USES_LOAD = 8, USES_CHECK = 16 };

struct ExprNode {
    ExprOp op;
    DType dtype;
    Scalar constant;
    int number;
    const char *text;
    Expr extent;
    Value *value;

    Interner *interner;
    int id;            /* in order of creation, so arguments come first */
    int uses;          /* USES_ flags */
    uint32_t axes;     /* one bit for each axis that occurs */
    int size;          /* operations if written as a tree, up to a million */
    int64_t low, high; /* inclusive bounds of an i64 or a bool */

    int count;
    Expr args[];
};

Interner *interner_new(void);
void interner_free(Interner *interner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Interner, interner_free)

/* Zeroed memory, and copies of bytes and of a text, that last as long as the interner. */
void *interner_alloc(Interner *interner, size_t bytes);
void *interner_copy(Interner *interner, const void *data, size_t bytes); /* NULL for no bytes */
const char *interner_text(Interner *interner, const char *text);

/* Long work on the interner's expressions and graph stops when this observer, or NULL, is
 * interrupted.
 */
void interner_observe(Interner *interner, const Observer *observer);
bool interner_interrupted(const Interner *interner);

/* The symbols made so far. */
int interner_symbol_count(const Interner *interner);
Expr interner_symbol(const Interner *interner, int number);

/* "sqrt"; NULL for the leaves, for a cast and for what expr_format writes as an infix operator. */
const char *expr_op_name(ExprOp op);

Expr expr_const(Interner *interner, DType dtype, Scalar constant);
Expr expr_int(Interner *interner, int64_t integer); /* an i64 */
Expr expr_number(Interner *interner, DType dtype, double number);
Expr expr_like(Expr like, double number); /* a constant of the type of `like` */

/* The least and greatest values of a type: infinities for floats. */
Expr expr_lowest(Interner *interner, DType dtype);
Expr expr_highest(Interner *interner, DType dtype);

/* A new symbol, which whoever binds it keeps between the bounds. */
Expr expr_symbol(Interner *interner, const char *name, int64_t low, int64_t high);

/* The constant 0 if the extent is 1. */
Expr expr_axis(int number, Expr extent);
Expr expr_total(Interner *interner, DType dtype);

/* `index` has one i64 for each axis of the value. */
Expr expr_load(Value *value, const Expr *index);

/* The same, but `fill` where any index is out of range: constant padding. */
Expr expr_load_or(Value *value, const Expr *index, Expr fill);

Expr expr_cast(Expr x, DType dtype);
Expr expr_unary(ExprOp op, Expr x);

/* Arguments of unlike types are promoted as dtype_promote says; so are the arms below. */
Expr expr_binary(ExprOp op, Expr x, Expr y);
Expr expr_select(Expr condition, Expr yes, Expr no);
Expr expr_guard(Expr condition, Expr yes, Expr no);
Expr expr_check(Expr condition, Expr x, const char *message);

#define expr_add(x, y) expr_binary(EXPR_ADD, x, y)
#define expr_sub(x, y) expr_binary(EXPR_SUB, x, y)
#define expr_mul(x, y) expr_binary(EXPR_MUL, x, y)
#define expr_div(x, y) expr_binary(EXPR_DIV, x, y)
#define expr_floor_div(x, y) expr_binary(EXPR_FLOOR_DIV, x, y)
#define expr_mod(x, y) expr_binary(EXPR_MOD, x, y)
#define expr_min(x, y) expr_binary(EXPR_MIN, x, y)
#define expr_max(x, y) expr_binary(EXPR_MAX, x, y)
#define expr_and(x, y) expr_binary(EXPR_AND, x, y)
#define expr_or(x, y) expr_binary(EXPR_OR, x, y)
#define expr_eq(x, y) expr_binary(EXPR_EQ, x, y)
#define expr_lt(x, y) expr_binary(EXPR_LT, x, y)
#define expr_le(x, y) expr_binary(EXPR_LE, x, y)
#define expr_not(x) expr_unary(EXPR_NOT, x)

/* `x op number`, with the number in x's type. */
Expr expr_with(ExprOp op, Expr x, double number);
Expr expr_clamp(Expr x, Expr low, Expr high);

/* 0 <= index < extent */
Expr expr_inside(Expr index, Expr extent);

/* A float beats an integer, which beats bool; then the wider type that holds both wins. */
DType dtype_promote(DType a, DType b);
bool dtype_is_float(DType dtype);
bool dtype_is_half(DType dtype); /* f16 or bf16 */

/* Whether it is a constant equal to the number. */
bool expr_is(Expr x, double number);

/* The number that a constant stands for. */
double expr_real(Expr constant);

/* Calls `visit` once for each distinct subexpression, arguments first. */
void expr_walk(Expr root, void (*visit)(Expr x, void *context), void *context);

/* The distinct subexpressions with that operation, in the same order, as a GPtrArray of Expr. */
GPtrArray *expr_collect(Expr root, ExprOp op);

/* The same operation on other arguments. */
Expr expr_with_arguments(Expr x, const Expr *args);

/* Rebuilds from the leaves up. `change` sees each subexpression, with its arguments already
 * rebuilt, and returns it or what replaces it. */
Expr expr_rewrite(Expr root, Expr (*change)(Expr x, void *context), void *context);

/* Replaces axis i with index[i], for each i below `count`. */
Expr expr_substitute(Expr root, const Expr *index, int count);

/* Replaces one subexpression with another. */
Expr expr_replace(Expr root, Expr from, Expr to);

/* The same for each key of the table and its value. Of two that nest, the outer counts. */
Expr expr_replace_all(Expr root, GHashTable *replacements);

/* For people: "max(%3[i0, i1] + 1, 0)". Symbols appear by name, or as $NUMBER. */
char *expr_format(Expr x);
void expr_append(GString *text, Expr x);
