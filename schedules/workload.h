/* A workload: one operator at fixed sizes, with what is fused into it. All are row-major, and
 * f32 unless they have a dtype.
 *
 * dense m n k                 x[m,k] w[n,k] -> y[m,n]
 * batch_matmul b m n k        x[b,m,k] w[b,k,n] -> y[b,m,n]
 * conv2d n h w c f kernel ... x[n,h,w,c] w[f,kh,kw,c/groups] -> y[n,oh,ow,f]
 *     These three may take bias[channels] and then residual[as y], in that order after w.
 * dense and conv2d with dtype=u8 or i8
 *     x and the residual have that type, and w is i8. After w come scale[channels] unless out=i32,
 *     the bias, the residual, and quant[9] as kernels/hone_quant.h lists it. With out=i32, y is the
 *     sum of (x - x_zero) * w, where the padding adds nothing. Otherwise, in f32:
 *         u = sum * scale + bias
 *         u = round(clamp(u, sum_low, sum_high)) * sum_scale      if residual=after
 *         u = clamp(u + (residual - residual_zero) * residual_scale, low, high)
 *     and y is u for out=f32, or round(u) + y_zero saturated to x's type. Ties round to even.
 * max_pool, avg_pool n h w c kernel ...
 *                             x[n,h,w,c] -> y[n,oh,ow,c]; avg_pool divides by the cells inside the
 *                             image, or by the whole window with count_pad=1
 * softmax m n                 x[m,n] -> y[m,n], along n
 * layer_norm m n              x[m,n] scale[n] bias[n] -> y[m,n]
 * attention b heads m n k     q[b,m,heads,k] key[b,n,heads,k] v[b,n,heads,k], and with mask=1 an
 *                             additive mask[b,m,n] -> y[b,m,heads,k]: softmax(scale q.key + mask) v
 *     A call's `strides`, unless NULL, replace these layouts: for each of q, key, v, mask and y
 *     (always five), the elements between batches, between heads and between rows. A stride of 0
 *     broadcasts; the last axis is always contiguous. Its `rules` are in hone_rules.h.
 */
#pragma once

#include "base/tensor.h"

typedef enum {
    KEY_B,
    KEY_HEADS,
    KEY_M,
    KEY_N,
    KEY_K,
    KEY_H,
    KEY_W,
    KEY_C,
    KEY_F,
    KEY_KERNEL_H,
    KEY_KERNEL_W,
    KEY_STRIDE_H,
    KEY_STRIDE_W,
    KEY_PAD_TOP,
    KEY_PAD_LEFT,
    KEY_PAD_BOTTOM,
    KEY_PAD_RIGHT,
    KEY_DILATION_H,
    KEY_DILATION_W,
    KEY_GROUPS,
    KEY_COUNT_PAD,
    KEY_MASK,
    KEY_BIAS,
    KEY_RESIDUAL, /* a Residual */
    KEY_ACT,      /* an Activation */
    KEY_DTYPE,    /* a Stored */
    KEY_OUT,      /* an IntegerOutput */
    KEY_LIMIT,
} Key;

/* A set of keys, one bit for each. */
typedef uint32_t KeySet;
#define KEY_BIT(key) ((KeySet)1 << (key))

/* Whether the residual is added before the activation or after it. */
typedef enum { RESIDUAL_NONE, RESIDUAL_BEFORE, RESIDUAL_AFTER } Residual;

typedef enum { STORED_F32, STORED_U8, STORED_I8 } Stored;
typedef enum { OUT_SAME, OUT_F32, OUT_I32 } IntegerOutput;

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

typedef struct Operator Operator;
extern const Operator OP_DENSE, OP_BATCH_MATMUL, OP_CONV2D, OP_MAX_POOL, OP_AVG_POOL, OP_SOFTMAX,
    OP_LAYER_NORM, OP_ATTENTION, OP_DENSE_INT8, OP_CONV2D_INT8;

typedef struct {
    const Operator *op;
    int64_t size[KEY_LIMIT];
} Workload;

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
    bool cold;    /* the input's weights exceed the cache, so these arrive from memory */
} Task;

/* Optional keys at their defaults, and the required ones 0. */
Workload workload_new(const Operator *op);

/* Checks that the sizes are in range and agree with each other. */
bool workload_check(const Workload *workload, GError **error);

/* Parses and checks a workload as users type it. */
bool workload_parse(const char *text, Workload *workload, GError **error);

/* The canonical spelling, which keys the records. */
char *workload_format(const Workload *workload);

/* What a message calls it: where the user declared it, or else its spelling. */
char *workload_label(const Workload *workload);

/* The workloads of a text file in order, repeats included, as a GArray of Workload. */
GArray *workload_read_file(const char *path, GError **error);

const char *workload_operator_name(const Workload *workload);
bool workload_equal(const Workload *a, const Workload *b);

/* Fills in the operands, inputs first, and returns how many there are. */
int workload_operands(const Workload *workload, Operand operands[MAX_OPERANDS]);

/* Floating-point operations by the direct method, and the bytes of all operands. */
double workload_flops(const Workload *workload);
double workload_bytes(const Workload *workload);

/* The rows that share the weights: m, or the pixels of the output. */
int64_t workload_rows(const Workload *workload);

/* The sizes that every template of the operator can take at run time, from 1 upwards: m of dense;
 * b, m, n and k of batch_matmul; n, h and w of conv2d and pooling; m and n of softmax and
 * layer_norm; b, m and n of attention. */
KeySet workload_free_keys(const Workload *workload);

/* How unlike two workloads are: 0 when equal, about 1 for each doubling of a size, and INFINITY
 * when a schedule of one says nothing about the other. */
double workload_distance(const Workload *a, const Workload *b);
