/* libhone: tune tensor programs, query the records and compile the best schedules to C. */
#ifndef HONE_H
#define HONE_H

#include "hone/compile.h"
#include "hone/core.h"
#include "hone/pool.h"
#include "hone/records.h"
#include "hone/run.h"
#include "hone/search.h"
#include "hone/snapshot.h"
#include "hone/tune.h"

#endif
