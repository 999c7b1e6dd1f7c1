/* The text in which a row of the table lists its parameters. */
#pragma once

#include "compiler/readers/torch/operator.h"

/* Fills in the call's arguments. False if they do not fit its row. */
bool parameters_bind(AtenCall *c, const Aten *arguments, const char *const *names, int count);

const char *parameter_name(const AtenCall *c, int i);

/* The position of a word among words that are set apart by spaces, or -1. */
int word_position(const char *words, const char *word);
