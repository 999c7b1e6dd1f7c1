/* Checking and racing the runs of a command. Every run is checked, in a race too. */
#pragma once

#include "measure/backends/command/step.h"
#include "measure/backends/command/workspace.h"

/* A device's state: its builds, and what the default of its present command did. */
typedef struct {
    Workspace *workspace;
    char *default_folder;
    Printed expected;
    double default_seconds, default_value;
    bool times_itself; /* it reports its own seconds */
    int repeats;       /* runs that gave the very same value; -1 once one has not */
} Runs;

bool runs_adopt(Device *device, Candidate baseline, Measurement *result, GError **error);
bool runs_check(Device *device, Candidate candidate, Measurement *result, GError **error);
bool runs_race(Device *device, const Candidate *candidates, int count, RacePlan plan,
               Measurement *result, GError **error);
