/* The user's --shape, --dtype and --dim, parsed. */
#pragma once

#include "compiler/program.h"
#include "compiler/readers/reader.h"

InputOverrides *overrides_parse(const ModelOptions *options, GError **error);
void overrides_free(InputOverrides *overrides);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InputOverrides, overrides_free)

/* A Program's fields of these names. */
bool *overrides_unlisted(const InputOverrides *overrides, const Graph *graph);
GPtrArray *overrides_samples(const InputOverrides *overrides, const Graph *graph);
