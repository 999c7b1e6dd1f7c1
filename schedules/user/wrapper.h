/* The C file that hone builds for one setting of a user's kernel. */
#pragma once

#include "schedules/schedule.h"
#include "schedules/user/declaration.h"

/* Operands are the arguments with inputs first and outputs last. This gives an argument's place. */
int operand_position(const Declaration *declaration, int argument);

/* The macros, the user's text, and the functions of hone_call.h. */
char *wrapper_source(const Declaration *declaration, const Unit *unit, const char *defines,
                     const Schedule *schedule, const SourceForm *form);
