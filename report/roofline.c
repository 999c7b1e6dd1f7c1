/* Each winner's speed against the limits of its machine. */
#include "base/spelling.h"
#include "report/plots.h"

enum { MOST_ROOFLINES = 12 };

/* The first cache hands over about a vector for each multiply-add: 4 bytes for 2 operations. */
static const double CACHE_BYTES_A_FLOP = 2;

static Point roofline_point(const json_t *best) {
    return (Point){row_number(best, "flops") / row_number(best, "bytes"),
                   row_number(best, "gflops")};
}

/* Kernels are timed over and over on the same operands, which stay in whatever cache holds them. So
 * memory's speed is no limit to most, and the cache's is. */
static double cache_gbytes(const json_t *bests, double gflops) {
    double gbytes = CACHE_BYTES_A_FLOP * gflops;
    for (size_t i = 0; i < json_array_size(bests); i++) {
        Point point = roofline_point(json_array_get(bests, i));
        gbytes = fmax(gbytes, fmin(point.y, gflops) / point.x);
    }
    return gbytes;
}

/* The slope, as far as the chart shows it, and then the flat part. */
static void draw_limit(const Chart *chart, double gflops, double gbytes, double end,
                       const char *style) {
    double ridge = fmax(gflops / gbytes, chart->x.low);
    Point line[] = {
        {chart->x.low, gflops * chart->x.low / ridge}, {ridge, gflops}, {fmax(end, ridge), gflops}};
    chart_line(chart, line, G_N_ELEMENTS(line), style);
}

static const char *style_of(const json_t *best, double roof) {
    return row_flag(best, "busy") ? "busy" : roofline_point(best).y > roof ? "saving" : "after";
}

static void draw_winner(const Chart *chart, const json_t *best, const char *style) {
    Point tuned = roofline_point(best), untuned = {tuned.x, tuned.y / row_number(best, "speedup")};
    g_autofree char *workload = spelling_brief(row_text(best, "workload"));
    g_autofree char *tip =
        g_strdup_printf("%s: %s", workload, label_number(tuned.y, " GFLOP/s").text);
    if (isfinite(untuned.y)) {
        chart_line(chart, (Point[]){untuned, tuned}, 2, "gain");
        chart_dot(chart, untuned, "before", NULL);
    }
    chart_dot(chart, tuned, style, tip);
}

static void add_caption(GString *page, const json_t *best) {
    const json_t *peak = json_object_get(best, "peak");
    g_autofree char *machine = report_machine(best);
    html_add(page, "<figure class='card roofline'><h3>Roofline</h3><p>%s", machine);
    if (row_number(peak, "gflops") > 0)
        html_add(page, ": %s, %s from memory",
                 label_number(row_number(peak, "gflops"), " GFLOP/s").text,
                 label_number(row_number(peak, "gbytes"), " GB/s").text);
    if (row_flag(peak, "busy"))
        html_add(page, ". These were timed on a busy machine, so may be too low");
    if (row_number(peak, "gflops") > row_number(peak, "probe_gflops"))
        html_add(page, ". The roof is the fastest winner's speed, which passed the probe's %s",
                 label_number(row_number(peak, "probe_gflops"), " GFLOP/s").text);
    html_add(page, "</p>");
}

static void add_legend(GString *page, const json_t *styles, bool has_roof) {
    static const char *const MEANINGS[][2] = {
        {"after", "tuned"},
        {"busy", "timed on a busy machine"},
        {"saving", "less or narrower arithmetic than counted"}};
    html_add(page, "<p><i class=before></i>default");
    for (size_t i = 0; i < G_N_ELEMENTS(MEANINGS); i++)
        if (json_object_get(styles, MEANINGS[i][0]))
            html_add(page, " <i class=%s></i>%s", MEANINGS[i][0], MEANINGS[i][1]);
    if (has_roof)
        html_add(page, ". The solid slope is an estimate for the nearest cache. The dashes bound "
                       "only operands too large for any cache.");
    html_add(page, "</figure>\n");
}

static void draw_roofline(GString *page, const json_t *bests) {
    const json_t *peak = json_object_get(json_array_get(bests, 0), "peak");
    double gflops = row_number(peak, "gflops"), gbytes = row_number(peak, "gbytes");
    Chart chart = {page, CHART_WIDTH, CHART_HEIGHT, axis_new("FLOP per byte", true),
                   axis_new("GFLOP/s", true)};
    for (size_t i = 0; i < json_array_size(bests); i++) {
        const json_t *best = json_array_get(bests, i);
        axis_include(&chart.x, roofline_point(best).x);
        axis_include(&chart.y, roofline_point(best).y);
        axis_include(&chart.y, roofline_point(best).y / row_number(best, "speedup"));
    }
    axis_include(&chart.x, gflops / cache_gbytes(bests, gflops) / 2);
    axis_include(&chart.x, gflops / gbytes * 2);
    axis_include(&chart.y, gflops * 1.05);
    axis_include(&chart.y, gbytes * exp2(floor(log2(chart.x.low))));
    add_caption(page, json_array_get(bests, 0));
    chart_begin(&chart, "Speed against arithmetic intensity");
    if (gflops > 0 && gbytes > 0)
        draw_limit(&chart, gflops, gbytes, 0, "guide");
    if (gflops > 0)
        draw_limit(&chart, gflops, cache_gbytes(bests, gflops), chart.x.high, "roof");
    g_autoptr(json_t) styles = json_object();
    for (size_t i = 0; i < json_array_size(bests); i++) {
        const char *style = style_of(json_array_get(bests, i), gflops);
        draw_winner(&chart, json_array_get(bests, i), style);
        json_object_set_new(styles, style, json_true());
    }
    chart_end(&chart);
    add_legend(page, styles, gflops > 0);
}

void report_rooflines(const Report *report) {
    g_autoptr(json_t) machines = json_object(); /* each has its bests */
    for (size_t i = 0; i < json_array_size(report->bests); i++) {
        json_t *best = json_array_get(report->bests, i);
        g_autofree char *name = report_machine(best);
        if (!isfinite(roofline_point(best).x * roofline_point(best).y))
            continue;
        if (!json_object_get(machines, name) && json_object_size(machines) < MOST_ROOFLINES)
            json_object_set_new(machines, name, json_array());
        json_array_append(json_object_get(machines, name), best);
    }
    const char *name;
    json_t *bests;
    json_object_foreach(machines, name, bests) {
        draw_roofline(report->page, bests);
    }
}
