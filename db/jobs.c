/* Jobs, and whether their processes still live. */
#include "db/query.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* What tells a process from a later one with its id: the boot, and when it started. NULL if there
 * is no such process, or it has ended and only waits to be collected. */
static char *process_identity(int64_t pid) {
    enum { STATE = 0, START_TIME = 19 }; /* among the fields after the name; see proc(5) */
    g_autofree char *path = g_strdup_printf("/proc/%" PRId64 "/stat", pid);
    g_autofree char *status = NULL;
    g_autofree char *boot = NULL;
    if (!g_file_get_contents(path, &status, NULL, NULL) || !g_strrstr(status, ") ") ||
        !g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL))
        return NULL;
    g_auto(GStrv) fields = g_strsplit(g_strrstr(status, ") ") + 2, " ", -1);
    if (g_strv_length(fields) <= START_TIME || strcmp(fields[STATE], "Z") == 0)
        return NULL;
    return g_strdup_printf("%s %s", g_strstrip(boot), fields[START_TIME]);
}

bool db_begin_job(Db *db, const json_t *command, int64_t *job, GError **error) {
    g_autofree char *uuid = g_uuid_string_random();
    g_autofree char *process = process_identity(getpid());
    g_autoptr(json_t) row =
        json_pack("{ss sO? sI si ss?}", "uuid", uuid, "command", command, "now",
                  (json_int_t)g_get_real_time(), "pid", getpid(), "process", process);
    if (!sql_run(db,
                 "INSERT INTO job (uuid, status, command, started, pid, process)"
                 " VALUES (:uuid, 'running', :command, :now, :pid, :process)",
                 row, error))
        return false;
    *job = sqlite3_last_insert_rowid(db->handle);
    return true;
}

bool db_end_job(Db *db, int64_t job, const char *status, const json_t *summary, GError **error) {
    g_autoptr(json_t) row = json_pack("{sI ss sO? sI}", "job", (json_int_t)job, "status", status,
                                      "summary", summary, "now", (json_int_t)g_get_real_time());
    return sql_run(db,
                   "UPDATE job SET status = :status, summary = :summary, ended = :now,"
                   " pid = NULL, process = NULL WHERE id = :job",
                   row, error);
}

/* A job that never said it ended is running, or was killed, or came unfinished from elsewhere. */
static void settle_status(json_t *job) {
    if (g_strcmp0(row_text(job, "status"), "running") != 0)
        return;
    g_autofree char *process = process_identity(row_integer(job, "pid"));
    if (process && g_strcmp0(process, row_text(job, "process")) == 0) {
        double seconds = (double)(g_get_real_time() - row_integer(job, "started")) / 1e6;
        json_object_set_new(job, "seconds", json_real(seconds));
        return;
    }
    json_object_set_new(job, "status",
                        json_string(row_integer(job, "pid") ? "killed" : "unfinished"));
    json_object_set_new(job, "pid", json_null());
}

json_t *db_jobs(Db *db, GError **error) {
    json_t *jobs = sql_rows(db,
                            "SELECT jobs.*, pid, process, started FROM jobs JOIN job USING (id)"
                            " ORDER BY started DESC, id DESC",
                            NULL, error);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        json_t *job = json_array_get(jobs, i);
        settle_status(job);
        json_object_del(job, "process");
        json_object_del(job, "started");
    }
    return jobs;
}

bool db_find_job(Db *db, const char *name, int64_t *job, GError **error) {
    g_autoptr(json_t) parameters = json_pack("{so}", "name", text_or_null(name));
    g_autoptr(json_t) found = sql_row(db,
                                      "SELECT id FROM job WHERE :name IN (CAST(id AS TEXT), 'last')"
                                      " ORDER BY started DESC LIMIT 1",
                                      parameters, error);
    *job = row_integer(found, "id");
    if (found && !*job)
        return fail(error, HONE_USAGE, "%s has no job '%s'; `hone jobs` lists them", db->path,
                    name);
    return found;
}
