/* What the code that reads one operator sees, and the tables that enrol it. */
#pragma once

#include "compiler/readers/onnx/items.h"
#include "compiler/readers/onnx/sub_byte.h"
#include "compiler/readers/onnx/tensors.h"

typedef struct Scope Scope;

/* `in` and `out` have at least this many entries, so optional ones need no check of the count. */
enum { FIXED_OPERANDS = 9, VARIADIC = INT32_MAX };

/* One node, while it is being read. */
typedef struct Op {
    Builder *b;
    ModelFiles *files;
    const NodeProto *node;
    const Scope *scope;
    Choices *choices;
    int version; /* of the operator set */
    int variant; /* from the table */
    Value **in;  /* NULL where an optional input is left out */
    Value **out;
    int inputs, outputs;
    bool *consulted; /* for each attribute: one that is never asked for is refused, not ignored */

    /* The call of a model-local function that this node is part of, or NULL. */
    struct Op *caller;
    const FunctionProto *function;
} Op;

/* Returns the first output, and puts any others in op->out. */
typedef Value *OpReader(Builder *b, Op *op);

/* A row serves from the version `since` until that of the next row of its name. */
typedef struct {
    const char *name; /* after its domain and a dot, if that is not ONNX's own */
    int64_t since;
    OpReader *read;
    int least_inputs, most_inputs;
    int variant;
} OpRow;

/* Each ends with an empty row. */
extern const OpRow ARITHMETIC_OPS[], ACTIVATION_OPS[], CREATION_OPS[], SHAPE_OPS[], INDEXING_OPS[],
    SELECTION_OPS[], REDUCTION_OPS[], LINEAR_OPS[], WINDOW_OPS[], NORMALIZATION_OPS[], IMAGE_OPS[],
    CONTROL_OPS[], SEQUENCE_OPS[], RECURRENT_OPS[], ATTENTION_OPS[], QUANTIZED_OPS[],
    WEIGHT_ONLY_OPS[], PACKING_OPS[], SIGNAL_OPS[], RANDOM_OPS[];

/* Whether that input of the row, which may be NULL, need not be a tensor. */
bool takes_item(const OpRow *row, int position);

/* Those of ai.onnx.ml. */
extern const OpRow FEATURE_OPS[], PREDICTOR_OPS[], TREE_OPS[];

bool wants_output(const Op *op, int position);

/* ---- Attributes. One of the wrong type fails the builder, and then reads as absent. ---- */

typedef struct {
    int count;
    const int64_t *at;
} Ints;

#define ATTRIBUTE(type) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##type

/* NULL if absent. `holder`, unless NULL, gets the node that spells it out: this one or a caller. */
const AttributeProto *attr_find(Op *op, const char *name, int type, Op **holder);

/* Accepts an attribute that does not change the result. */
void attr_ignore(Op *op, const char *name);

/* Tools keep their own notes under names that start with an underscore. */
static inline bool attr_is_note(const char *name) {
    return name[0] == '_';
}

/* Fails if the node has an attribute that its reader has not asked for. */
void attr_refuse_unknown(Op *op);

int64_t attr_int(Op *op, const char *name, int64_t otherwise);
double attr_float(Op *op, const char *name, float otherwise);
const char *attr_text(Op *op, const char *name, const char *otherwise);
Ints attr_ints(Op *op, const char *name);
Value *attr_tensor(Op *op, const char *name);

/* An integer from 1 to 2^31. With `otherwise` 0, it must be there. */
int64_t attr_positive(Op *op, const char *name, int64_t otherwise);

/* An element type. With `otherwise` DTYPE_NONE, it must be there. */
DType attr_dtype(Op *op, const char *name, DType otherwise);

/* The position of the attribute's text among the choices, of which the first is the default. */
#define attr_choice(op, name, ...)                                                                 \
    attr_choice_of(op, name, (const char *const[]){__VA_ARGS__, NULL})
int attr_choice_of(Op *op, const char *name, const char *const *choices);

/* A number or a list of numbers as an i64 or f32 tensor, or NULL. */
Value *attr_numbers(Op *op, const char *name);

/* What began as an attribute and became an input in a later version, as a tensor or NULL. */
Value *input_or_attr(Op *op, int position, const char *name);

/* The one element of a tensor; `otherwise` if that is NULL or empty. */
Expr scalar_or(Op *op, Value *x, Expr otherwise);

/* The one element of a tensor that must be there, as a size. */
Dim scalar_dim(Op *op, Value *x);

/* ---- Subgraphs ---- */

typedef struct {
    const GraphProto *graph;
    const Op *holder; /* whose scope it sees */
} Subgraph;

/* Fails unless the attribute is a graph with so many inputs and outputs. */
Subgraph attr_subgraph(Op *op, const char *name, int inputs, int outputs);

/* Builds the subgraph's nodes. Every result is filled in, also after a failure. */
void read_subgraph(const Subgraph *subgraph, Value *const *arguments, Value **results);

/* The same, where the results need not be tensors. */
void read_subgraph_items(const Subgraph *subgraph, Value *const *arguments, Value **results);

/* ---- Shared by families ---- */

/* The result of a Where, or PyTorch's if that is part of an exported atan2 of a spectrum. */
Value *settle_phase(Builder *b, Value *where);

/* The convolution that the node's attributes describe. */
Value *convolve(Builder *b, Op *op, Value *x, Value *w, Value *bias);
