/* The pictures of the report. */
#include "report/plots.h"

#include "base/metrics.h"
#include "base/spelling.h"
#include "db/kernel_tuner.h"

enum { MOST_LAYERS = 10, MOST_CURVES = 60 };
enum { SMALL_WIDE = 300, SMALL_TALL = 180 };

char *report_machine(const json_t *task) {
    int threads = (int)row_integer(task, "threads");
    if (!threads)
        return g_strdup_printf("%s on %s",
                               kernel_tuner_is_workload(row_text(task, "workload")) ? "Kernel Tuner"
                                                                                    : "TVM",
                               row_text(task, "target"));
    return g_strdup_printf("%s, %d thread%s", row_text(task, "target"), threads,
                           threads > 1 ? "s" : "");
}

static bool same_machine(const json_t *a, const json_t *b) {
    return row_same(a, b, "target") && row_same(a, b, "threads");
}

typedef struct {
    double before, after;
} Times;

/* Of the layers from `first` up to `end` that have a winner, and whose gain is in time. */
static Times layer_times(const json_t *layers, size_t first, size_t end) {
    Times times = {0};
    for (size_t i = first; i < end; i++) {
        const json_t *layer = json_array_get(layers, i);
        double after = row_number(layer, "count") * row_number(layer, "seconds");
        if (isfinite(after * row_number(layer, "speedup")) && !row_has_metrics(layer)) {
            times.after += after;
            times.before += after * row_number(layer, "speedup");
        }
    }
    return times;
}

static void draw_layer(GString *page, const char *name, Times times, double longest) {
    html_add(page,
             "<tr><td>%s<td class=bars><svg viewBox='0 0 1000 16' preserveAspectRatio=none>"
             "<rect class=before width=%d height='7'/><rect class=after y=9 width=%d height='7'/>"
             "</svg><td class=n>%s<td class=n>%s<td class=n>%s\n",
             name, (int)fmin(1000, 1000 * times.before / longest),
             (int)fmin(1000, 1000 * times.after / longest), label_seconds(times.before).text,
             label_seconds(times.after).text,
             label_number(times.before / times.after, "\u00D7").text);
}

/* The job may have timed the whole model, which has more than its tuned layers. */
static void add_whole_time(const Report *report, const json_t *layer) {
    const json_t *inputs = NULL;
    for (size_t i = 0; i < json_array_size(report->jobs); i++) {
        const json_t *job = json_array_get(report->jobs, i);
        if (row_integer(job, "id") == row_integer(layer, "job"))
            inputs = json_object_get(json_object_get(job, "summary"), "inputs");
    }
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const json_t *input = json_array_get(inputs, i);
        if (row_same(input, layer, "input") && row_same(input, layer, "threads") &&
            g_strcmp0(row_text(input, "measured"), "end to end") == 0)
            html_add(report->page, "; end to end %s, from %s",
                     label_seconds(row_number(input, "tuned_seconds")).text,
                     label_seconds(row_number(input, "default_seconds")).text);
    }
}

static void draw_input(const Report *report, size_t first, size_t end) {
    GString *page = report->page;
    const json_t *layers = report->layers;
    size_t shown = MIN(end, first + MOST_LAYERS), untuned = 0, busy = 0;
    Times whole = layer_times(layers, first, end), rest = layer_times(layers, shown, end);
    double longest = fmax(rest.before, rest.after);
    for (size_t i = first; i < end; i++) {
        Times times = layer_times(layers, i, i + 1);
        longest = fmax(longest, fmax(times.before, times.after));
        untuned += !times.after;
        busy += row_flag(json_array_get(layers, i), "busy");
    }
    g_autofree char *machine = report_machine(json_array_get(layers, first));
    html_add(page, "<div class=card><h3>%s</h3><p>%s: its tuned layers take %s, from %s",
             row_text(json_array_get(layers, first), "input"), machine,
             label_seconds(whole.after).text, label_seconds(whole.before).text);
    add_whole_time(report, json_array_get(layers, first));
    if (untuned)
        html_add(page, "; layers with no winner yet: %zu", untuned);
    if (busy)
        html_add(page, "; layers timed on a busy machine: %zu", busy);
    html_add(page, "<table><tr><th>Layer<th><i class=before></i>default <i class=after></i>tuned"
                   "<th class=n>Before<th class=n>After<th class=n>Speed-up\n");
    for (size_t i = first; i < shown; i++) {
        const json_t *layer = json_array_get(layers, i);
        double count = row_number(layer, "count");
        g_autofree char *workload = spelling_brief(row_text(layer, "workload"));
        g_autofree char *name =
            count == 1 ? g_strdup(workload) : g_strdup_printf("%g \u00D7 %s", count, workload);
        if (layer_times(layers, i, i + 1).after)
            draw_layer(page, name, layer_times(layers, i, i + 1), longest);
    }
    g_autofree char *others = g_strdup_printf("%zu more", end - shown);
    if (rest.after)
        draw_layer(page, others, rest, longest);
    html_add(page, "</table></div>\n");
}

/* An input of one workload would only repeat its row among the winners. */
void report_layers(const Report *report) {
    const json_t *layers = report->layers;
    bool begun = false;
    for (size_t first = 0, end = 0; first < json_array_size(layers); first = end) {
        const json_t *layer = json_array_get(layers, first);
        while (row_same(layer, json_array_get(layers, end), "input") &&
               same_machine(layer, json_array_get(layers, end)))
            end++;
        if (end - first < 2 || !layer_times(layers, first, end).after)
            continue;
        if (!begun)
            html_add(report->page, "<section id=layers><h2>Time by layer</h2>\n");
        begun = true;
        draw_input(report, first, end);
    }
    if (begun)
        html_add(report->page, "</section>\n");
}

/* Kendall's count: of the pairs that differ in both, the share that the model put in order. */
static double share_in_order(const Point *points, guint count) {
    double agreeing = 0, pairs = 0;
    for (guint i = 0; i < count; i++)
        for (guint k = 0; k < i; k++) {
            double agreement = (points[i].x - points[k].x) * (points[i].y - points[k].y);
            agreeing += agreement > 0;
            pairs += agreement != 0;
        }
    return agreeing / pairs;
}

void report_forecasts(const Report *report) {
    const GArray *sample = report->survey.forecasts->sample;
    const Point *points = (const Point *)sample->data;
    html_add(report->page, "<figure class=card id=forecasts><h3>Predicted against measured</h3>");
    if (!sample->len) {
        html_add(report->page, "<p>The cost model chose none of these trials.</figure>\n");
        return;
    }
    Chart chart = {
        report->page, CHART_WIDTH, CHART_HEIGHT, axis_new("predicted speed-up", false), {0}};
    for (guint i = 0; i < sample->len; i++)
        axis_include(&chart.x, fmax(points[i].x, points[i].y));
    chart.y = chart.x;
    chart.y.title = "measured speed-up";
    html_add(report->page, "<p>Trials that the cost model chose: %lld</p>",
             (long long)report->survey.forecasts->trials);
    chart_begin(&chart, "Measured against predicted speed-up");
    for (guint i = 0; i < sample->len; i++)
        chart_dot(&chart, points[i], "trial", NULL);
    chart_line(&chart, (Point[]){{0, 0}, {chart.x.high, chart.y.high}}, 2, "guide");
    chart_end(&chart);
    html_add(report->page, "<p>Pairs of these that it put in the right order: %s.</figure>\n",
             label_number(100 * share_in_order(points, sample->len), "%").text);
}

static double raced_speedup(const json_t *bests, const json_t *task) {
    for (size_t i = 0; i < json_array_size(bests); i++) {
        const json_t *best = json_array_get(bests, i);
        if (row_same(best, task, "workload") && same_machine(best, task))
            return row_number(best, "speedup");
    }
    return NAN;
}

static void draw_curve(const Report *report, const Curve *curve) {
    const Point *records = (const Point *)curve->records->data;
    double raced = raced_speedup(report->bests, curve->task), end = (double)curve->trials;
    bool foreign = !row_integer(curve->task, "threads");
    Chart chart = {report->page, SMALL_WIDE, SMALL_TALL, axis_new("trial", false),
                   axis_new(foreign ? "over the first trial" : "speed-up", false)};
    axis_include(&chart.x, fmax(end, 4));
    axis_include(&chart.y, fmax(records[curve->records->len - 1].y, raced));
    g_autofree char *machine = report_machine(curve->task);
    g_autofree char *workload = spelling_brief(row_text(curve->task, "workload"));
    html_add(report->page, "<figure class=card><h3>%s</h3><p>%s", workload, machine);
    if (curve->busy)
        html_add(report->page, "; timed on a busy machine: %lld", (long long)curve->busy);
    html_add(report->page, "</p>");
    chart_begin(&chart, "Speed-up by trial");
    for (guint i = 0; i < curve->sample->len; i++)
        chart_dot(&chart, g_array_index(curve->sample, Point, i), "trial", NULL);
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(Point));
    for (guint i = 0; i < curve->records->len; i++) {
        Point tread[] = {records[i],
                         {i + 1 < curve->records->len ? records[i + 1].x : end, records[i].y}};
        g_array_append_vals(steps, tread, 2);
    }
    chart_line(&chart, (const Point *)steps->data, steps->len, "record");
    if (isfinite(raced))
        chart_line(&chart, (Point[]){{0, raced}, {chart.x.high, raced}}, 2, "guide");
    chart_end(&chart);
    html_add(report->page, "</figure>\n");
}

static int by_trials(const void *a, const void *b) {
    int64_t first = (*(Curve *const *)a)->trials, second = (*(Curve *const *)b)->trials;
    return (first < second) - (first > second);
}

void report_curves(const Report *report) {
    g_autoptr(GPtrArray) curves = g_ptr_array_new();
    for (guint i = 0; i < report->survey.curves->len; i++) {
        Curve *curve = report->survey.curves->pdata[i];
        if (curve->records->len && curve->trials > 1)
            g_ptr_array_add(curves, curve);
    }
    if (!curves->len)
        return;
    g_ptr_array_sort(curves, by_trials);
    html_add(report->page,
             "<section id=convergence><h2>Convergence</h2><p>Dots are trials, the line "
             "is the best so far, and the dashes are the winner in its race.");
    if (curves->len > MOST_CURVES)
        html_add(report->page,
                 " These are the %d longest of %u searches; name an input for others.", MOST_CURVES,
                 curves->len);
    html_add(report->page, "<div class=small>\n");
    for (guint i = 0; i < MIN(curves->len, MOST_CURVES); i++)
        draw_curve(report, curves->pdata[i]);
    html_add(report->page, "</div></section>\n");
}
