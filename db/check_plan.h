/* What a plan must satisfy before it is imported. */
#pragma once

#include "db/check.h"

/* After check_members. Members that it does not know may be anything, and so may a calibration:
 * the compiler checks what it reads. */
bool check_plan(Checker *checker, const json_t *line, GError **error);
