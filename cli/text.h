/* Text that is safe on a terminal, and fits it. */
#pragma once

#include <glib.h>

/* The columns of the terminal at that descriptor, which $COLUMNS overrides; 0 if it is none. */
int terminal_width(int descriptor);

/* With a space for each character that a terminal would obey, except those in `kept`. */
char *text_clean(const char *text, const char *kept);

/* In columns. */
int text_width(const char *text);
int text_longest_word(const char *text);

/* The end of the first line, if lines are to be `width` wide. It is between words if possible, and
 * never within a number, however wide that makes the line. */
const char *text_line_end(const char *text, int width);

/* Prints clean text as lines of at most `width` columns, of which the first are blank. */
void text_print_within(const char *text, int indent, int width);

/* Prints a paragraph, wrapped if standard output is a terminal. */
void text_print(const char *format, ...) G_GNUC_PRINTF(1, 2);
