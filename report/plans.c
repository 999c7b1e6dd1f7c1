/* The report's section on the plans of whole models. */
#include "base/spelling.h"
#include "report/plan_summary.h"
#include "report/plots.h"

enum { MOST_MODELS = 60, MOST_PLANS = 40 };

static const struct {
    const char *status, *text, *style;
} OUTCOMES[] = {
    {"won", "won", "after"},
    {"over_limit", "over the limit", "over"},
    {"lost", "lost", "before"},
};

static bool is(const json_t *plan, const char *member, const char *word) {
    return g_strcmp0(row_text(plan, member), word) == 0;
}

static bool is_replaced(const json_t *plan) {
    return !row_flag(plan, "reigning") && !is(plan, "status", "lost");
}

static size_t outcome_of(const json_t *plan) {
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(OUTCOMES) && !is(plan, "status", OUTCOMES[i].status))
        i++;
    return i;
}

static bool gather_plan(void *models, json_t *row, G_GNUC_UNUSED GError **error) {
    g_autofree char *machine = report_machine(row);
    g_autofree char *key = g_strconcat(row_text(row, "model"), "\n", machine, NULL);
    if (!json_object_get(models, key))
        json_object_set_new(models, key, json_array());
    plan_summarize(row);
    json_object_del(row, "plan");
    json_array_append(json_object_get(models, key), row);
    return true;
}

json_t *report_gather_plans(const Selection *selection, GError **error) {
    g_autoptr(json_t) models = json_object();
    Listing listing = {LIST_PLANS, selection->filter, .sort = "date", .limit = -1};
    return db_list(selection->db, &listing, gather_plan, models, error) ? g_steal_pointer(&models)
                                                                        : NULL;
}

static Label label_error(double error) {
    if (!isfinite(error))
        return label_number(error, "");
    Label label;
    g_autofree char *text = spelling_error(error);
    g_strlcpy(label.text, text, sizeof label.text);
    return label;
}

/* Only full agreement is 100%. */
static Label label_top1(const json_t *plan) {
    double share = row_number(plan, "top1");
    return label_number(share < 1 ? fmin(100 * share, 99.9) : 100 * share, "%");
}

static void add_plan(GString *page, const json_t *plan, const json_t *newest, bool with_errors) {
    double seconds = row_number(plan, "seconds"), speedup = row_number(plan, "speedup");
    html_add(page, "<tr><td class=n>");
    if (row_integer(plan, "job"))
        html_add(page, "%lld", row_integer(plan, "job"));
    html_add(page, "<td>%s<td>%s", row_text(plan, "kind"), OUTCOMES[outcome_of(plan)].text);
    if (row_flag(plan, "reigning") && !is(plan, "kind", "rounded"))
        html_add(page, ", <b>ships</b>");
    if (is_replaced(plan))
        html_add(page, ", since replaced");
    if (row_flag(plan, "busy"))
        html_add(page, " <mark>busy</mark>");
    html_add(page, "<td class=n>%s<td class=n>%s<td class=n>%s<td class=n>%s",
             label_seconds(seconds * speedup).text, label_seconds(seconds).text,
             label_number(speedup, "\u00D7").text,
             label_number(100 * row_number(plan, "noise"), "%").text);
    if (with_errors)
        html_add(page, "<td class=n>%s<td class=n>%s<td class=n>%s",
                 label_error(row_number(plan, "error")).text,
                 label_error(row_number(plan, "error_bound")).text, label_top1(plan).text);
    html_add(page, "<td>%s\n", row_text(plan, "summary") ?: "\u2013");
    if (!row_same(plan, newest, "input"))
        html_add(page, "<br>Of %s\n", row_text(plan, "input"));
}

static void add_table(GString *page, const GPtrArray *plans, bool with_errors) {
    html_add(page, "<table><tr><th class=n>Job<th>Kind<th>Outcome<th class=n>Untuned"
                   "<th class=n>Time<th class=n>Speed-up<th class=n>Noise");
    if (with_errors)
        html_add(page, "<th class=n>Error<th class=n>Bound<th class=n>Top-1");
    html_add(page, "<th>Decisions\n");
    for (guint i = 0; i < plans->len; i++)
        add_plan(page, plans->pdata[i], plans->pdata[0], with_errors);
    html_add(page, "</table>");
}

static Point place_of(const json_t *plan) {
    return (Point){row_number(plan, "error"), row_number(plan, "speedup")};
}

static bool has_place(const json_t *plan) {
    return is(plan, "kind", "rounded") && !is_replaced(plan) &&
           isfinite(place_of(plan).x * place_of(plan).y);
}

/* That of the newest exact plan that won, or else of the untuned one. */
static double exact_speedup(const GPtrArray *plans) {
    for (guint i = 0; i < plans->len; i++) {
        const json_t *plan = plans->pdata[i];
        if (!is(plan, "kind", "rounded") && is(plan, "status", "won") && place_of(plan).y > 0)
            return place_of(plan).y;
    }
    return 1;
}

/* Says whether it has a top-1 agreement. */
static bool draw_plan(const Chart *chart, const json_t *plan, GArray *notes) {
    Point place = place_of(plan);
    bool scored = isfinite(row_number(plan, "top1"));
    g_autofree char *tip =
        g_strdup_printf("%s: %s at an error of %s%s%s", row_text(plan, "summary") ?: "rounded",
                        label_number(place.y, "\u00D7").text, label_error(place.x).text,
                        scored ? ", top-1 " : "", scored ? label_top1(plan).text : "");
    chart_dot(chart, place, OUTCOMES[outcome_of(plan)].style, tip);
    if (scored)
        chart_note(chart, place, label_top1(plan).text, notes);
    return scored;
}

/* Winners first, so that theirs are the notes that find room. */
static bool draw_plans(const Chart *chart, const GPtrArray *plans) {
    g_autoptr(GArray) notes = g_array_new(FALSE, FALSE, sizeof(Point));
    bool scored = false;
    for (size_t outcome = 0; outcome < G_N_ELEMENTS(OUTCOMES); outcome++)
        for (guint i = 0; i < plans->len; i++)
            if (has_place(plans->pdata[i]) && outcome_of(plans->pdata[i]) == outcome)
                scored |= draw_plan(chart, plans->pdata[i], notes);
    return scored;
}

static void draw_tradeoff(GString *page, const GPtrArray *plans) {
    const double HEADROOM = 1.08; /* for a note above the highest dot */
    Chart chart = {page, CHART_WIDTH, CHART_HEIGHT, axis_new("relative L2 error", true),
                   axis_new("speed-up over untuned", false)};
    chart.x.decades = true;
    double exact = exact_speedup(plans);
    axis_include(&chart.y, exact * HEADROOM);
    for (guint i = 0; i < plans->len; i++)
        if (has_place(plans->pdata[i])) {
            axis_include(&chart.x, place_of(plans->pdata[i]).x);
            axis_include(&chart.y, place_of(plans->pdata[i]).y * HEADROOM);
        }
    html_add(page, "<figure class=tradeoff><h3>Speed against error</h3>");
    chart_begin(&chart, "Speed-up against error");
    chart_line(&chart, (Point[]){{chart.x.low, exact}, {chart.x.high, exact}}, 2, "guide");
    bool scored = draw_plans(&chart, plans);
    chart_end(&chart);
    html_add(page, "<p>");
    for (size_t i = 0; i < G_N_ELEMENTS(OUTCOMES); i++)
        html_add(page, "<i class=%s></i>%s ", OUTCOMES[i].style, OUTCOMES[i].text);
    html_add(page, "<br>The dashes are the plan that rounds nothing, at %s.%s</figure>",
             label_number(exact, "\u00D7").text,
             scored ? " Percentages are top-1 agreement: the share of rows of scores whose "
                      "greatest stays the same."
                    : "");
}

static void add_model(GString *page, const json_t *all) {
    g_autoptr(GPtrArray) plans = g_ptr_array_new();
    bool rounds = false, plots = false;
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *plan = json_array_get(all, i);
        if (i >= MOST_PLANS && !row_flag(plan, "reigning"))
            continue;
        g_ptr_array_add(plans, plan);
        rounds |= is(plan, "kind", "rounded");
        plots |= has_place(plan);
    }
    g_autofree char *machine = report_machine(plans->pdata[0]);
    html_add(page, "<div class=card><h3>%s</h3><p>%s", row_text(plans->pdata[0], "input"), machine);
    if (plans->len < json_array_size(all))
        html_add(page, ": %u of %zu plans; hone plans lists them all", plans->len,
                 json_array_size(all));
    html_add(page, "</p>");
    add_table(page, plans, rounds);
    if (plots)
        draw_tradeoff(page, plans);
    html_add(page, "</div>\n");
}

void report_plans(const Report *report) {
    size_t count = json_object_size(report->models), shown = 0;
    if (!count)
        return;
    html_add(report->page,
             "<section id=plans><h2>Plans</h2><p>Whole models, timed end to end in turn with the "
             "untuned plan; newest first. The one that ships is what hone compile takes without "
             "--max-error. A rounded plan needs a --max-error of at least its bound.");
    if (count > MOST_MODELS)
        html_add(report->page, " These are the %d latest of %zu models; name an input for others.",
                 MOST_MODELS, count);
    html_add(report->page, "</p>\n");
    const char *key;
    json_t *plans;
    json_object_foreach(report->models, key, plans) {
        if (shown++ < MOST_MODELS)
            add_model(report->page, plans);
    }
    html_add(report->page, "</section>\n");
}
