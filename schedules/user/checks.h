/* The mistakes in a user's kernel that would compile, and then tune the wrong thing. */
#pragma once

#include "schedules/user/declaration.h"

bool check_against_code(const Declaration *declaration, const Unit *unit, const GPtrArray *further,
                        const char *path, GError **error);
