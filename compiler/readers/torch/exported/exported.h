/* The parts of the reader of .pt2 files. Jansson gives NULL or 0 for whatever a file lacks, so the
 * reader asks freely, and complains where it needs an answer. */
#pragma once

#include "base/json.h"
#include "compiler/readers/torch/aten.h"
#include "compiler/readers/torch/reader.h"

enum { EXPORTED_MAX_NODES = 1000000, EXPORTED_MAX_NESTING = 32, EXPORTED_MAX_JSON = 256 << 20 };

/* The names of one graph. A nested graph sees only its own inputs. */
typedef struct {
    Builder *b;
    const json_t *graph;
    GHashTable *values; /* name to Aten */
    int depth, *nodes_read;
} Frame;

Frame frame_new(Builder *b, const json_t *graph, int depth, int *nodes_read);
void frame_clear(Frame *frame);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Frame, frame_clear)

/* What an Argument of the file stands for. */
Aten frame_read(const Frame *frame, const json_t *argument);

/* The name in an Argument that is one tensor or run-time number; otherwise NULL. */
const char *argument_name(const json_t *argument);

/* Gives a value, or a list of them, the names in an Argument. */
void frame_define(Frame *frame, const json_t *argument, Aten value);

/* Builds the graph's nodes. */
void frame_run(Frame *frame);

/* The kind of a node's input that is not passed by name. */
enum { POSITIONAL = 1 };

/* The operator that a node stands for, if it only wraps one that writes to its arguments. */
const char *wrapped_target(const json_t *node);

/* Builds the node and defines its outputs, if the user defines the operator of that name. */
bool read_custom(Frame *frame, const json_t *node, const char *name);

/* Fails if the graph or one inside it has unknown operators, and lists them all. */
void require_known_targets(Builder *b, const json_t *graph);

/* The file numbers types in its own way. */
DType exported_dtype(Builder *b, const json_t *number);

/* False unless the sizes, strides and offset of a TensorMeta are all fixed. Leaves the type. */
bool exported_layout(const json_t *meta, StoredTensor *layout);

/* An entry of the archive, parsed; NULL after a failure. */
json_t *exported_json(Builder *b, Archive *archive, const char *name);

/* Defines the graph's inputs that are parameters, buffers and constants. */
void define_weights(Frame *frame, Archive *archive, const json_t *specs);

/* A pickled weight, as a list of the names and the tensors that it holds. */
Aten read_subclass(Builder *b, Archive *outer, const char *entry, const char *name);

/* Adds the others to the graph, with checks of the sizes that they were exported for. */
void define_inputs(Frame *frame, const json_t *program, const InputOverrides *overrides);

/* One size of a tensor in SymPy's terms; "" if it is fixed. */
const char *size_formula(const Frame *frame, const char *name, int axis);

/* Checks the conditions on the inputs under which the graph was traced. */
void require_guards(const Frame *frame, const json_t *program);

enum { CONDITION_MAX_TEXT = 1 << 16, CONDITION_MAX_NESTING = 200 };

/* Steps over a name in a condition and gives its value, or NULL. */
typedef Expr ConditionLeaf(const char **at, void *context);

typedef struct {
    Expr holds;   /* NULL if the text cannot be followed */
    Expr defined; /* Python would raise no error, and no integer passes 2^62 */
} Condition;

Condition parse_condition(Builder *b, const char *text, ConditionLeaf *leaf, void *context);

/* How `forward` was called. */
typedef struct {
    const json_t *names, *tuples; /* of the arguments; the fields of each named tuple */
    json_t *trees, *leaves;       /* a pytree for each argument; an InputSpec for each leaf */
} CallSignature;

CallSignature call_signature_new(const json_t *module);
void call_signature_clear(CallSignature *call);

/* Steps over a path such as L['batch']['ids'], and gives that input's Argument, or NULL. */
const json_t *parse_input_path(const CallSignature *call, const char **at);

/* Steps over Symbol('s0', positive=True, integer=True) and gives its name, or NULL. */
const char *parse_symbol(Builder *b, const char **at);

/* Steps over the text, if it comes next. */
bool skip_text(const char **at, const char *text);

/* The member at the end of a path of keys. */
#define member(json, ...) member_at(json, (const char *const[]){__VA_ARGS__, NULL})
json_t *member_at(const json_t *json, const char *const *keys);

/* "" for anything but a string. */
const char *text_of(const json_t *json);
