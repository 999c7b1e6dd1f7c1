/* The knobs of a user's kernel or command, and the constraints between them. */
#pragma once

#include "schedules/user/declaration.h"

/* Adds a knob whose values are listed in the text, the default first. */
bool knobs_add(Declaration *declaration, const Directive *origin, const char *name,
               const char *text, GError **error);

/* Of the quoted text that starts there, with its quotes; 0 if none does. */
size_t quoted_length(const char *at);

bool knobs_constrain(Declaration *declaration, const Directive *origin, const char *text,
                     GError **error);

/* Over sizes and knobs. Evaluating it fails on overflow or division by zero. */
Expr knobs_expression(const Declaration *declaration, const char *text, GError **error);
bool knobs_evaluate(const Declaration *declaration, Expr x, const int64_t *values, int64_t *result);

/* The first constraint that these values break, or NULL. */
const Constraint *knobs_broken(const Declaration *declaration, const int64_t *values);
const Constraint *knobs_broken_by(const Declaration *declaration, const Config *config);

/* Fails unless the default meets every constraint, saying whether anything else might. If
 * it `may_move`, a setting that does takes its place. */
bool knobs_check_default(Declaration *declaration, bool may_move, GError **error);
