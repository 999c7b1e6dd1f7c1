/* Expressions as C over hone_scalar.h. A scope names each subexpression once in the block that
 * needs it. */
#pragma once

#include "ir/code.h"
#include "ir/nest.h"

/* Where a language that is close to C differs. Either function may give NULL for C's own way. */
typedef struct {
    const char *(*type)(Expr x); /* of its variable */
    const char *(*operation)(Code *code, Expr x, const char *const *arguments); /* or constant */
} Dialect;

/* Axis i is the variable iN, and EXPR_TOTAL is `total`. A load has one index, and reads the array
 * xN, where N is its value's id. A failed check sets `fault` to its place in `messages`, from 1. */
typedef struct {
    Code *code;
    const char *symbols; /* the array that holds them */
    GHashTable *names;   /* Expr to its C text */
    GPtrArray *named;    /* those keys in order, with a NULL where each open block starts */
    GPtrArray *messages;
    GHashTable *computed;   /* unless NULL, the set of Values whose loads call elementN instead */
    const Dialect *dialect; /* NULL for C */
    int variables;
} Scope;

Scope scope_new(Code *code, const char *symbols);
void scope_clear(Scope *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scope, scope_clear)

/* scope_open writes its line and a brace. What is named inside is forgotten at the block's end. */
void scope_open(Scope *scope, const char *format, ...) G_GNUC_PRINTF(2, 3);
void scope_else(Scope *scope);
void scope_close(Scope *scope);

/* Writes what statements it takes, and returns C for the value that is safe as an operand. */
const char *scope_value(Scope *scope, Expr x);

/* The same as a variable, which keeps its value if the symbols change. */
const char *scope_variable(Scope *scope, Expr x);

/* C for x that the caller has made, kept to the end of the block. Form 0 is x's value; forms 1 to 7
 * are the caller's own, such as a vector of x. scope_recall gives NULL if there is none. */
const char *scope_remember(Scope *scope, Expr x, int form, const char *text);
const char *scope_recall(const Scope *scope, Expr x, int form);

/* The dimensions, separated by commas; "0" for a scalar, since C has no empty lists. */
const char *scope_dims(Scope *scope, const Shape *shape);

/* Computes now the parts that x always evaluates and that use none of the axes in the mask. */
void scope_hoist(Scope *scope, Expr x, uint32_t varying);

/* An operation on C operands of a type. */
const char *c_operation(Code *code, ExprOp op, DType dtype, const char *x, const char *y);

/* For a reducer that gives a position: whether `term` beats the `best` so far. */
const char *c_improves(Reducer reducer);

/* The type in which arithmetic is done, and the way from it to memory and back. */
const char *c_arithmetic_type(DType dtype);
const char *c_loaded(Code *code, DType dtype, const char *element);
const char *c_stored(Code *code, DType dtype, const char *value);

const char *c_real(Code *code, DType dtype, double value);
