/* What the records say, worked out for people. */
#pragma once

#include "report/selection.h"

/* For one of the selection's marked bests: its default, runners-up, share of the peak, and which
 * knobs mattered. */
json_t *explain_best(const Selection *selection, const json_t *best, GError **error);

/* Compares the winners of two sides, each a job, a target, a database or an export. */
json_t *diff_sides(const Selection *selection, const char *const sides[2], GError **error);
bool diff_side_is_file(const char *side);

/* Appends one self-contained page about the records at `path`, and answers with how many `winners`
 * and `trials` it covers. */
json_t *page_write(const Selection *selection, const char *path, GString *html, GError **error);
