/* The inside of InputOverrides. */
#pragma once

#include "compiler/readers/overrides.h"

enum { MAX_DIM_SIZES = 16 };

typedef struct {
    const char *option;
    char *name;
    DType dtype;
    int count;
    int64_t sizes[MAX_DIM_SIZES];
} Override;

struct InputOverrides {
    GArray *shapes, *dtypes, *dims, *sizes; /* of Override */
    bool lenient;
    CustomOps *ops;
};
