/* How far beyond what calibration saw each channel of a tensor may go on other inputs. */
#pragma once

#include <stdint.h>

/* One end of the channels' ranges, with signs that make it the upper one. */
typedef struct {
    int64_t channels;
    double runs, rows;
    const double *mean;
    const double *most, *second; /* the two greatest of the runs' maxima */
    const double *least;
} Extremes;

void widen_ends(const Extremes *seen, double *ends);
