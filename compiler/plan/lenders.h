/* Winners that may lend their schedules to a problem without one: those of a similar workload, of
 * another thread count and, for a generic target, of the machines that it stands for. */
#pragma once

#include "schedules/schedule.h"

typedef struct {
    char *workload, *template, *version, *compiler;
    json_t *knobs;
    Target target;
    int threads;
} Lender;

void lender_clear(void *lender);

/* The nearest whose schedule suits the problem, and that schedule; NULL if none is near enough. */
const Lender *lenders_find(const GArray *lenders, const Problem *problem, Schedule *schedule);

/* How it differs from the problem, as in "dense m=80 n=96 k=128 with --threads 2". */
char *lender_describe(const Lender *lender, const Problem *problem);
