/* Calls of operators that the user defines. */
#pragma once

#include "compiler/readers/custom/call.h"
#include "compiler/readers/torch/aten.h"

/* By a name such as "acme::min_plus.default", with its overload or without; or NULL. */
const CustomOp *aten_custom_op(const Builder *b, const char *name);

typedef struct {
    Aten value;
    const char *name; /* NULL if the file does not say */
    bool by_name;
    bool is_written; /* the file says so, but not where it stands among the others */
} AtenArgument;

/* Writes to the arguments that the operator changes, and returns the list of its results. The last
 * two are as in a CustomCall. */
Aten aten_call_custom(Builder *b, const CustomOp *op, const AtenArgument *arguments, int count,
                      int result_count, const DeclaredInput *declared);
