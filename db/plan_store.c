#include "db/plan_store.h"

#include <string.h>

/* Digests are stored, so this spelling must never change. */
static char *digest(const json_t *value, size_t *length) {
    g_autofree char *text =
        json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(15));
    *length += strlen(text);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

/* Sets the row's `outline`, and its `content` if the plan has a calibration. */
static void split_plan(json_t *row) {
    json_t *outline = json_copy(json_object_get(row, "plan"));
    json_t *calibration = json_object_get(json_object_get(outline, "decisions"), "calibration");
    json_object_set_new(row, "outline", outline);
    json_object_set_new(row, "content",
                        calibration ? json_pack("{sO}", "calibration", calibration) : json_null());
    if (calibration) {
        json_t *decisions = json_copy(json_object_get(outline, "decisions"));
        json_object_del(decisions, "calibration");
        json_object_set_new(outline, "decisions", decisions);
    }
}

static json_t *rounding_of(const json_t *row) {
    if (g_strcmp0(row_text(row, "kind"), "rounded") != 0)
        return json_null();
    const json_t *decisions = json_object_get(json_object_get(row, "plan"), "decisions");
    g_autoptr(json_t) rounding =
        json_pack("[s? O?]", row_text(row, "weights"), json_object_get(decisions, "precision"));
    g_autofree char *text = digest(rounding, &(size_t){0});
    return json_string(text);
}

#define COLUMNS                                                                                    \
    "model, weights, input, target, threads, job, compiler, status, kind, seconds, speedup,"       \
    " noise, busy, error, error_bound, top1, sample_count, instant, digest, calibration, "         \
    "outline, rounding"
#define VALUES                                                                                     \
    ":model, :weights, :input, :target, :threads, :job, :compiler, :status, :kind, :seconds,"      \
    " :speedup, :noise, ifnull(:busy, 0), :error, :error_bound, :top1, :sample_count, :instant,"   \
    " :digest, :calibration, :outline, :rounding"

bool store_plan(Db *db, json_t *row, GError **error) {
    split_plan(row);
    size_t length = 0;
    const json_t *content = json_object_get(row, "content");
    g_autofree char *calibration = json_is_object(content) ? digest(content, &length) : NULL;
    g_autoptr(json_t) identity =
        json_pack("[O s? s? s?]", json_object_get(row, "outline"), calibration,
                  row_text(row, "weights"), row_text(row, "status"));
    g_autofree char *whole = digest(identity, &length);
    if (length > LONGEST_PLAN)
        return fail(error, HONE_UNSUPPORTED,
                    "the plan of %s is longer than the limit of %d MiB; tune the model in parts",
                    row_text(row, "input"), LONGEST_PLAN >> 20);
    json_object_set_new(row, "calibration", text_or_null(calibration));
    json_object_set_new(row, "digest", json_string(whole));
    json_object_set_new(row, "rounding", rounding_of(row));
    return (!calibration ||
            sql_run(db, "INSERT OR IGNORE INTO calibration VALUES (:calibration, :content)", row,
                    error)) &&
           sql_run(db, "INSERT INTO plan (" COLUMNS ") VALUES (" VALUES ") ON CONFLICT DO NOTHING",
                   row, error);
}

typedef struct {
    Db *db;
    RowVisitor *visit;
    void *context;
    json_t *last; /* the calibration that was read last, which the next plan is likely to share */
} Joining;

static bool join_calibration(void *context, json_t *row, GError **error) {
    Joining *joining = context;
    if (row_text(row, "calibration")) {
        if (!row_same(row, joining->last, "calibration")) {
            json_decref(joining->last);
            joining->last = sql_row(joining->db,
                                    "SELECT digest AS calibration, content FROM calibration"
                                    " WHERE digest = :calibration",
                                    row, error);
        }
        if (!joining->last)
            return false;
        json_object_update(json_object_get(json_object_get(row, "plan"), "decisions"),
                           json_object_get(joining->last, "content"));
    }
    json_object_del(row, "calibration");
    return joining->visit(joining->context, row, error);
}

bool sql_each_whole_plan(Db *db, const char *sql, const json_t *parameters, RowVisitor *visit,
                         void *context, GError **error) {
    Joining joining = {db, visit, context, NULL};
    bool ok = sql_each(db, sql, parameters, join_calibration, &joining, error);
    json_decref(joining.last);
    return ok;
}
