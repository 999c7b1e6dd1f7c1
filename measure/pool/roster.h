/* The workers that a tuner has heard from lately. */
#pragma once

#include "measure/pool/link.h"
#include "measure/workers.h"

typedef struct Roster Roster;

/* Calls the roll, and waits for those who are there. `version` is the tuner's; both are borrowed.
 */
Roster *roster_open(const Link *link, const char *version, GError **error);
void roster_close(Roster *roster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Roster, roster_close)

/* Takes in what workers have said, after waiting up to so long for the first of it. */
void roster_update(Roster *roster, int milliseconds);

/* Of the workers that have the tuner's version. */
WorkerGroup roster_group(const Roster *roster, const char *target);

/* The names of the targets that have a group, in order. */
char **roster_targets(const Roster *roster);

/* Why the workers of other versions are refused; NULL if there are none. */
char *roster_refusal(const Roster *roster);

/* Every worker, as `hone pool status` lists them. */
json_t *roster_to_json(const Roster *roster);
