/* The user's --shape, --dtype, --dim and --size, parsed. */
#pragma once

#include "compiler/program.h"
#include "compiler/readers/reader.h"
#include "ir/formula/formula.h"

InputOverrides *overrides_parse(const ModelOptions *options, GError **error);
void overrides_free(InputOverrides *overrides);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InputOverrides, overrides_free)

/* Whether an entry that names nothing is meant for another input. */
bool overrides_are_lenient(const InputOverrides *overrides);

/* Whether --shape calls an input by this name. */
bool overrides_give_shape(const InputOverrides *overrides, const char *name);

/* May be NULL. */
CustomOps *overrides_ops(const InputOverrides *overrides);

/* --dim and --size for formula_parse, as an array of SizeSetting. The names are borrowed. */
GArray *overrides_settings(const InputOverrides *overrides, GError **error);

/* A Program's fields of these names. */
bool *overrides_unlisted(const InputOverrides *overrides, const Graph *graph);
GPtrArray *overrides_samples(const InputOverrides *overrides, const Graph *graph);
