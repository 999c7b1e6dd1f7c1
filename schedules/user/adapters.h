/* The functions through which hone calls a user's own: hone_user_run, hone_user_setup and so on. */
#pragma once

#include "schedules/user/declaration.h"

/* Operands are the arguments with inputs first and outputs last. This gives an argument's place. */
int operand_position(const Declaration *declaration, int argument);

/* Defines hone_user_ROLE, which takes the operands. In C++ it comes after hone_user.h. */
void append_adapter(GString *text, const Declaration *declaration, Language language,
                    const char *role, const Callee *callee);

/* Defines NAME_entry, which points to the kernel's function, or to nothing if it has no address. */
void append_pointer(GString *text, const Declaration *declaration, Language language,
                    const char *name);
