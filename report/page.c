/* The report: one page with no scripts, that loads nothing. */
#include "base/embedded.h"
#include "base/metrics.h"
#include "base/spelling.h"
#include "report/marks.h"
#include "report/plots.h"
#include "report/report.h"

enum { MOST_WINNERS = 2000, MOST_CAUSES = 40, MOST_JOBS = 20 };

static const char HEAD[] =
    "<!doctype html>\n<html lang=en><meta charset=utf-8><title>hone report</title>\n"
    "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
    "<meta http-equiv=Content-Security-Policy"
    " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n";

static const char *text_of(const json_t *row, const char *name) {
    return row_text(row, name) ? row_text(row, name) : "";
}

/* An object as name=value pairs. */
static char *spell_pairs(const json_t *object) {
    GString *text = g_string_new(NULL);
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)object, name, value) {
        g_autofree char *dumped = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
        g_string_append_printf(text, "%s=%s ", name,
                               json_is_string(value) ? json_string_value(value) : dumped);
    }
    return g_strchomp(g_string_free(text, FALSE));
}

static void add_tiles(const Report *report) {
    double log_sum = 0, raced = 0, greatest = NAN;
    for (size_t i = 0; i < json_array_size(report->bests); i++) {
        double speedup = row_number(json_array_get(report->bests, i), "speedup");
        if (speedup > 0) {
            log_sum += log(speedup);
            greatest = fmax(greatest, speedup);
            raced++;
        }
    }
    html_add(report->page,
             "<div class=tiles><div class=card><b>%zu</b>winners</div>"
             "<div class=card><b>%s</b>speed-up, geometric mean</div>"
             "<div class=card><b>%s</b>greatest speed-up</div>"
             "<div class=card><b id=trials>%lld</b>trials</div>"
             "<div class=card><b>%lld</b>failed</div></div>\n",
             json_array_size(report->bests), label_number(exp(log_sum / raced), "\u00D7").text,
             label_number(greatest, "\u00D7").text, (long long)report->survey.trials,
             (long long)report->survey.failures);
}

static void add_warnings(const Report *report) {
    for (const Mark *mark = MARKS; mark->name; mark++) {
        g_autofree char *warning = mark_warning(mark, report->bests);
        if (warning)
            html_add(report->page, "<p><mark>%s</mark>: %s.</p>\n", mark->name, warning);
    }
}

static void add_winner(GString *page, const json_t *best) {
    const json_t *peak = json_object_get(best, "peak");
    g_autofree char *machine = report_machine(best);
    g_autofree char *knobs = spell_pairs(json_object_get(best, "knobs"));
    g_autofree char *workload = spelling_brief(text_of(best, "workload"));
    double gflops = row_number(best, "gflops");
    g_autofree char *metrics = row_spell_metrics(best);
    html_add(page, "<tr><td>%s", workload);
    for (const Mark *mark = MARKS; mark->name; mark++)
        if (row_flag(best, mark->name))
            html_add(page, " <mark>%s</mark>", mark->name);
    html_add(page,
             "<td>%s<td class=n>%s<td class=n>%s<td class=n>%s<td class=n>%s"
             "<td class=n>%lld<td>%s: %s\n",
             machine, label_seconds(row_number(best, "seconds")).text,
             label_number(gflops, "").text,
             label_number(100 * gflops / row_number(peak, "gflops"), "%").text,
             label_number(row_number(best, "speedup"), "\u00D7").text, row_integer(best, "trials"),
             text_of(best, "template"), knobs);
    if (metrics)
        html_add(page, "<br>Metrics: %s\n", metrics);
}

static void add_failure(GString *page, const json_t *failure) {
    long long others = row_integer(failure, "workloads") - 1;
    g_autofree char *example = spelling_brief(text_of(failure, "example"));
    html_add(page, "<tr><td class=n>%lld<td>%s<td>%s<td>%s", row_integer(failure, "trials"),
             text_of(failure, "status"), text_of(failure, "cause"), example);
    if (others)
        html_add(page, " and %lld more", others);
}

static void add_job(GString *page, const json_t *job) {
    g_autofree char *command = spell_pairs(json_object_get(job, "command"));
    html_add(page, "<tr><td class=n>%lld<td>%s<td>%.10s %.5s<td class=n>%s<td class=n>%lld<td>%s\n",
             row_integer(job, "id"), text_of(job, "status"), text_of(job, "started_at"),
             row_text(job, "started_at") ? row_text(job, "started_at") + 11 : "",
             label_seconds(row_number(job, "seconds")).text, row_integer(job, "trials"), command);
}

/* With no rows, the section says so. `headings` is markup. */
static void add_table(GString *page, const char *id, const char *title, const json_t *rows,
                      size_t most, void (*add_row)(GString *page, const json_t *row),
                      const char *headings) {
    size_t count = json_array_size(rows);
    html_add(page, "<section id=%s><h2>%s</h2>", id, title);
    if (count > most)
        html_add(page, "<p>Only %zu are shown.", most);
    g_string_append_printf(page, "<div class=card><table><tr>%s\n", count ? headings : "<td>None.");
    for (size_t i = 0; i < MIN(count, most); i++)
        add_row(page, json_array_get(rows, i));
    html_add(page, "</table></div></section>\n");
}

static void add_tables(const Report *report) {
    add_table(report->page, "winners", "Winners", report->bests, MOST_WINNERS, add_winner,
              "<th>Workload<th>Target<th class=n>Time<th class=n>GFLOP/s<th class=n>Of peak"
              "<th class=n>Speed-up<th class=n>Trials<th>Schedule");
    add_table(report->page, "failures", "Failures", report->failures, MOST_CAUSES, add_failure,
              "<th class=n>Trials<th>Status<th>Cause<th>Workloads");
    add_table(report->page, "jobs", "Jobs", report->jobs, MOST_JOBS, add_job,
              "<th class=n>Job<th>Status<th>Started (UTC)<th class=n>Time<th class=n>Trials"
              "<th>Command");
}

static void write_page(const Report *report, const char *records, int64_t job) {
    g_autofree char *name = g_filename_display_basename(records);
    g_string_append_printf(report->page, "%s<style>\n%s</style>\n", HEAD,
                           embedded_text("report/page.css"));
    html_add(report->page, "<h1>hone report</h1><p>%s", name);
    if (job)
        html_add(report->page, ", job %lld", (long long)job);
    html_add(report->page,
             ". Speed-ups are over the default schedule, timed in turn with it; for a "
             "command they are gains in its objective.</p>\n");
    add_warnings(report);
    add_tiles(report);
    report_plans(report);
    report_layers(report);
    html_add(report->page, "<section id=limits><h2>The machine and the cost model</h2>"
                           "<div class=large>\n");
    report_rooflines(report);
    report_forecasts(report);
    html_add(report->page, "</div></section>\n");
    report_curves(report);
    add_tables(report);
    g_string_append(report->page, "</html>\n");
}

static void report_clear(Report *report) {
    json_decref(report->bests);
    json_decref(report->models);
    json_decref(report->layers);
    json_decref(report->failures);
    json_decref(report->jobs);
    survey_clear(&report->survey);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Report, report_clear)

static bool gather(const Selection *selection, Report *report, GError **error) {
    Db *db = selection->db;
    report->bests = selection_bests(selection, error);
    report->layers = report->bests ? db_layers(db, selection->filter, error) : NULL;
    report->failures =
        report->layers ? db_failures(db, selection->filter, MOST_CAUSES + 1, error) : NULL;
    report->jobs = report->failures ? db_jobs(db, error) : NULL;
    report->models = report->jobs ? report_gather_plans(selection, error) : NULL;
    if (!report->models)
        return false;
    mark_stale(selection, report->bests);
    g_autoptr(json_t) peaks = json_object(); /* by machine */
    for (size_t i = 0; i < json_array_size(report->bests); i++) {
        json_t *best = json_array_get(report->bests, i);
        g_autofree char *machine = report_machine(best);
        if (!json_object_get(peaks, machine) &&
            json_object_set_new(peaks, machine, db_peak(db, best, error)) != 0)
            return false;
        json_object_set(best, "peak", json_object_get(peaks, machine));
    }
    return db_survey(db, selection->filter, &report->survey, error);
}

json_t *page_write(const Selection *selection, const char *path, GString *html, GError **error) {
    g_auto(Report) report = {.page = html};
    if (!gather(selection, &report, error))
        return NULL;
    write_page(&report, path, row_integer(selection->filter, "job"));
    return json_pack("{sI sI}", "winners", (json_int_t)json_array_size(report.bests), "trials",
                     (json_int_t)report.survey.trials);
}
