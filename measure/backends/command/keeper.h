/* A program that is ended with all its descendants, even those that leave its process group, and
 * even if hone is killed. A small process, its keeper, starts it, times it and inherits them. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct {
    char *const *argv; /* the first is a path */
    char *const *environment;
    const char *folder;
    uint64_t memory; /* the limit on the data of each process, in bytes; 0 for ours */
} KeptProgram;

typedef struct {
    int start_error; /* an errno if it could not be started; else 0 */
    int status;      /* as from waitpid */
    double seconds;
} Ending;

typedef struct {
    GPid pid;
    int output, errors; /* the program's two streams */
    int line;           /* an Ending can be read here once the program itself has ended */
} Keeper;

bool keeper_start(Keeper *keeper, const KeptProgram *program, GError **error);

/* Kills whatever still runs, and waits until it has gone. */
void keeper_finish(Keeper *keeper);
