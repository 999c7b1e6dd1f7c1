/* A TorchScript file holds no graph, only code. hone follows that code with symbolic tensors, and
 * each operator that it meets adds to the graph. Everything here fails through the builder. */
#pragma once

#include "compiler/readers/torch/archive.h"
#include "compiler/readers/torch/aten.h"
#include "compiler/readers/torch/pickle.h"
#include "compiler/readers/torch/script/syntax.h"

/* A step is a term parsed or evaluated, or an item copied. ResNet-50 takes about 30,000. */
enum { MAX_STEPS = 1 << 23, OPERATOR_STEPS = 32, MAX_NESTING = 1000 };

#define HOW_TO_EXPORT                                                                              \
    "save the model with torch.export.save(torch.export.export(model, inputs), \"model.pt2\")"

/* The folder of the inputs that a module was traced with. Their elements are not saved. */
#define EXAMPLES "traced_inputs"

typedef enum {
    OBJECT_LIST,     /* or a tuple, which has a `name` if its fields do */
    OBJECT_DICT,     /* the items are key, value, key, value... */
    OBJECT_INSTANCE, /* of the class `name` */
    OBJECT_NAME,     /* dotted, of a namespace, an operator, a function or a class */
} ObjectKind;

/* What an ATEN_OBJECT points to. Code may change a list, so only operators see ATEN_LIST. */
typedef struct {
    ObjectKind kind;
    const char *name;
    GArray *items; /* of Aten */

    const char *path;     /* of what was saved, as "layer1.0.conv1"; NULL for what the code made */
    const char *folder;   /* of its tensors' storages */
    const Pickled *state; /* an instance's, until it is first used */
    GHashTable *saved;    /* attributes not yet loaded: from names to Pickled */
    GHashTable *attributes;
} Object;

/* A function, a method, a class or a class's constant, and the entry that it is in. */
typedef struct {
    const Syntax *syntax;
    const char *file;
} Definition;

typedef struct {
    Builder *b;
    Archive *archive;
    GPtrArray *objects, *pickles;
    GHashTable *sources; /* from entries to Source */
    GHashTable *scopes;  /* from blocks to tables of what they define */
    GHashTable *loaded;  /* from Pickled to Aten, so that what was shared stays so */
    const Pickled *constants;
    int64_t steps;
    int nesting;
    int restoring; /* inside __setstate__, which may change what was saved */

    /* For messages. */
    const char *module, *file;
    int line;
} Script;

/* ---- script.c ---- */

Script *script_new(Builder *b, Archive *archive);
void script_free(Script *s);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Script, script_free)

/* These fail at the current line and return None: the first for a fault in the file, and the
 * second, which says how to export, for code that PyTorch could run. */
#define script_fail(s, ...) script_stop(s, HONE_INPUT, __VA_ARGS__)
#define script_refuse(s, ...) script_stop(s, HONE_UNSUPPORTED, __VA_ARGS__)
Aten script_stop(Script *s, hone_status status, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Both return whether there is still no error. After entering, lower `nesting` again. */
bool script_spend(Script *s, int64_t steps);
bool script_enter(Script *s);

/* "first.second", or `second` alone after an empty first. */
const char *script_join(Script *s, const char *first, const char *second);

Aten object_new(Script *s, ObjectKind kind, const char *name);
Aten list_new(Script *s, const Aten *items, int count);

/* NULL for anything else. */
Object *object_of(Aten x, ObjectKind kind);

static inline Aten *object_items(const Object *object) {
    return (Aten *)(void *)object->items->data;
}

/* Fails if the change would have to outlast the run. */
bool object_may_change(Script *s, const Object *object);

/* A bool or an int, which must be known now. */
int64_t script_integer(Script *s, Aten x, const char *what);

/* ---- definitions.c; `syntax` is NULL for what does not exist ---- */

/* "__torch__.models.Net", from code/__torch__/models.py. */
Definition find_definition(Script *s, const char *name);
Definition find_member(Script *s, const char *class_name, const char *name);

/* The position of a named tuple's field, or -1. */
int find_field(Script *s, const char *class_name, const char *name);

/* "aten::add" for "torch.add", and NULL for a name that is no operator's. */
const char *operator_name(Script *s, const char *dotted);

/* Fails, naming this unknown operator and any others that the file's modules call. */
void fail_unknown_operators(Script *s, const char *name);

/* ---- load.c ---- */

/* The root of the pickle in an entry; NULL after a failure. */
const Pickled *load_pickle(Script *s, const char *entry);
Aten load_value(Script *s, const Pickled *item, const char *folder, const char *path);

/* False if the instance has none of that name. */
bool instance_attribute(Script *s, Object *instance, const char *name, Aten *value);
void instance_set(Script *s, Object *instance, const char *name, Aten value);

/* ---- tensors.c ---- */

/* From a call of _rebuild_tensor_v2 or _rebuild_qtensor. */
Aten load_tensor(Script *s, const Pickled *call, const char *folder, const char *path);

/* A quantised layer's parameters, as its prepack operator returns them. */
Aten load_packed(Script *s, const char *class_name, Aten state);

/* ---- interpreter.c ---- */

typedef struct {
    int count;
    Aten *values;
    const char **names; /* NULL, or with NULL for those given by position */
} Arguments;

/* `self` is None for a plain function. */
Aten call_function(Script *s, Definition function, Aten self, Arguments arguments);

/* An expression that uses no variables. */
Aten evaluate_constant(Script *s, const Syntax *x);

/* ---- operators.c and builtins.c ---- */

Aten call_operator(Script *s, const char *name, Arguments arguments);

/* The language's own operators on lists, dictionaries and strings. False if none applies. */
bool call_builtin(Script *s, const char *name, Arguments arguments, Aten *result);
bool is_builtin(const char *name);
