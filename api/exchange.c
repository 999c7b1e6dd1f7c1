/* Records out, in and away: export, import and prune. */
#include "api/records.h"

#include "api/output.h"
#include "db/exchange.h"

#include <errno.h>
#include <unistd.h>

/* Enough for every stored number, and too few to show binary noise. */
enum { EXPORT_FLAGS = JSON_COMPACT | JSON_REAL_PRECISION(15) };

/* It is no failure if the visitor stops the export. */
static bool export_to(const Selection *selection, const hone_option *options, RowStream *stream,
                      GError **error) {
    bool ok = db_export(selection->db, selection->filter, option_flag(options, "best"), stream_row,
                        stream, error);
    if (stream->stopped)
        g_clear_error(error);
    return ok || stream->stopped;
}

hone_status hone_export_each(hone *h, const hone_option *given, hone_row_visitor *visit,
                             void *context) {
    g_auto(Selection) selection = {0};
    GError *error = NULL;
    g_autofree hone_option *options = options_read("export_each", given, &error);
    if (options && selection_open(h, options, SELECT_EXISTING, &selection, &error))
        export_to(&selection, options, &(RowStream){h, visit, context, EXPORT_FLAGS, false},
                  &error);
    return handle_finish(h, error);
}

static int write_line(void *file, const char *line) {
    return fprintf(file, "%s\n", line) < 0;
}

static json_t *export_file(hone *h, const hone_option *options, GError **error) {
    g_auto(Selection) selection = {0};
    const char *path = option_text(options, "output");
    Output output;
    if (!selection_open(h, options, SELECT_EXISTING, &selection, error) ||
        !output_open(&output, path, options, selection.inputs, error))
        return NULL;
    RowStream stream = {h, write_line, output.file, EXPORT_FLAGS, false};
    if (!output_close(&output, export_to(&selection, options, &stream, error), error))
        return NULL;
    return json_pack("{so}", "output", text_or_null(path));
}

hone_status hone_export(hone *h, const hone_option *options, char **json) {
    return handle_call(h, export_file, "export", options, json);
}

static json_t *import_files(hone *h, const hone_option *options, GError **error) {
    g_autofree const char **paths = option_list(options, "file");
    Ranking ranking;
    if (!option_ranking(options, &ranking, error))
        return NULL;
    for (const char **path = paths; *path; path++)
        if (g_strcmp0(*path, "-") != 0 && eaccess(*path, R_OK) != 0)
            return fail_null(error, HONE_IO, "cannot read %s: %s", *path, g_strerror(errno));
    g_autoptr(Db) db = db_open(option_db_path(options), DB_WRITE, error);
    if (!db)
        return NULL;
    db_observe(db, &h->observer);
    ImportCounts counts;
    if (!db_import(db, paths, &ranking, &counts, error))
        return fail_null_within(error, "nothing was imported: ");
    return json_pack("{sI sI sI sI sI sI}", "trials", (json_int_t)counts.trials, "bests",
                     (json_int_t)counts.bests, "plans", (json_int_t)counts.plans, "jobs",
                     (json_int_t)counts.jobs, "known", (json_int_t)counts.known, "stale",
                     (json_int_t)counts.stale);
}

hone_status hone_import(hone *h, const hone_option *options, char **json) {
    return handle_call(h, import_files, "import", options, json);
}

static json_t *prune(hone *h, const hone_option *options, GError **error) {
    g_auto(Selection) selection = {0};
    bool dry_run = option_flag(options, "dry-run");
    int64_t keep = option_integer(options, "keep", 0);
    Pruned removed;
    if (!selection_open(h, options, dry_run ? SELECT_EXISTING : SELECT_TO_CHANGE, &selection,
                        error) ||
        !db_prune(selection.db, selection.filter, keep, dry_run, &removed, error))
        return NULL;
    return json_pack("{sI sI sI sb}", "keep", (json_int_t)keep, "removed",
                     (json_int_t)removed.trials, "plans_removed", (json_int_t)removed.plans,
                     "dry_run", dry_run);
}

hone_status hone_prune(hone *h, const hone_option *options, char **json) {
    return handle_call(h, prune, "prune", options, json);
}
