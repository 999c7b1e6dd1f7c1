/* Jansson, usable with g_autoptr, and the members of a row, which is any JSON object. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <math.h>
#include <stdbool.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* NULL unless it is a string. */
static inline const char *row_text(const json_t *row, const char *name) {
    return json_string_value(json_object_get(row, name));
}

/* 0 unless it is an integer. */
static inline json_int_t row_integer(const json_t *row, const char *name) {
    return json_integer_value(json_object_get(row, name));
}

/* NAN unless it is a number. */
static inline double row_number(const json_t *row, const char *name) {
    const json_t *value = json_object_get(row, name);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

/* False unless it is true. */
static inline bool row_flag(const json_t *row, const char *name) {
    return json_is_true(json_object_get(row, name));
}

/* False if either lacks the member. */
static inline bool row_same(const json_t *a, const json_t *b, const char *name) {
    return json_equal(json_object_get(a, name), json_object_get(b, name));
}

/* Null for what JSON cannot hold. */
static inline json_t *number_or_null(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

/* Null for NULL. Bytes that are not UTF-8, as a compiler or a path may have, are replaced. */
static inline json_t *text_or_null(const char *text) {
    json_t *value = text ? json_string(text) : json_null();
    if (value)
        return value;
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}
