/* What each format would save in each layer, and what error it would bring. */
#pragma once

#include "tuner/accuracy/assign.h"
#include "tuner/accuracy/gauge.h"

/* The decisions that give each of the program's layers its Format. */
json_t *decisions_of_formats(const Program *program, const int32_t *formats, json_t *calibration);

/* Races the model with all its layers in each format, and lists those that were clearly faster. */
GArray *offers_time(const Venue *venue, json_t *calibration, double seconds, GError **error);

/* The decisions of a program in which each run chooses among the offers. */
json_t *decisions_of_switches(const Program *program, const GArray *offers, json_t *calibration);

/* Fills in their squares with that program loaded, from as many of the samples, in this order, as
 * the time allows. */
bool offers_weigh(GArray *offers, Gauge *gauge, int layers, const int *samples, double seconds,
                  GError **error);
