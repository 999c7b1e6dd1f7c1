/* One node while it is matched with its definition. */
#pragma once

#include "compiler/readers/custom/call.h"
#include "compiler/readers/custom/definition.h"

/* What the node has for a formal. */
typedef struct {
    Value *value;             /* that it reads, or for an output overwrites; or NULL */
    CustomArgument *argument; /* where that is from; NULL for a declared value */
    int result;               /* its place among the node's results, or -1 */
} Actual;

typedef struct {
    Builder *b;
    const CustomOp *op;
    CustomCall *call;
    Signature open; /* with its sizes free */
    Actual actuals[MAX_OPERANDS];
    Dim sizes[MAX_KEYS]; /* in the graph's terms; NULL until known */
} Binding;

/* Fills in the actuals, and the sizes that arguments name. Ranks and types then agree. */
void bind_arguments(Binding *binding);

/* Fills in the other sizes. Whether all the extents agree with them is not checked. */
void solve_sizes(Binding *binding);

/* A dimension of the signature in the graph's terms. The sizes that it uses must be known. */
Dim bound_dim(const Binding *binding, const Signature *signature, Dim dim);

/* What the model says of a formal that is a result; or NULL. */
const DeclaredInput *declared_result(const Binding *binding, int formal);

/* "input 1 is f32[4,5], but min_plus.formula:4 declares b as f32[K][N]" */
char *describe_mismatch(const Binding *binding, int formal, bool as_result);
