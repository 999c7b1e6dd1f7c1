/* Where a run's team comes from. A library has OpenMP only for the regions of a user's kernel. Its
 * teams are then OpenMP's threads too, which would otherwise spin beside them after each region. */
#ifndef HONE_GATHER_H
#define HONE_GATHER_H

#include "hone_fork.h"
#include "hone_helpers.h"

typedef void hone_job(hone_team *team, void *context);

/* The job learns the number of threads, but gets no help. */
static inline void hone_run_unaided(int threads, hone_job *job, void *context) {
    job(&(hone_team){.threads = threads}, context);
}

/* Runs a job on the calling thread, with a team at its service. `*kept` outlasts the job. */
static inline void hone_gather(hone_helpers **kept, int threads, hone_job *job, void *context) {
    if (threads == 1 || hone_in_callers_region()) {
        hone_run_unaided(threads, job, context);
        return;
    }
#ifdef _OPENMP
    (void)kept;
    hone_shares shares;
    hone_shares_init(&shares, threads);
#pragma omp parallel num_threads(threads)
    if (omp_get_thread_num() == 0) {
        job(&shares.team, context);
        hone_tell_helpers(&shares, HONE_DISMISSED);
    } else {
        hone_serve(&shares, omp_get_thread_num());
    }
#else
    if (!hone_helpers_renew(kept, threads)) {
        hone_run_unaided(threads, job, context);
        return;
    }
    hone_team_limit(&(*kept)->shares.team, threads); /* a run that failed may have left a limit */
    job(&(*kept)->shares.team, context);
#endif
}

#endif
