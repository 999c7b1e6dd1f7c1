/* Workloads, times and errors, as tables and messages show them to people. */
#pragma once

/* A nest's loses its middle if it is long, and has a digest there so that different ones stay
 * apart. Any other text is copied as it is. */
char *spelling_brief(const char *spelling);

/* The start of a line of progress, such as "1m05s left, "; empty for NAN. */
char *spelling_time_left(double seconds);

/* To three significant digits, rounded up, so that a --max-error of that text admits the number. */
char *spelling_error(double error);
