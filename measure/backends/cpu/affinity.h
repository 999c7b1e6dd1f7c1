/* With OMP_PROC_BIND, OMP_PLACES or GOMP_CPU_AFFINITY set, libgomp binds the thread that loads it
 * to one place, and every child would inherit that. XGBoost has it loaded before main. */
#pragma once

#include <glib.h>
#include <sched.h>
#include <stdbool.h>

typedef struct {
    bool undone;
    cpu_set_t place;
} Unbinding;

/* If OpenMP has bound the calling thread, gives it back the CPUs that the process was given, until
 * the end of the scope of a g_auto(Unbinding). Any other binding is the user's, and stays. */
Unbinding affinity_unbind(void);
void affinity_rebind(Unbinding *unbinding);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Unbinding, affinity_rebind)
