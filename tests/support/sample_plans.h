/* Made-up plans, for tests of the records. */
#pragma once

#include "db/plans.h"
#include "tests/support/sample_records.h"

/* A plan of net.onnx at one thread, with no decisions yet. Its `plan` is the caller's to free. */
PlanRecord sample_plan(const char *model, const char *kind, const char *status, double speedup);

/* Makes it one that rounds three layers, with a calibration of that many numbers. */
PlanRecord sample_rounded_plan(const char *model, const char *status, double speedup, double error,
                               int numbers);

/* Stores the record, and frees its plan. */
void sample_add_plan(Db *db, PlanRecord record);

/* What db_each_plan shows, as an array of objects with every member of a record but its job. */
json_t *sample_read_plans(Db *db, const char *model, const char *target, int threads);
