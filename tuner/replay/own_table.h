/* Tables of hone's own templates, which say so in the columns workload, template and threads. The
 * search then has the template's features, and may learn from other tables, as it does in a job. */
#pragma once

#include "base/target.h"
#include "tuner/replay/measured_space.h"
#include "tuner/search/search.h"

/* Does nothing to any other table. */
bool own_table_add_features(MeasuredSpace *table, const Target *target, GError **error);

/* Tells the search of `table` what was measured in `prior`. Both have been given their features. */
bool own_table_teach(Search *search, const MeasuredSpace *table, const MeasuredSpace *prior,
                     GError **error);
