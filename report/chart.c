#include "report/chart.h"

#include <math.h>

enum { LEFT = 52, RIGHT = 20, TOP = 8, BOTTOM = 36, MOST_TICKS = 8 };

void html_add(GString *page, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    g_string_append(page, markup);
}

Label label_number(double number, const char *unit) {
    Label label = {"\u2013"};
    if (!isfinite(number))
        return label;
    const char *format = number >= 1e9 || number < 0.1 ? "%.3g"
                         : number >= 100               ? "%.0f"
                         : number >= 10                ? "%.1f"
                                                       : "%.2f";
    g_ascii_formatd(label.text, sizeof label.text, format, number);
    g_strlcat(label.text, unit, sizeof label.text);
    return label;
}

Label label_seconds(double seconds) {
    static const char *const UNITS[] = {" s", " ms", " \u00B5s", " ns"};
    size_t unit = 0;
    for (; unit + 1 < G_N_ELEMENTS(UNITS) && seconds < 1; unit++)
        seconds *= 1000;
    return label_number(seconds, UNITS[unit]);
}

Axis axis_new(const char *title, bool logarithmic) {
    return (Axis){title, logarithmic, logarithmic ? INFINITY : 0, 0, false};
}

/* Values past these bounds are drawn at the edge. */
void axis_include(Axis *axis, double value) {
    if (value > 1e-12 && value < 1e12) {
        axis->low = fmin(axis->low, value);
        axis->high = fmax(axis->high, value);
    }
}

static double power(const Axis *axis, double exponent) {
    return pow(axis->decades ? 10 : 2, exponent);
}

/* Ticks are multiples of the step, or on a logarithmic axis, powers that far apart. */
static double round_axis(Axis *axis) {
    if (!(axis->high > 0))
        axis_include(axis, 1);
    if (axis->logarithmic) {
        double (*logarithm)(double) = axis->decades ? log10 : log2;
        double low = floor(logarithm(axis->low)), high = fmax(ceil(logarithm(axis->high)), low + 1);
        axis->low = power(axis, low);
        axis->high = power(axis, high);
        return ceil((high - low) / MOST_TICKS);
    }
    double least = axis->high / (MOST_TICKS - 1), decade = pow(10, floor(log10(least)));
    double step = decade * (least <= decade       ? 1
                            : least <= 2 * decade ? 2
                            : least <= 5 * decade ? 5
                                                  : 10);
    axis->high = ceil(axis->high / step) * step;
    return step;
}

static double fraction(const Axis *axis, double value) {
    double share = axis->logarithmic ? log(value / axis->low) / log(axis->high / axis->low)
                                     : value / axis->high;
    return fmin(fmax(share, 0), 1);
}

/* Whole pixels print alike in every locale. */
static int pixel_x(const Chart *chart, double x) {
    return LEFT + (int)lround(fraction(&chart->x, x) * (chart->width - LEFT - RIGHT));
}

static int pixel_y(const Chart *chart, double y) {
    int span = chart->height - TOP - BOTTOM;
    return TOP + span - (int)lround(fraction(&chart->y, y) * span);
}

static void draw_tick(const Chart *chart, bool across, double value) {
    Label label;
    bool thousands = value >= 10000;
    double least_plain = (across ? chart->x : chart->y).decades ? 5e-5 : 0.01;
    const char *format = value >= 1 || value == 0 ? "%.4g" : value >= least_plain ? "%.2g" : "%.0e";
    g_ascii_formatd(label.text, sizeof label.text, format, thousands ? value / 1000 : value);
    g_strlcat(label.text, thousands ? "k" : "", sizeof label.text);
    int bottom = chart->height - BOTTOM;
    if (across)
        html_add(chart->page, "<path class=grid d='M%d %dV%d'/><text x=%d y=%d>%s</text>",
                 pixel_x(chart, value), TOP, bottom, pixel_x(chart, value), bottom + 14,
                 label.text);
    else
        html_add(chart->page, "<path class=grid d='M%d %dH%d'/><text class=end x=%d y=%d>%s</text>",
                 LEFT, pixel_y(chart, value), chart->width - RIGHT, LEFT - 5,
                 pixel_y(chart, value) + 4, label.text);
}

static void draw_ticks(const Chart *chart, bool across, double step) {
    const Axis *axis = across ? &chart->x : &chart->y;
    for (int i = 0; i <= MOST_TICKS; i++) {
        double value = axis->logarithmic ? axis->low * power(axis, i * step) : i * step;
        if (value <= axis->high * 1.0001)
            draw_tick(chart, across, value);
    }
}

void chart_begin(Chart *chart, const char *name) {
    double x_step = round_axis(&chart->x), y_step = round_axis(&chart->y);
    html_add(chart->page, "<svg viewBox='0 0 %d %d' role=img aria-label='%s'>", chart->width,
             chart->height, name);
    draw_ticks(chart, true, x_step);
    draw_ticks(chart, false, y_step);
    html_add(chart->page,
             "<text x=%d y=%d>%s</text><text transform='rotate(-90)' x=%d y=11>%s</text>\n",
             (LEFT + chart->width - RIGHT) / 2, chart->height - 5, chart->x.title,
             -(TOP + chart->height - BOTTOM) / 2, chart->y.title);
}

void chart_end(const Chart *chart) {
    html_add(chart->page, "</svg>\n");
}

void chart_dot(const Chart *chart, Point point, const char *style, const char *tip) {
    g_string_append_printf(chart->page, "<circle class=%s cx=%d cy=%d r=%d>", style,
                           pixel_x(chart, point.x), pixel_y(chart, point.y), tip ? 4 : 2);
    if (tip)
        html_add(chart->page, "<title>%s</title>", tip);
    g_string_append(chart->page, "</circle>");
}

void chart_line(const Chart *chart, const Point *points, size_t count, const char *style) {
    html_add(chart->page, "<polyline class=%s points='", style);
    int last_x = -1, last_y = -1;
    for (size_t i = 0; i < count; i++) {
        int x = pixel_x(chart, points[i].x), y = pixel_y(chart, points[i].y);
        if (x != last_x || y != last_y)
            g_string_append_printf(chart->page, "%d,%d ", x, y);
        last_x = x;
        last_y = y;
    }
    g_string_append(chart->page, "'/>\n");
}

void chart_note(const Chart *chart, Point point, const char *text, GArray *earlier) {
    enum { WIDE = 38, TALL = 12, ABOVE = 8 };
    int x = pixel_x(chart, point.x), y = MAX(pixel_y(chart, point.y) - ABOVE, TALL);
    for (guint i = 0; i < earlier->len; i++) {
        Point other = g_array_index(earlier, Point, i);
        if (fabs(other.x - x) < WIDE && fabs(other.y - y) < TALL)
            return;
    }
    g_array_append_vals(earlier, &(Point){x, y}, 1);
    html_add(chart->page, "<text class=note x=%d y=%d>%s</text>", x, y, text);
}
