/* ONNX's activation functions, which are operators and also the gates of recurrent layers. */
#pragma once

#include "compiler/readers/lowering/recurrent.h"

typedef struct {
    const char *name;
    GateFunction function;     /* with the default parameters */
    const char *parameters[2]; /* the names of those that it has */
} NamedActivation;

/* NULL for an unknown name; case does not matter. */
const NamedActivation *activation_named(const char *name, size_t length);
