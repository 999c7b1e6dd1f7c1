/* Errors travel as GError, with a hone_status as their code. */
#pragma once

#include "hone/core.h"

#include <glib.h>
#include <stdbool.h>

#define HONE_ERROR g_quark_from_static_string("hone")

/* Sets the error and evaluates to false, so that a check reads `return fail(error, ...)`. */
#define fail(error, status, ...) (g_set_error(error, HONE_ERROR, status, __VA_ARGS__), false)

/* The same for functions that return a pointer. */
#define fail_null(error, status, ...) (g_set_error(error, HONE_ERROR, status, __VA_ARGS__), NULL)

/* The same two for an error that is set already: they put the text in front of its message. */
#define fail_within(error, ...) (g_prefix_error(error, __VA_ARGS__), false)
#define fail_null_within(error, ...) (g_prefix_error(error, __VA_ARGS__), NULL)
