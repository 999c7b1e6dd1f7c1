/* What the calls of hone/records.h share. */
#pragma once

#include "api/handle.h"
#include "api/inputs.h"
#include "api/options.h"
#include "hone/records.h"
#include "report/selection.h"

typedef enum {
    SELECT_ANY,      /* a missing database reads as empty, with a notice */
    SELECT_QUIETLY,  /* the same without the notice */
    SELECT_EXISTING, /* a missing database is an error */
    SELECT_TO_CHANGE,
} SelectionMode;

/* The database and the filter that a call's options spell. Its inputs are of Input. */
bool selection_open(hone *h, const hone_option *options, SelectionMode mode, Selection *selection,
                    GError **error);

/* Opens the selection, and reads the options that order and limit its rows. */
bool read_listing(hone *h, const hone_option *options, Selection *selection, Listing *listing,
                  GError **error);

/* Marks the bests that are stale, and gives notice of how many are stale or busy, if any are. */
void report_doubts(hone *h, const Selection *selection, const json_t *rows);

typedef struct {
    hone *h;
    hone_row_visitor *visit;
    void *context;
    size_t dump_flags;
    bool stopped; /* by the visitor */
} RowStream;

/* A RowVisitor that hands rows to a caller's visitor as text. */
bool stream_row(void *stream, json_t *row, GError **error);
