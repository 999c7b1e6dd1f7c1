/* Tables have singular names and may change; the views are what users rely on. Instants are
 * microseconds since 1970. sql.c reads the declared types JSON TEXT and BOOLEAN. */
#include "db/schema.h"

#include "db/sql.h"

enum { APPLICATION_ID = 0x686F6E65 }; /* "hone" */

#define MEASUREMENT_COLUMNS                                                                        \
    "  template TEXT NOT NULL, knobs JSON TEXT NOT NULL,\n"                                        \
    "  build INTEGER NOT NULL REFERENCES build, job INTEGER REFERENCES job,\n"                     \
    "  cold BOOLEAN NOT NULL, seconds REAL, speedup REAL, samples JSON TEXT,\n"                    \
    "  instant INTEGER NOT NULL"

#define ADD_EVIDENCE(table)                                                                        \
    "ALTER TABLE " table " ADD metrics JSON TEXT;\n"                                               \
    "ALTER TABLE " table " ADD busy BOOLEAN NOT NULL DEFAULT 0;\n"                                 \
    "ALTER TABLE " table " ADD noise REAL;\n"

/* A plan's `outline` is all of it but its calibration, which is large, and which the rounded plans
 * of a job share. Its `rounding` is a digest of its weights and their precisions, if it rounds. */
#define PLAN_TABLES                                                                                \
    "CREATE TABLE calibration (digest TEXT PRIMARY KEY, content JSON TEXT NOT NULL);\n"            \
    "CREATE TABLE plan (id INTEGER PRIMARY KEY AUTOINCREMENT, model TEXT NOT NULL, weights "       \
    "TEXT,\n"                                                                                      \
    "  input TEXT NOT NULL, target TEXT NOT NULL, threads INTEGER NOT NULL,\n"                     \
    "  job INTEGER REFERENCES job, compiler TEXT, status TEXT NOT NULL, kind TEXT NOT NULL,\n"     \
    "  seconds REAL, speedup REAL, noise REAL, busy BOOLEAN NOT NULL,\n"                           \
    "  error REAL, error_bound REAL, top1 REAL, sample_count INTEGER,\n"                           \
    "  instant INTEGER NOT NULL, digest TEXT NOT NULL, rounding TEXT,\n"                           \
    "  calibration TEXT REFERENCES calibration, outline JSON TEXT NOT NULL,\n"                     \
    "  UNIQUE (model, target, threads, instant, digest));\n"

/* Entry N takes a file from version N to N + 1. Released entries never change. */
static const char *const MIGRATIONS[SCHEMA_VERSION] = {
    "CREATE TABLE target (name TEXT PRIMARY KEY, description JSON TEXT NOT NULL);\n"
    "CREATE TABLE peak (target TEXT NOT NULL, threads INTEGER NOT NULL, gflops REAL, gbytes REAL,\n"
    "  PRIMARY KEY (target, threads));\n"
    "CREATE TABLE task (id INTEGER PRIMARY KEY,\n"
    "  workload TEXT NOT NULL, target TEXT NOT NULL, threads INTEGER NOT NULL,\n"
    "  flops REAL, bytes REAL, trials INTEGER NOT NULL DEFAULT 0,\n"
    "  UNIQUE (workload, target, threads));\n"
    "CREATE TABLE build (id INTEGER PRIMARY KEY,\n"
    "  template_version TEXT NOT NULL, compiler TEXT NOT NULL, flags TEXT NOT NULL,\n"
    "  UNIQUE (template_version, compiler, flags));\n"
    "CREATE TABLE job (id INTEGER PRIMARY KEY, uuid TEXT NOT NULL UNIQUE, status TEXT NOT NULL,\n"
    "  command JSON TEXT, summary JSON TEXT, started INTEGER NOT NULL, ended INTEGER,\n"
    "  pid INTEGER, process TEXT, trials INTEGER NOT NULL DEFAULT 0);\n"
    "CREATE TABLE job_task (job INTEGER NOT NULL REFERENCES job, input TEXT NOT NULL,\n"
    "  task INTEGER NOT NULL REFERENCES task, count REAL NOT NULL,\n"
    "  PRIMARY KEY (job, input, task));\n"
    "CREATE TABLE trial (id INTEGER PRIMARY KEY AUTOINCREMENT,\n"
    "  task INTEGER NOT NULL REFERENCES task, status TEXT NOT NULL,\n" MEASUREMENT_COLUMNS
    ", predicted REAL, message TEXT, digest INTEGER NOT NULL,\n"
    "  UNIQUE (task, template, instant, digest));\n"
    "CREATE INDEX failed_trial ON trial (status, task) WHERE status <> 'ok';\n"
    /* Every job's winners are kept, so that jobs can be compared; one of them reigns. */
    "CREATE TABLE winner (id INTEGER PRIMARY KEY,\n"
    "  task INTEGER NOT NULL REFERENCES task, reigning BOOLEAN NOT NULL,\n" MEASUREMENT_COLUMNS
    ", digest INTEGER NOT NULL,\n"
    "  UNIQUE (task, instant, digest));\n"
    "CREATE UNIQUE INDEX reigning_winner ON winner (task) WHERE reigning;\n"
    "CREATE TRIGGER count_trial AFTER INSERT ON trial BEGIN\n"
    "  UPDATE task SET trials = trials + 1 WHERE id = new.task;\n"
    "  UPDATE job SET trials = trials + 1 WHERE id = new.job; END;\n"
    "CREATE TRIGGER uncount_trial AFTER DELETE ON trial BEGIN\n"
    "  UPDATE task SET trials = trials - 1 WHERE id = old.task;\n"
    "  UPDATE job SET trials = trials - 1 WHERE id = old.job; END;\n",
    ADD_EVIDENCE("trial") ADD_EVIDENCE(
        "winner") "ALTER TABLE trial ADD chosen_by TEXT;\n"
                  "ALTER TABLE peak ADD busy BOOLEAN NOT NULL DEFAULT 0;\n" PLAN_TABLES,
};

#define TIME(instant)                                                                              \
    "strftime('%Y-%m-%dT%H:%M:%S', " instant " / 1000000, 'unixepoch')"                            \
    " || '.' || substr(1000000 + " instant " % 1000000, 2) || 'Z'"

#define KEY_COLUMNS "t.workload, t.target, nullif(t.threads, 0) AS threads, m.template, m.knobs"
#define SPEED_COLUMNS "m.seconds, t.flops / m.seconds / 1e9 AS gflops, m.speedup"

/* clang-format off */
#define DETAIL_COLUMNS                                                                             \
    TIME("m.instant") " AS measured_at, m.job,\n"                                                  \
    "  substr(t.workload, 1, instr(t.workload || ' ', ' ') - 1) AS operator,\n"                    \
    "  " SOURCE " AS source, t.flops, t.bytes, m.cold,\n"    \
    "  m.samples, nullif(b.template_version, '') AS template_version,\n"                           \
    "  nullif(b.compiler, '') AS compiler, nullif(b.flags, '') AS flags,\n"                     \
    "  m.metrics, m.busy, m.noise"

#define JOINS " m JOIN task t ON t.id = m.task LEFT JOIN build b ON b.id = m.build"

/* Whether `hone compile` may take the plan `m`. An exact plan reigns until another wins, and a rounded
 * one until the same precisions are raced again. */
#define PLAN_REIGNS \
    "status <> 'lost' AND id IS (SELECT id FROM plan\n" \
    "    WHERE (model, target, threads) = (m.model, m.target, m.threads)\n" \
    "    AND rounding IS m.rounding AND (rounding IS NOT NULL OR status = 'won')\n" \
    "    ORDER BY instant DESC, digest DESC LIMIT 1)"

/* Made afresh after every migration. They may gain columns, and never lose one. */
static const char *const VIEWS[][2] = {
    {"trials", "m.id, " KEY_COLUMNS ", m.status,\n  " SPEED_COLUMNS ", m.predicted, m.message,\n"
     "  " DETAIL_COLUMNS ", m.chosen_by\nFROM trial" JOINS},
    {"best", KEY_COLUMNS ",\n  " SPEED_COLUMNS ", t.trials,\n"
     "  " DETAIL_COLUMNS "\nFROM winner" JOINS " WHERE m.reigning"},
    {"winners", KEY_COLUMNS ",\n  " SPEED_COLUMNS ", t.trials, m.reigning,\n"
     "  " DETAIL_COLUMNS "\nFROM winner" JOINS},
    {"jobs", "id, status, " TIME("started") " AS started_at,\n"
     "  " TIME("ended") " AS ended_at,\n"
     "  (ended - started) / 1e6 AS seconds, trials, command, summary, uuid FROM job"},
    {"layers", "l.job, l.input, t.workload, t.target, t.threads, l.count\n"
     "FROM job_task l JOIN task t ON t.id = l.task"},
    {"plans", "id, input, model, weights, target, threads, kind, status, seconds, speedup, noise,\n"
     "  busy, error, error_bound, top1, sample_count,\n"
     "  " TIME("instant") " AS measured_at, job, compiler,\n"
     "  " PLAN_REIGNS " AS reigning,\n  outline AS plan FROM plan m"},
};
/* clang-format on */

#define NO_EVIDENCE "NULL AS metrics, 0 AS busy, NULL AS noise"
#define NO_PLANS                                                                                   \
    "NULL AS id, NULL AS model, NULL AS weights, NULL AS input, NULL AS target, NULL AS threads,"  \
    " NULL AS job, NULL AS compiler, NULL AS status, NULL AS kind, NULL AS seconds,"               \
    " NULL AS speedup, NULL AS noise, NULL AS busy, NULL AS error, NULL AS error_bound,"           \
    " NULL AS top1, NULL AS sample_count, NULL AS instant, NULL AS digest, NULL AS calibration,"   \
    " NULL AS rounding, NULL AS outline WHERE 0"

/* For each older version, the tables that have changed since, as migrating would leave them. */
static const char *const OLDER_TABLES[SCHEMA_VERSION][4][2] = {
    [1] = {{"trial", "*, " NO_EVIDENCE ", NULL AS chosen_by FROM main.trial"},
           {"winner", "*, " NO_EVIDENCE " FROM main.winner"},
           {"peak", "*, 0 AS busy FROM main.peak"},
           {"plan", NO_PLANS}},
};

static void add_stand_in(GString *tables, const char *const *definition) {
    g_string_append_printf(tables, "%s%s AS NOT MATERIALIZED (SELECT %s)", tables->len ? ", " : "",
                           definition[0], definition[1]);
}

void schema_disguise(Db *db, int version) {
    GString *tables = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(OLDER_TABLES[version]); i++)
        add_stand_in(tables, OLDER_TABLES[version][i]);
    for (size_t i = 0; i < G_N_ELEMENTS(VIEWS); i++)
        add_stand_in(tables, VIEWS[i]);
    db->stand_ins = g_string_free(tables, FALSE);
}

bool schema_version(Db *db, int *version, GError **error) {
    g_autoptr(json_t) file = sql_row(db,
                                     "SELECT *, (SELECT count(*) FROM sqlite_master) AS objects"
                                     " FROM pragma_application_id, pragma_user_version",
                                     NULL, error);
    if (!file)
        return false;
    int64_t application = row_integer(file, "application_id");
    *version = (int)row_integer(file, "user_version");
    if (!application && !*version && !row_integer(file, "objects"))
        return true;
    if (application != APPLICATION_ID || *version < 1)
        return fail(error, HONE_DATABASE,
                    "%s is not a hone database, but another program's; name another file with --db",
                    db->path);
    if (*version > SCHEMA_VERSION)
        return fail(error, HONE_DATABASE,
                    "%s was written by a newer hone (format %d; this one reads up to %d); upgrade "
                    "hone, or name another file with --db",
                    db->path, *version, SCHEMA_VERSION);
    return true;
}

/* Reads the version again, since another process may have got the lock first. */
static bool migrate_locked(Db *db, GError **error) {
    int version;
    if (!schema_version(db, &version, error))
        return false;
    if (version == SCHEMA_VERSION)
        return true;
    for (; version < SCHEMA_VERSION; version++)
        if (!sql_script(db, MIGRATIONS[version], error))
            return false;
    g_autoptr(GString) script = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(VIEWS); i++)
        g_string_append_printf(script, "DROP VIEW IF EXISTS %s;\nCREATE VIEW %s AS SELECT %s;\n",
                               VIEWS[i][0], VIEWS[i][0], VIEWS[i][1]);
    g_string_append_printf(script, "PRAGMA application_id = %d; PRAGMA user_version = %d",
                           APPLICATION_ID, SCHEMA_VERSION);
    return sql_script(db, script->str, error);
}

bool schema_migrate(Db *db, GError **error) {
    return sql_begin(db, error) && sql_end(db, migrate_locked(db, error), error);
}
