/* One run of tests/support/simulation.h, for pool.py. It prints the summary as JSON. */
#include "tests/support/simulation.h"

#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 8) {
        fputs("Usage: simulate_pool POOL DB TABLE WORKERS TRIAL_SECONDS SECONDS SEED\n", stderr);
        return 2;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(MeasuredSpace) table = measured_space_read(argv[3], NULL, &error);
    Simulation simulation = {.pool = argv[1],
                             .db_path = argv[2],
                             .table = table,
                             .workers = (int)g_ascii_strtoll(argv[4], NULL, 10),
                             .trial_seconds = g_ascii_strtod(argv[5], NULL),
                             .seconds = g_ascii_strtod(argv[6], NULL),
                             .seed = g_ascii_strtoull(argv[7], NULL, 10)};
    g_autoptr(json_t) summary = table ? simulate(&simulation, &error) : NULL;
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    return json_dumpf(summary, stdout, 0) != 0;
}
