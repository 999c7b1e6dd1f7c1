/* HTML and inline SVG for the report. */
#pragma once

#include "db/analysis.h"

/* Appends markup, escaping every argument, so that stored text stays text. */
void html_add(GString *page, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A short text that lasts to the end of the expression that made it. */
typedef struct {
    char text[48];
} Label;

/* To three significant digits, and a dash for NAN. */
Label label_number(double number, const char *unit);
Label label_seconds(double seconds);

typedef struct {
    const char *title;
    bool logarithmic;
    double low, high;
    bool decades; /* a logarithmic one has its ticks at powers of ten, not of two */
} Axis;

typedef struct {
    GString *page;
    int width, height;
    Axis x, y;
} Chart;

/* An axis that holds nothing until axis_include widens it. */
Axis axis_new(const char *title, bool logarithmic);
void axis_include(Axis *axis, double value);

/* Rounds the axes outwards and draws them. `name` is read aloud in place of the picture. */
void chart_begin(Chart *chart, const char *name);
void chart_end(const Chart *chart);

/* `style` is a class of the page's style sheet. `tip` may be NULL. */
void chart_dot(const Chart *chart, Point point, const char *style, const char *tip);
void chart_line(const Chart *chart, const Point *points, size_t count, const char *style);

/* Writes a short text above a point, unless it would cover one of the `earlier` ones, which are of
 * Point and which it joins. */
void chart_note(const Chart *chart, Point point, const char *text, GArray *earlier);
