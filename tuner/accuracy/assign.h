/* Giving each layer a format: a knapsack, in which errors add as their squares. */
#pragma once

#include "compiler/precision/precision.h"

/* A format that makes a layer faster. */
typedef struct {
    int layer;
    Format format;
    double gain, seconds; /* what it saves, and what the layer then takes */
    double *squares;      /* the squared error that it alone gives each output; owned */
} Offer;

GArray *offers_new(void);

/* Fills in a Format for each layer, so as to save the most while no output's error passes the
 * budget, and returns the saving. With an infinite budget the squares are not read. */
double assign_formats(const GArray *offers, int layers, int outputs, double budget,
                      int32_t *formats);
