/* Formulas and contractions as workloads. Their operators are made on first use and kept for the
 * life of the process, so equal spellings have the same one and none needs closing.
 *
 * Key i is the formula's size i. The operands are its inputs and then its outputs, each in order.
 */
#pragma once

#include "ir/formula/formula.h"
#include "schedules/workload.h"

/* Spelled `nest {CANONICAL} NAME=VALUE...`. */
bool nest_workload(const Formula *formula, Workload *workload, GError **error);

bool workload_is_nest(const Workload *workload);

/* What a nest, an einsum or an f32 product computes, with those sizes left free. The workload has
 * been checked. */
Formula *workload_formula(const Workload *workload, KeySet free);

/* Parses statements after a `size` for each setting. */
Formula *nest_parse_statements(const char *statements, const SizeSetting *settings, GError **error);

/* For workload_parse: the text that follows `nest`, and that which follows `einsum`. */
bool nest_parse(const char *text, Workload *workload, GError **error);
bool einsum_parse(const char *text, Workload *workload, GError **error);

/* The arrays that are its workload's operands; returns how many. */
int formula_operands(const Formula *formula, const FormulaArray *operands[MAX_FORMULA_OPERANDS]);

/* The position of an array among them, or -1. */
int formula_operand(const Formula *formula, const FormulaArray *array);

/* For the C compiler, ending with NULL. */
char **formula_flags(const Formula *formula);

/* Whether an index is checked at run time, so that a call can fail. Any workload may be asked. */
bool formula_has_checks(const Formula *formula);
bool workload_has_checks(const Workload *workload);
