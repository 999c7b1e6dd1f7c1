/* What the sections of the report draw from. */
#pragma once

#include "report/chart.h"
#include "report/selection.h"

enum { CHART_WIDTH = 440, CHART_HEIGHT = 280 };

typedef struct {
    GString *page;
    json_t *bests;  /* each marked as stale or not, and with the `peak` of its machine */
    json_t *models; /* from report_gather_plans */
    json_t *layers, *failures, *jobs;
    Survey survey;
} Report;

/* Such as "amd-25-1-avx2, 2 threads". */
char *report_machine(const json_t *task);

/* For each model, target and thread count, an array of its plans, newest first. Each has a
 * `summary` in place of its `plan`. */
json_t *report_gather_plans(const Selection *selection, GError **error);

void report_plans(const Report *report);
void report_layers(const Report *report);
void report_rooflines(const Report *report);
void report_forecasts(const Report *report);
void report_curves(const Report *report);
