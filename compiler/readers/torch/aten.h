/* ATen's operators on the graph builder, for both of PyTorch's readers. Everything here lasts as
 * long as the builder's interner, and fails through the builder. */
#pragma once

#include "compiler/readers/lowering/quantize.h"

typedef struct AtenCall AtenCall;
typedef struct AtenTensor AtenTensor;

/* A tensor as PyTorch has it: it can be written to, and may share its memory with others. */
struct AtenTensor {
    Value *value;              /* may be out of date: read it with aten_read */
    Quantization quantization; /* if its scale is not NULL, `value` holds the stored integers */
    Value *imaginary;          /* if not NULL, the tensor is complex, and `value` its real part */
    bool wrapped;              /* a Python number held as a 0-d tensor, and promoted as a number */
    bool contiguous;           /* known to be row-major, so that reshaping it gives a view */
    bool read_only;            /* a weight: a write would have to outlast the run, so it fails */

    /* For alias.c alone. */
    AtenTensor *base;     /* what it is a view of, or NULL */
    int depth;            /* the views between it and its root, itself included */
    const AtenCall *view; /* makes it from its base */
    int part;             /* its place among that call's results, or -1 */
    int version;          /* of a root, the writes so far; of a view, those that it has seen */
    struct AtenKin *kin;  /* of a root that may or may not share memory with others */
    bool superseded;      /* an in-place operator changed its shape, and gave a new handle */
    int kin_version;      /* the writes among its kin that were its own */
};

typedef enum {
    ATEN_NONE,
    ATEN_TENSOR,
    ATEN_INT,
    ATEN_FLOAT,
    ATEN_BOOL,
    ATEN_STRING, /* also a device */
    ATEN_DTYPE,  /* an int with c10::ScalarType's number serves as well */
    ATEN_LIST,   /* or a tuple */
    ATEN_OBJECT, /* a reader's own, such as a module or packed parameters */
} AtenKind;

/* An argument or a result. All zeros is None. */
typedef struct Aten {
    AtenKind kind;
    int count; /* of a list's items; 1 if a type is complex; in an object, the reader's own tag */
    union {
        AtenTensor *tensor;
        Expr number; /* a Dim for an int, an f64 for a float, or a bool; never has axes */
        const char *text;
        DType dtype;
        struct Aten *items;
        void *object;
    };
} Aten;

/* A tensor with memory of its own. */
Aten aten_tensor(Builder *b, Value *value);
Aten aten_int(Builder *b, int64_t integer);
Aten aten_float(Builder *b, double real);
Aten aten_bool(Builder *b, bool truth);
bool aten_is_number(Aten x);
bool aten_is_quantized(Aten x);

/* An int, a float or a bool, by the expression's type. */
Aten aten_number(Builder *b, Expr number);
Aten aten_string(Builder *b, const char *text);

/* Copies the items; for NULL, they are all None. */
Aten aten_list(Builder *b, const Aten *items, int count);

/* A shape as a list of ints. */
Aten aten_sizes(Builder *b, const Shape *shape);

/* A tensor's elements as they are now. Fails for anything but a tensor. */
Value *aten_read(Builder *b, Aten x);

/* The same, or a number as a 0-d tensor. */
Value *aten_value(Builder *b, Aten x);

/* Overwrites a tensor, and so its base and their views, with a value of its type and shape. */
void aten_write(Builder *b, Aten x, Value *value);

/* Fails because the model changes `what`, which would have to outlast the run. */
void aten_refuse_state(Builder *b, const char *what);

/* The type that c10::ScalarType numbers so, with the stored type for a quantised one. Fails, by
 * name, for types that hone lacks. */
DType aten_scalar_type(Builder *b, int64_t number);

/* c10::ScalarType's number for a type. */
int aten_scalar_type_number(DType dtype);

/* DTYPE_F32 for "torch.FloatStorage"; DTYPE_NONE for a class that hone lacks. */
DType aten_storage_type(const char *name);

/* Names are written "aten::add" or "quantized::conv2d". An overload, as in "aten::add.Tensor", may
 * follow, but the arguments alone choose the form. "aten::add_" is known if "aten::add" is. */
bool aten_knows(const char *name);

/* Fails if any of the names, which may repeat, is not known, and lists them all. */
void aten_require_known(Builder *b, const char *const *names, int count);

/* `names`, unless NULL, has each argument's name, or NULL for one given by position. Several
 * results come as a list. After a failure the result is None. */
Aten aten_call(Builder *b, const char *name, const Aten *arguments, const char *const *names,
               int count);

/* ATEN(b, "aten::add", x, y) */
#define ATEN(b, name, ...)                                                                         \
    aten_call(b, name, (Aten[]){__VA_ARGS__}, NULL,                                                \
              (int)(sizeof((Aten[]){__VA_ARGS__}) / sizeof(Aten)))
