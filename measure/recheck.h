/* Whether a recorded winner may ship. Built-in templates are right for any knobs, but an edit or
 * another size can make one setting of a fallible operator wrong and leave the others right. */
#pragma once

#include "base/observer.h"
#include "schedules/schedule.h"

typedef struct {
    bool usable;
    char *note; /* why not, or what else the user should know; may be NULL. The caller frees it */
    bool default_is_barred; /* it breaks a limit, and so cannot stand in */
} Recheck;

/* `version` is the record's. A winner is built and run against the reference again if that is not
 * the kernel's present version, or with `new_compiler`. Fails only when interrupted. */
bool recheck_winner(const Schedule *winner, const char *version, bool new_compiler,
                    const Observer *observer, Recheck *verdict, GError **error);

/* The same for a winner of another size, thread count or target, which must pass here. */
bool recheck_borrowed(const Schedule *borrowed, const Observer *observer, Recheck *verdict,
                      GError **error);
