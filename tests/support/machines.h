/* Made-up machines: a folder that stands for /, and a topology for hwloc. */
#pragma once

#include "tests/support/commands.h"

typedef struct {
    int cores;
    int l1, l2; /* in bytes */
    int rank;   /* for hwloc's kinds; -1 if the system would not say */
} Cluster;

/* Writes pairs of a path and its text, up to a NULL, with the folders that they need. */
void machine_write(const Scratch *root, const char *const *files);
#define machine_files(root, ...) machine_write(root, (const char *const[]){__VA_ARGS__, NULL})

/* Makes this process and its children see the folder as the machine. The clusters end with one of
 * no cores; each core has two logical CPUs. `details` are the package's, in pairs up to a NULL. */
void machine_enter(const Scratch *root, const Cluster *clusters, const char *const *details);

/* A test's teardown. */
int machine_leave(void **state);
#define machine_test(function) cmocka_unit_test_teardown(function, machine_leave)
