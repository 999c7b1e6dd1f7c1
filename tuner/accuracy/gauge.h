/* Measuring the errors of plans against the model as written. It runs on this machine whatever the
 * target, so the samples never leave it. */
#pragma once

#include "tuner/accuracy/errors.h"
#include "tuner/accuracy/samples.h"
#include "tuner/plan/venue.h"

typedef struct Gauge Gauge;

/* Runs the model as written on each sample, or on as many as take `seconds`. It borrows all. */
Gauge *gauge_new(const Venue *venue, const GPtrArray *samples, double seconds, GError **error);
void gauge_free(Gauge *gauge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gauge, gauge_free)

int gauge_output_count(const Gauge *gauge);

/* The samples from 0 that a search may see. The others are kept for gauge_confirm. */
int gauge_open_samples(const Gauge *gauge);

/* About what gauge_run takes. */
double gauge_run_seconds(const Gauge *gauge);

/* `whole` is from the open samples. `partial` is from every other one, so that a search with it
 * also sees what becomes of inputs that the calibration has not met. */
bool gauge_calibrate(Gauge *gauge, json_t **whole, json_t **partial, GError **error);

/* Builds a plan for gauge_run, and keeps the cores until gauge_rest. */
bool gauge_load(Gauge *gauge, const json_t *plan, GError **error);
void gauge_rest(Gauge *gauge);

/* Gives each output's error, 0 unless it is of floats. `formats` is for a plan with switches. */
bool gauge_run(Gauge *gauge, int sample, const Tensor *formats, double *errors, GError **error);

typedef struct {
    double error; /* the worst */
    double bound; /* as error_bound gives it */
    double top1;  /* NAN without scores */
    int samples;  /* that were kept from the search */
} Accuracy;

/* Builds the plan and runs it on every sample. */
bool gauge_confirm(Gauge *gauge, const json_t *plan, Accuracy *accuracy, GError **error);

double worst_error(const double *errors, int count);
