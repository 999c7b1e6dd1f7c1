/* A plan of a model, compiled into a temporary folder. */
#pragma once

#include "compiler/folder/folder.h"
#include "compiler/program.h"
#include "measure/backends/backend.h"

typedef struct {
    Program *decided;       /* the model under the plan's decisions, if they change its graph */
    const Program *program; /* that, or else the one that was given */
    Folder *folder;         /* its manifest; the library is left to the runner */
    char *path, *library;
    GPtrArray *step_nodes; /* the Node of each step */
} Built;

/* `plan` is as compiler/plan/stored.h has it. With `apart: true`, it has no chains. */
Built *built_new(const Device *device, const Program *program, const json_t *plan, GError **error);
void built_free(Built *built);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Built, built_free)

static inline Candidate built_candidate(const Built *built) {
    return (Candidate){NULL, built->library};
}

/* A plan of default schedules. It takes the reference to `decisions`. */
json_t *plan_of_decisions(json_t *decisions);
