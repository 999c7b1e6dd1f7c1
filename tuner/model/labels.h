/* What the models learn of a trial: a label, which is 1 for the best so far and near 0 for the
 * worst. Part of it is the trial's speed over the best speed. The rest is its rank, which tells
 * trials apart however close their costs, and however far behind the best. */
#pragma once

#include <glib.h>

/* `ranking` is of Observation, cheapest first, and not empty. The place after its last is that of
 * failures. */
float label_of_place(const GPtrArray *ranking, guint place);

/* The cost that a label stands for; NAN if nothing is ranked. */
double cost_of_label(const GPtrArray *ranking, float label);
