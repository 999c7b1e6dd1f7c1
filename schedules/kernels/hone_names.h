/* The numbers that hone and the kernels must agree on. Words are in the order of their spellings.
 * Those that kernels test with #if are macros. */
#ifndef HONE_NAMES_H
#define HONE_NAMES_H

/* RESIDUAL: whether it is added before the activation or after it. Only 8-bit workloads,
 * whose residual is otherwise of 8 bits too, take a real one. */
enum { RESIDUAL_NONE, RESIDUAL_BEFORE, RESIDUAL_AFTER, RESIDUAL_REAL };

typedef enum {
    ACT_NONE,
    ACT_RELU,
    ACT_RELU6,
    ACT_SIGMOID,
    ACT_TANH,
    ACT_SILU,
    ACT_GELU,
    ACT_GELU_TANH,
    ACT_HARDSIGMOID, /* clamp(x / 6 + 1 / 2, 0, 1) */
    ACT_HARDSWISH,
    ACT_LIMIT,
} Activation;

/* DTYPE and OUT: the types of x and y. */
#define STORED_F32 0
#define STORED_U8 1
#define STORED_I8 2
#define OUT_SAME 0
#define OUT_F32 1
#define OUT_I32 2

/* CACHE: the type of attention's keys and values. */
#define CACHE_F32 0
#define CACHE_F16 1
#define CACHE_BF16 2
#define MOST_HALF_CACHE_DEPTH 1024 /* of a head, since four keys are widened on the stack */

/* TERMS: a lane multiplies a pair of 16-bit integers at once, or a quad of bytes. */
#define PAIRS 2
#define QUADS 4

/* The knobs KEEP, SPLIT and PREFETCH of products. */
enum { KEEP_PANEL, KEEP_ROWS };
enum { SPLIT_ROWS, SPLIT_COLUMNS };
enum { PREFETCH_NONE, PREFETCH_NEXT, PREFETCH_NEAR };

#define LINE_BYTES 64
#define LINE_FLOATS 16
#define HONE_OWN_BYTES 2816   /* that a nest keeps for each thread, before those for its members */
#define MOST_UNROLLED 32      /* trips of a loop that is marked UNROLLED */
#define MOST_COPIED_DEPTH 512 /* of a block whose rows gemm copies with PACK_X */

#endif
