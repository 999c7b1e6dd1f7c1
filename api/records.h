/* What the calls of hone/records.h share. */
#pragma once

#include "api/handle.h"
#include "api/inputs.h"
#include "api/options.h"
#include "db/query.h"
#include "db/row.h"
#include "hone/records.h"
#include "schedules/schedule.h"

#define TASK_OPTIONS "db " INPUT_OPTIONS " operator target threads source"
#define LISTING_OPTIONS TASK_OPTIONS " template status job since until sort reverse limit"

/* A database, and the filter of db/query.h that a call's options spell. */
typedef struct {
    Db *db;
    json_t *filter;
    GPtrArray *inputs; /* of Input; may be NULL */
} Selection;

typedef enum {
    SELECT_ANY,      /* a missing database reads as empty, with a notice */
    SELECT_QUIETLY,  /* the same without the notice */
    SELECT_EXISTING, /* a missing database is an error */
    SELECT_TO_CHANGE,
} SelectionMode;

bool selection_open(hone *h, const hone_option *options, SelectionMode mode, Selection *selection,
                    GError **error);
void selection_clear(Selection *selection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selection, selection_clear)

/* The bests that the filter chooses, in the usual order. */
json_t *selection_bests(const Selection *selection, GError **error);

/* The problem of a row's task, which borrows `target`. False for TVM's records, and for a user's
 * kernel whose file is not among the inputs. */
bool row_problem(const Selection *selection, const json_t *row, Target *target, Problem *problem);

/* Whether the template of a row is known to have changed, or gone, since it was measured. */
bool row_is_stale(const Selection *selection, const json_t *row);

/* Opens the selection, and reads the options that order and limit its rows. */
bool read_listing(hone *h, const hone_option *options, Selection *selection, Listing *listing,
                  GError **error);

/* Gives notice of how many of the rows are stale, if any are. */
void report_stale(hone *h, const Selection *selection, const json_t *rows);

typedef struct {
    hone *h;
    hone_row_visitor *visit;
    void *context;
    size_t dump_flags;
    bool stopped; /* by the visitor */
} RowStream;

/* A RowVisitor that hands rows to a caller's visitor as text. */
bool stream_row(void *stream, json_t *row, GError **error);
