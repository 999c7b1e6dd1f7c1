/* What defines an operator, with formulas and kernels made alike. */
#pragma once

#include "compiler/readers/custom/ops.h"
#include "ir/formula/formula.h"

typedef struct {
    const char *name;
    int64_t value;
    Dim dim;  /* the value, or if the size is free a symbol */
    Dim rule; /* how it is declared in terms of other sizes; or NULL */
} FormalSize;

/* An input or output, as it is declared. */
typedef struct {
    const char *name, *file;
    int line;
    OperandRole role;
    int position; /* among the workload's operands */
    DType dtype;
    Shape shape;
    Expr preset; /* the declared value of a scalar, or NULL */
} Formal;

/* A definition at some sizes. Size i is the workload's key i. */
typedef struct {
    Interner *interner;
    Formula *formula; /* NULL for a kernel; otherwise it owns the interner */
    Workload workload;
    int size_count, formal_count;
    FormalSize sizes[MAX_KEYS];
    Formal formals[MAX_OPERANDS]; /* in the order declared */
} Signature;

/* Takes the formula, and leaves the workload as it is. */
void signature_of_formula(Formula *formula, const char *path, Signature *signature);
void signature_clear(Signature *signature);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Signature, signature_clear)

/* With the settings as in formula_parse. Errors start with the file and the line. */
typedef bool SignatureReader(const CustomOp *op, const SizeSetting *settings, Signature *signature,
                             GError **error);
SignatureReader formula_signature, kernel_signature;

/* A --size. */
typedef struct {
    char *name;
    int64_t value;
    bool used;
} GivenSize;

struct CustomOp {
    char *entry; /* as the user gave it */
    char *name;
    const char *path;
    SignatureReader *read;
    char *text;      /* of a formula */
    Workload kernel; /* at its declared sizes */
    GArray *given;   /* of GivenSize, which all operators share */
    bool used;
};
