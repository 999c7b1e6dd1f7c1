/* A workload: an operator, and a value for each of the parameters that it describes. */
#pragma once

#include "base/tensor.h"

typedef struct Operator Operator;

enum { MAX_KEYS = 32, MAX_WORKLOAD_BYTES = 72 << 10 /* a formula and its sizes */ };

typedef struct {
    const Operator *op;
    int64_t size[MAX_KEYS]; /* indexed by keys, which mean something only to the operator */
} Workload;

/* A set of keys, one bit for each. */
typedef uint32_t KeySet;
#define KEY_BIT(key) ((KeySet)1 << (key))

typedef enum { ROLE_INPUT, ROLE_WEIGHTS, ROLE_OUTPUT, ROLE_IN_OUT } OperandRole;

typedef struct {
    const char *name;
    OperandRole role; /* ROLE_WEIGHTS is an input that a schedule may want packed */
    Tensor tensor;    /* a shape without data */
} Operand;

enum { MAX_OPERANDS = 16 };

/* A workload as an input uses it. */
typedef struct {
    Workload workload;
    double count; /* calls in one run of the input */
    double calls; /* in a model's runs at each of its sizes once, however often they occur */
    bool cold;    /* the input's weights exceed the cache, so these arrive from memory */
} Task;

/* Optional keys at their defaults, and the required ones 0. */
Workload workload_new(const Operator *op);

/* Frees an operator that was made for this workload, which ends its copies and siblings too. */
void workload_close(Workload *workload);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Workload, workload_close)

/* Checks that the sizes are in range and agree with each other. */
bool workload_check(const Workload *workload, GError **error);

/* Parses and checks a built-in workload, an einsum or a nest as users type it. */
bool workload_parse(const char *text, Workload *workload, GError **error);

/* Reads a canonical spelling as a workload of `like`'s operator. False if it is not a valid one. */
bool workload_parse_sibling(const Workload *like, const char *spelling, Workload *sibling);

/* The canonical spelling, which keys the records. */
char *workload_format(const Workload *workload);

/* What a message calls it: where the user declared it, or else its brief spelling. */
char *workload_label(const Workload *workload);

/* The workloads of a text file in order, repeats included, as a GArray of Workload. */
GArray *workload_read_file(const char *path, GError **error);

bool workload_equal(const Workload *a, const Workload *b);

/* Fills in the operands, inputs first, and returns how many there are. */
int workload_operands(const Workload *workload, Operand operands[MAX_OPERANDS]);

/* Floating-point operations by the direct method, and the bytes of all operands. */
double workload_flops(const Workload *workload);
double workload_bytes(const Workload *workload);

/* The sizes that every template of the operator can take at run time, from 1 upwards. */
KeySet workload_free_keys(const Workload *workload);

/* How unlike two workloads are: 0 when equal, about 1 for each doubling of a size, and INFINITY
 * when a schedule of one says nothing about the other. */
double workload_distance(const Workload *a, const Workload *b);
