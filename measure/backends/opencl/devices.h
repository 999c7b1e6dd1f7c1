/* The OpenCL devices of this machine, as targets. */
#pragma once

#include "base/target.h"

/* A GArray of Target, in the order of their numbers. With none, it fails and says why. */
GArray *opencl_targets(GError **error);

/* Whether the text is "opencl" or "opencl:N", which mean a device of this machine. */
bool opencl_is_selector(const char *text);

/* By such a text, or by its name in the records. The error lists what there is. */
bool opencl_find(const char *text, Target *target, GError **error);

/* The same for a target that was described earlier, here or elsewhere. */
bool opencl_find_again(const Target *known, Target *target, GError **error);
