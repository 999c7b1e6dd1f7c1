/* A node of a model whose operator the user defines, for the readers to build. */
#pragma once

#include "compiler/readers/custom/ops.h"
#include "compiler/readers/reader.h"

typedef enum {
    PASS_BY_POSITION,
    PASS_BY_NAME,
    PASS_EITHER_WAY, /* by name, if the definition has that name */
    PASS_TO_WRITE,   /* by position among what the definition writes */
} Passing;

typedef struct {
    const char *name; /* may be NULL, unless it is passed by name */
    Passing passing;
    Value *value;    /* NULL for an input that is left out, or a text or the like that has a name */
    bool is_literal; /* numbers in the model's text: they take the declared type, or give a size */
    Value *written;  /* set by the call: what it leaves in this argument, or NULL */
} CustomArgument;

enum { UNKNOWN_RESULTS = -1 };

typedef struct {
    CustomArgument *arguments;
    int argument_count;
    bool may_write; /* outputs that are not among the results go to arguments, as in PyTorch */

    /* How many the model expects; the call replaces UNKNOWN_RESULTS. What the model says of each is
     * optional. */
    int result_count;
    const DeclaredInput *declared;
    Value *results[MAX_OPERANDS];
} CustomCall;

/* NULL unless the user defines an operator of this name. */
const CustomOp *custom_op_named(const Builder *b, const char *name);

/* Fills in the results, unless the builder fails. */
void build_custom(Builder *b, const CustomOp *op, CustomCall *call);
