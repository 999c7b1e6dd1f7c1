/* The spelling of a workload, as tables and messages show it to people. */
#pragma once

/* A nest's loses its middle if it is long, and has a digest there so that different ones stay
 * apart. Any other text is copied as it is. */
char *spelling_brief(const char *spelling);
