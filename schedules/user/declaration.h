/* What the `#pragma hone` lines of a user's kernel declare. docs/kernels.md has the syntax. */
#pragma once

#include "base/runtime/hone_device.h"
#include "ir/parse.h"
#include "schedules/operators/operator.h"
#include "schedules/space/space.h"
#include "schedules/user/unit.h"

typedef struct {
    const char *name;
    int64_t value;
} Size;

typedef struct {
    Operand operand;
    const Directive *origin;
    bool by_value;  /* an input without axes */
    bool has_value; /* ... that is not random: */
    double real;
    int64_t integer;
} Argument;

typedef struct {
    const Directive *origin;
    bool is_flags;    /* its words go to the compiler, and it is not a macro */
    int64_t *meaning; /* of each word in a constraint; NULL for a knob of numbers */
} KnobNote;

typedef struct {
    const Directive *origin;
    Expr condition;
} Constraint;

/* One of the user's functions. */
typedef struct {
    const char *name; /* NULL if there is none */
    const Directive *origin;
} Callee;

/* Of a device's grid or work-group: expressions over the knobs, or NULL for an axis of 1. */
typedef struct {
    const Directive *origin; /* NULL if it is not declared */
    Expr at[HONE_GRID_AXES];
} Extents;

/* Starts as zeros. It points into the pragmas that it was read from. */
typedef struct {
    GStringChunk *strings; /* owns the names below */
    Interner *interner;    /* its symbol i is knob i */
    Callee kernel, reference, setup;
    const char *data; /* the path of an .npz, or NULL */
    int size_count, argument_count;
    Size sizes[MAX_KEYS];
    Argument arguments[MAX_OPERANDS]; /* in the order of the call */
    Space *space;                     /* the knobs and their defaults, without constraints */
    KnobNote notes[MAX_KNOBS];
    GHashTable *words;   /* every identifier among the knobs' values, to its number from 1 */
    GArray *constraints; /* of Constraint */
    GPtrArray *flags;    /* for every build; not owned */
    Tolerance tolerance; /* NAN where not declared */
    double flops;
    Extents grid, block;
    bool any_text; /* as in its Sizing */
} Declaration;

/* What replaces the sizes that the pragmas give: at most one of the first two. */
typedef struct {
    const char *const *overrides; /* NAME=VALUE, ending with NULL; other names are ignored */
    const int64_t *values;        /* of every size, in order */
    bool any_text;    /* a quoted value of a knob is any text, rather than compiler flags */
    bool any_default; /* if the first values break a constraint, another setting is the default */
} Sizing;

bool declaration_read(Declaration *declaration, const GPtrArray *pragmas, const Sizing *sizing,
                      GError **error);
void declaration_clear(Declaration *declaration);

/* The position of the size of that name; or -1. */
int declaration_find_size(const Declaration *declaration, const char *name);

/* Evaluates an expression over sizes. */
bool declaration_constant(const Declaration *declaration, const char *text, int64_t *value,
                          GError **error);
