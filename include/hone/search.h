/* The search on its own, for callers who measure for themselves:
 *
 *     #include <hone.h>
 *     #include <stdio.h>
 *
 *     double measure(int64_t tile, int64_t unroll); // yours: the time of one setting
 *
 *     int main(void) {
 *         hone *h = hone_new();
 *         hone_option options[] = {{"knob", "TILE = pow2 4..256"}, {"knob", "UNROLL = 1..8"},
 *                                  {"require", "UNROLL <= TILE"}, {0}};
 *         hone_search *search;
 *         hone_status status = hone_search_open(h, options, &search);
 *         for (int i = 0; i < 40 && status == HONE_OK; i++) {
 *             int64_t trial;
 *             status = hone_search_ask(search, &trial);
 *             if (status != HONE_OK || trial < 0)
 *                 break;
 *             double cost = measure(hone_search_value(search, trial, "TILE"),
 *                                   hone_search_value(search, trial, "UNROLL"));
 *             status = hone_search_tell(search, trial, cost);
 *         }
 *         if (status != HONE_OK)
 *             fprintf(stderr, "%s\n", hone_error(h));
 *         else if (hone_search_best(search) >= 0)
 *             printf("TILE=%s\n", hone_search_text(search, hone_search_best(search), "TILE"));
 *         hone_search_close(search);
 *         hone_free(h);
 *         return status != HONE_OK;
 *     }
 */
#ifndef HONE_SEARCH_H
#define HONE_SEARCH_H

#include "core.h"

#include <stdint.h>

/* It reports errors through its handle, which must outlive it. */
typedef struct hone_search hone_search;

/* The options knob, size and require are written as after `#pragma hone`; search and seed are as
 * for hone_tune. With the flag any-text, a quoted value is any text, as in a command's pragmas,
 * and a list of fractions is sorted. On failure *search is NULL. */
HONE_API hone_status hone_search_open(hone *h, const hone_option *options, hone_search **search);
HONE_API void hone_search_close(hone_search *search);

/* Gives the number of a new trial, or -1 when no valid setting is left. Trial 0 is the default:
 * every knob's first value, unless that breaks a constraint. Any number of trials may be waiting
 * for their costs. */
HONE_API hone_status hone_search_ask(hone_search *search, int64_t *trial);

/* A cost is a positive time in any fixed unit; INFINITY or NAN is a failure. Telling a trial again
 * replaces its cost. */
HONE_API hone_status hone_search_tell(hone_search *search, int64_t trial, double cost);

/* The trial with the least cost, or -1 if none has succeeded. */
HONE_API int64_t hone_search_best(const hone_search *search);

/* A knob's value in a trial as text, which lasts as long as the search. NULL if there is no such
 * trial or knob. */
HONE_API const char *hone_search_text(hone_search *search, int64_t trial, const char *knob);

/* The same as a number; for a knob of words, its position in the list from 0. INT64_MIN if there
 * is no such trial or knob. */
HONE_API int64_t hone_search_value(const hone_search *search, int64_t trial, const char *knob);

/* Runs a search against a table of measurements: a CSV file, or a cache file of Kernel Tuner. */
HONE_API hone_status hone_replay(hone *h, const hone_option *options, char **json);

#endif
