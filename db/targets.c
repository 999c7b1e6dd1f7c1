/* The machines that records were measured on. */
#include "db/sql.h"
#include "db/store.h"

bool db_add_target(Db *db, const Target *target, GError **error) {
    g_autoptr(json_t) row =
        json_pack("{ss so}", "name", target->name, "description", target_to_json(target));
    return sql_run(db, "REPLACE INTO target VALUES (:name, :description)", row, error);
}

bool db_set_peaks(Db *db, const char *target, int threads, double gflops, double gbytes, bool busy,
                  GError **error) {
    g_autoptr(json_t) row =
        json_pack("{ss si so so sb}", "target", target, "threads", threads, "gflops",
                  store_number(gflops), "gbytes", store_number(gbytes), "busy", busy);
    return sql_run(
        db,
        "INSERT INTO peak VALUES (:target, :threads, :gflops, :gbytes, :busy) ON CONFLICT DO UPDATE"
        " SET gflops = max(ifnull(gflops, 0), ifnull(:gflops, 0)),"
        " gbytes = max(ifnull(gbytes, 0), ifnull(:gbytes, 0)), busy = busy AND :busy",
        row, error);
}

GArray *db_targets(Db *db, GError **error) {
    g_autoptr(json_t) rows = sql_rows(db, "SELECT * FROM target ORDER BY name", NULL, error);
    GArray *targets = rows ? g_array_new(FALSE, FALSE, sizeof(Target)) : NULL;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        Target target;
        if (target_from_json(json_object_get(json_array_get(rows, i), "description"), &target,
                             NULL))
            g_array_append_val(targets, target);
    }
    return targets;
}

bool db_find_target(Db *db, const char *name, Target *target, GError **error) {
    g_autoptr(json_t) rows = sql_rows(db, "SELECT * FROM target ORDER BY name", NULL, error);
    if (!rows)
        return false;
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (g_strcmp0(row_text(row, "name"), name) == 0)
            return target_from_json(json_object_get(row, "description"), target, error);
        g_string_append_printf(names, "%s%s", i ? ", " : "", row_text(row, "name"));
    }
    return fail(error, HONE_USAGE, "unknown target '%s'; %s records %s", name, db->path,
                names->len ? names->str : "no targets");
}
