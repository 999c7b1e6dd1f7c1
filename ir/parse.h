/* Integer expressions in C's syntax, with min and max: sizes, shapes and constraints. */
#pragma once

#include "ir/expr.h"

/* The i64 that a name stands for, such as a constant or a symbol; or NULL with the error. */
typedef Expr Resolver(const void *context, const char *name, GError **error);

/* An i64 or a bool. It is kept as written, since simplifying would hide an overflow or a division
 * by zero: rebuild it with expr_with_arguments before using it as a Dim. */
Expr expr_parse(Interner *interner, const char *text, Resolver *resolve, const void *context,
                GError **error);

/* The value of what expr_parse gave, when symbol i is symbols[i]. False on overflow or division by
 * zero, which other evaluation lets pass. */
bool expr_evaluate_exactly(Expr x, const int64_t *symbols, int64_t *value);

/* The length of the C identifier that the text starts with, or 0. */
size_t identifier_length(const char *text);
bool is_identifier(const char *text);
