/* The winners of two jobs, targets or files, side by side. */
#include "report/report.h"

#include "db/exchange.h"
#include "report/contrast.h"

#include <string.h>

/* A difference is believed from this many standard errors on. */
static const double SURE = 2;

/* The least relative standard error of a machine's speed between two moments. */
static const double USUAL_DRIFT = 0.05;

static json_t *bests_where(const Selection *selection, const char *member, json_t *value,
                           GError **error) {
    g_autoptr(json_t) filter = json_copy(selection->filter);
    json_object_set_new(filter, member, value);
    return selection_bests(&(Selection){.db = selection->db, .filter = filter}, error);
}

static json_t *job_side(const Selection *selection, const char *name, GError **error) {
    int64_t job;
    return db_find_job(selection->db, name, &job, error)
               ? bests_where(selection, "job", json_integer(job), error)
               : NULL;
}

static json_t *target_side(const Selection *selection, const char *name, GError **error) {
    g_autoptr(json_t) rows = bests_where(selection, "target", text_or_null(name), error);
    if (rows && !json_array_size(rows))
        return fail_null(error, HONE_USAGE,
                         "'%s' is not a job, a file, or a target with winners to compare; `hone "
                         "jobs` and `hone best` list them",
                         name);
    return g_steal_pointer(&rows);
}

static json_t *file_side(const Selection *selection, const char *path, GError **error) {
    g_autoptr(Db) db = db_open_exports((const char *[]){path, NULL}, error);
    return db ? selection_bests(&(Selection){.db = db, .filter = selection->filter}, error) : NULL;
}

static bool names_job(const char *side) {
    return strcmp(side, "last") == 0 || (*side && !side[strspn(side, G_CSET_DIGITS)]);
}

bool diff_side_is_file(const char *side) {
    return !names_job(side) && g_file_test(side, G_FILE_TEST_EXISTS);
}

static json_t *read_side(const Selection *selection, const char *side, GError **error) {
    return (names_job(side)           ? job_side
            : diff_side_is_file(side) ? file_side
                                      : target_side)(selection, side, error);
}

static bool is_uniform(const json_t *rows, const char *member) {
    for (size_t i = 1; i < json_array_size(rows); i++)
        if (!row_same(json_array_get(rows, 0), json_array_get(rows, i), member))
            return false;
    return true;
}

typedef struct {
    const json_t *a, *b; /* bests, in order of workload */
    bool any_target, any_threads;
    bool *paired; /* for each of b */
    json_t *rows;
    GArray *contrasts; /* one for each row */
} Comparison;

/* Other tuners' records have no thread count, and so meet any. */
static bool corresponds(const Comparison *comparison, const json_t *a, const json_t *b) {
    return (comparison->any_target || row_same(a, b, "target")) &&
           (comparison->any_threads || row_same(a, b, "threads") || !row_integer(a, "threads") ||
            !row_integer(b, "threads"));
}

static json_t *describe_side(const json_t *best) {
    return best ? row_pick(best,
                           (const char *[]){"target", "threads", "template", "knobs", "seconds",
                                            "gflops", "speedup", "noise", "busy", "metrics", NULL})
                : json_null();
}

/* Either side may be NULL. */
static void add_row(Comparison *comparison, const json_t *a, const json_t *b) {
    static const char *const BASES[] = {
        [BASIS_SAME] = "same schedule", [BASIS_SPEEDUPS] = "speed-ups", [BASIS_TIMES] = "times"};
    Contrast contrast = contrast_of(a, b);
    g_array_append_val(comparison->contrasts, contrast);
    json_array_append_new(comparison->rows,
                          json_pack("{ss so so so ss?}", "workload",
                                    row_text(a ? a : b, "workload"), "a", describe_side(a), "b",
                                    describe_side(b), "ratio", number_or_null(contrast.ratio),
                                    "basis", BASES[contrast.basis]));
}

static int workload_order(const json_t *a, const json_t *b) {
    return g_strcmp0(row_text(a, "workload"), row_text(b, "workload"));
}

static void pair_rows(Comparison *comparison) {
    size_t first = 0, count = json_array_size(comparison->b);
    for (size_t i = 0; i < json_array_size(comparison->a); i++) {
        const json_t *a = json_array_get(comparison->a, i);
        while (first < count && workload_order(json_array_get(comparison->b, first), a) < 0)
            first++;
        bool paired = false;
        for (size_t k = first; workload_order(json_array_get(comparison->b, k), a) == 0; k++)
            if (corresponds(comparison, a, json_array_get(comparison->b, k))) {
                add_row(comparison, a, json_array_get(comparison->b, k));
                paired = comparison->paired[k] = true;
            }
        if (!paired)
            add_row(comparison, a, NULL);
    }
    for (size_t k = 0; k < count; k++)
        if (!comparison->paired[k])
            add_row(comparison, NULL, json_array_get(comparison->b, k));
}

/* Rows that share a default show how far the machine drifted between the sides, which is how far it
 * may have for the other rows. Returns that standard error, and sets the answer's `drift`. */
static double weigh_drift(const GArray *contrasts, json_t *answer) {
    double count = 0, sum = 0, squares = 0;
    for (guint i = 0; i < contrasts->len; i++) {
        double drift = log(g_array_index(contrasts, Contrast, i).drift);
        if (isfinite(drift)) {
            count++;
            sum += drift;
            squares += drift * drift;
        }
    }
    json_object_set_new(answer, "drift", number_or_null(exp(sum / count)));
    return fmax(USUAL_DRIFT, sqrt(squares / count));
}

static const char *give_verdict(json_t *row, double ratio, double noise) {
    const char *verdict = isnan(ratio)                       ? NULL
                          : noise == 0                       ? "no change"
                          : fabs(log(ratio)) <= SURE * noise ? "within noise"
                          : ratio > 1                        ? "faster"
                                                             : "slower";
    json_object_set_new(row, "noise", number_or_null(noise));
    json_object_set_new(row, "verdict", text_or_null(verdict));
    return verdict;
}

/* The rows' own errors partly cancel in their mean. The machine's drift is common to them all. */
static void judge(const Comparison *comparison, json_t *answer) {
    double drift = weigh_drift(comparison->contrasts, answer), log_sum = 0, variance = 0;
    int compared = 0, unpaired = 0, faster = 0, slower = 0;
    for (guint i = 0; i < comparison->contrasts->len; i++) {
        Contrast contrast = g_array_index(comparison->contrasts, Contrast, i);
        const char *verdict =
            give_verdict(json_array_get(comparison->rows, i), contrast.ratio,
                         hypot(contrast.noise, contrast.basis == BASIS_TIMES ? drift : 0));
        if (!verdict)
            continue;
        compared++;
        unpaired += contrast.basis == BASIS_TIMES;
        faster += strcmp(verdict, "faster") == 0;
        slower += strcmp(verdict, "slower") == 0;
        log_sum += log(contrast.ratio);
        variance += contrast.noise * contrast.noise;
    }
    double ratio = exp(log_sum / compared);
    json_object_update_new(answer, json_pack("{si si si si so}", "compared", compared, "unpaired",
                                             unpaired, "faster", faster, "slower", slower, "ratio",
                                             number_or_null(ratio)));
    give_verdict(answer, ratio, hypot(sqrt(variance), unpaired * drift) / compared);
}

/* Where each side has just one target, or one thread count, that is what is being compared. */
static json_t *compare(const char *const *names, const json_t *a, const json_t *b) {
    g_autofree bool *paired = g_new0(bool, json_array_size(b) + 1);
    g_autoptr(GArray) contrasts = g_array_new(FALSE, FALSE, sizeof(Contrast));
    Comparison comparison = {.a = a,
                             .b = b,
                             .any_target = is_uniform(a, "target") && is_uniform(b, "target"),
                             .any_threads = is_uniform(a, "threads") && is_uniform(b, "threads"),
                             .paired = paired,
                             .rows = json_array(),
                             .contrasts = contrasts};
    pair_rows(&comparison);
    json_t *answer = json_pack("{so so}", "a", text_or_null(names[0]), "b", text_or_null(names[1]));
    judge(&comparison, answer);
    json_object_set_new(answer, "rows", comparison.rows);
    return answer;
}

json_t *diff_sides(const Selection *selection, const char *const sides[2], GError **error) {
    g_autoptr(json_t) a = read_side(selection, sides[0], error);
    g_autoptr(json_t) b = a ? read_side(selection, sides[1], error) : NULL;
    return b ? compare(sides, a, b) : NULL;
}
