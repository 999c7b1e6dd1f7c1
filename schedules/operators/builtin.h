/* The built-in operators, with what is fused into them. All are row-major, and f32 unless they
 * have a dtype.
 *
 * dense m n k                 x[m,k] w[n,k] -> y[m,n]
 * batch_matmul b m n k        x[b,m,k] w[b,k,n] -> y[b,m,n]
 * conv2d n h w c f kernel ... x[n,h,w,c] w[f,kh,kw,c/groups] -> y[n,oh,ow,f]
 * conv3d n d h w c f kernel kernel_d ...
 *                             x[n,d,h,w,c] w[f,kh,kw,kd,c/groups] -> y[n,od,oh,ow,f]
 *     These four may take bias[channels] and then residual[as y], in that order after w.
 * dense with weights=...
 *     w is in the strips of kernels/hone_strips.h. With round_x=1, each group of a row of x is
 * first rounded to whole 127ths of its largest magnitude, or is NaN if any of it is not finite.
 * dense and conv2d with dtype=u8 or i8
 *     x and the residual have that type, and w is i8. After w come scale[channels] unless out=i32,
 *     the bias, the residual, and quant[9] as kernels/hone_quant.h lists it. With out=i32, y is the
 *     sum of (x - x_zero) * w, where the padding adds nothing. Otherwise, in f32:
 *         u = sum * scale + bias
 *         u = round(clamp(u, sum_low, sum_high)) * sum_scale      if residual=after
 *         u = clamp(u + (residual - residual_zero) * residual_scale, low, high)
 *     and y is u for out=f32, or round(u) + y_zero saturated to x's type. Ties round to even.
 *     With out=f32, residual=real adds an f32 residual as it is, and act follows the clamp.
 * max_pool, avg_pool n h w c kernel ...
 *                             x[n,h,w,c] -> y[n,oh,ow,c]; avg_pool divides by the cells inside the
 *                             image, or by the whole window with count_pad=1
 * softmax m n                 x[m,n] -> y[m,n], along n
 * layer_norm m n              x[m,n] scale[n] bias[n] -> y[m,n]; with rms=1 the mean is taken as 0
 * moments n m c               x[n,m,c] -> y[n,2,c]: the mean and the variance along m, both NaN if
 *                             any term is not finite
 * attention b heads m n k     q[b,m,heads,k] key[b,n,heads,k] v[b,n,heads,k], and with mask=1 an
 *                             additive mask[b,m,n] -> y[b,m,heads,k]: softmax(scale q.key + mask) v
 *     With share=s, key and v have heads/s heads, each of which serves s consecutive ones of q.
 *     With cache=f16 or bf16, key and v have that type.
 *     A call may bring other layouts, a scale and rules: see kernels/hone_arguments.h.
 */
#pragma once

#include "schedules/kernels/hone_names.h"
#include "schedules/workload.h"

/* Where their workloads keep each size. One row of operators.c says all else about a key. */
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
    KEY_SHARE,
    KEY_RMS,
    KEY_BIAS,
    KEY_RESIDUAL, /* RESIDUAL_... */
    KEY_ACT,      /* an Activation */
    KEY_DTYPE,    /* STORED_... */
    KEY_OUT,      /* OUT_... */
    KEY_WEIGHTS,  /* WEIGHTS_... */
    KEY_GROUP,
    KEY_ZEROS, /* ZEROS_... */
    KEY_LIMIT,

    /* No operator has two of these. */
    KEY_ROUND_X = KEY_COUNT_PAD,
    KEY_CACHE = KEY_COUNT_PAD, /* CACHE_... */

    /* The depth of conv3d, in keys that no convolution has otherwise. */
    KEY_D = KEY_HEADS,
    KEY_KERNEL_D = KEY_MASK,
    KEY_STRIDE_D = KEY_SHARE,
    KEY_PAD_FRONT = KEY_COUNT_PAD,
    KEY_PAD_BACK = KEY_RMS,
    KEY_DILATION_D = KEY_GROUP,
} Key;

extern const Operator OP_DENSE, OP_BATCH_MATMUL, OP_CONV2D, OP_MAX_POOL, OP_AVG_POOL, OP_SOFTMAX,
    OP_LAYER_NORM, OP_ATTENTION, OP_DENSE_INT8, OP_CONV2D_INT8, OP_CONV3D, OP_MOMENTS;

/* The output height and width of a convolution or pooling; 0 or less if the window does not fit. */
int64_t window_output_height(const Workload *workload);
int64_t window_output_width(const Workload *workload);

/* The same of the depth, and the kernel's size along it. Both are 1 for images. */
int64_t window_output_depth(const Workload *workload);
int64_t window_taps(const Workload *workload);

/* The number of terms in each output of a product or a convolution. */
double product_terms(const Workload *workload);

/* The type of an attention's keys and values. */
DType attention_cache_type(const Workload *workload);

/* The rows that share the weights: m, or the pixels of the output. */
int64_t workload_rows(const Workload *workload);
