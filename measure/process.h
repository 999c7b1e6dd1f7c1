/* A child process that cannot outlive us, with one stream back from it. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct {
    GPid pid;   /* 0 when there is none */
    int output; /* its standard error, and its standard output unless that is discarded */
} Process;

typedef struct {
    const char *const *argv;
    const char *folder; /* NULL for ours */
    char **environment; /* NULL for ours */
    bool discard_stdout;
    const int *shared; /* descriptors that it gets as 3, 4, ... */
    int shared_count;
    uint64_t memory; /* the limit of its address space; 0 for ours */
} Launch;

/* It gets a process group of its own, so that Ctrl-C reaches us alone. */
bool process_start(Process *process, const Launch *launch, GError **error);

/* Appends what is waiting, keeping the first few kilobytes of all. False at the end of the stream.
 */
bool process_read(Process *process, GString *text);

/* Waits for its end, first killing its group if asked to, and returns the wait status. */
int process_finish(Process *process, bool kill_first);

/* Finishes one that has stopped answering, and says how it ended, with the start of what it said.
 */
char *process_describe_end(Process *process, GString *said);
