/* A point of a space as users type it: KNOB=VALUE,... */
#pragma once

#include "schedules/space/space.h"

/* Knobs that are left out keep their defaults. Fails on a name, value or combination that is not in
 * the space. */
bool config_from_text(const Space *space, const char *text, Config *config, GError **error);
