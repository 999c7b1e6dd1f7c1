/* What the files that make expressions share. */
#pragma once

#include "ir/value.h"

/* The expression exactly as given, with no simplification. */
Expr intern_operation(ExprOp op, DType dtype, int count, const Expr *args, const char *text);
Expr intern_load(Value *value, const Expr *index);

/* Sets the bounds from those of the arguments. */
void expr_set_bounds(struct ExprNode *x);

/* x + y, x - y or x * y of i64s, as a sum of products in normal form. */
Expr polynomial_combine(ExprOp op, Expr x, Expr y);

/* Finds x == quotient * divisor + remainder, moving all it can into the quotient. */
bool polynomial_divide(Expr x, Expr divisor, Expr *quotient, Expr *remainder);

/* True only if x + gap <= y wherever the i64s are evaluated. */
bool polynomial_proves(Expr x, int64_t gap, Expr y);
