/* Bests, trials, plans and jobs as they are stored. */
#include "api/records.h"
#include "report/marks.h"
#include "report/plan_summary.h"

bool read_listing(hone *h, const hone_option *options, Selection *selection, Listing *listing,
                  GError **error) {
    listing->sort = option_text(options, "sort");
    listing->reverse = option_flag(options, "reverse");
    listing->limit = option_integer(options, "limit", -1);
    if (!selection_open(h, options, SELECT_ANY, selection, error))
        return false;
    listing->filter = selection->filter;
    return true;
}

void report_doubts(hone *h, const Selection *selection, const json_t *rows) {
    mark_stale(selection, rows);
    for (const Mark *mark = MARKS; mark->name; mark++) {
        g_autofree char *warning = mark_warning(mark, rows);
        if (warning)
            observer_say(&h->observer, HONE_EVENT_NOTICE, "%s: %s", mark->name, warning);
    }
}

static json_t *list_best(hone *h, const hone_option *options, GError **error) {
    g_auto(Selection) selection = {0};
    Listing listing = {0};
    if (!read_listing(h, options, &selection, &listing, error))
        return NULL;
    json_t *rows = db_list_rows(selection.db, &listing, error);
    report_doubts(h, &selection, rows);
    return rows;
}

hone_status hone_best(hone *h, const hone_option *options, char **json) {
    return handle_call(h, list_best, "best", options, json);
}

static json_t *list_trials(hone *h, const hone_option *options, GError **error) {
    g_auto(Selection) selection = {0};
    Listing listing = {.kind = LIST_TRIALS};
    return read_listing(h, options, &selection, &listing, error)
               ? db_list_rows(selection.db, &listing, error)
               : NULL;
}

hone_status hone_trials(hone *h, const hone_option *options, char **json) {
    return handle_call(h, list_trials, "trials", options, json);
}

hone_status hone_trials_each(hone *h, const hone_option *given, hone_row_visitor *visit,
                             void *context) {
    g_auto(Selection) selection = {0};
    Listing listing = {.kind = LIST_TRIALS};
    RowStream stream = {h, visit, context, JSON_REAL_PRECISION(9), false};
    GError *error = NULL;
    g_autofree hone_option *options = options_read("trials", given, &error);
    if (options && read_listing(h, options, &selection, &listing, &error))
        db_list(selection.db, &listing, stream_row, &stream, &error);
    if (stream.stopped)
        g_clear_error(&error);
    return handle_finish(h, error);
}

static json_t *list_plans(hone *h, const hone_option *options, GError **error) {
    g_auto(Selection) selection = {0};
    Listing listing = {.kind = LIST_PLANS};
    if (!read_listing(h, options, &selection, &listing, error))
        return NULL;
    if (option_flag(options, "best"))
        json_object_set_new(selection.filter, "best", json_true());
    json_t *rows = db_list_rows(selection.db, &listing, error);
    for (size_t i = 0; i < json_array_size(rows); i++)
        plan_summarize(json_array_get(rows, i));
    return rows;
}

hone_status hone_plans(hone *h, const hone_option *options, char **json) {
    return handle_call(h, list_plans, "plans", options, json);
}

static json_t *list_jobs(hone *h, const hone_option *options, GError **error) {
    g_auto(Selection) selection = {0};
    Listing listing = {0};
    if (!read_listing(h, options, &selection, &listing, error))
        return NULL;
    g_autoptr(json_t) jobs = db_jobs(selection.db, error);
    if (!jobs)
        return NULL;
    const char *status = row_text(selection.filter, "status");
    json_t *newest = json_array();
    for (size_t i = 0; i < json_array_size(jobs); i++)
        if ((int64_t)json_array_size(newest) != listing.limit &&
            (!status || row_same(selection.filter, json_array_get(jobs, i), "status")))
            json_array_insert(newest, 0, json_array_get(jobs, i));
    return newest;
}

hone_status hone_jobs(hone *h, const hone_option *options, char **json) {
    return handle_call(h, list_jobs, "jobs", options, json);
}
