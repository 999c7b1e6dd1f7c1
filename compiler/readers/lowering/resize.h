/* Resizing along any axes, with scales and sizes that may be known only at run time. */
#pragma once

#include "compiler/readers/lowering/interpolate.h"

/* How an output position maps to the input, as ONNX's Resize defines them. */
typedef enum {
    MAP_HALF_PIXEL,
    MAP_HALF_PIXEL_SYMMETRIC,
    MAP_PYTORCH_HALF_PIXEL,
    MAP_ALIGN_CORNERS,
    MAP_ASYMMETRIC,
    MAP_TF_HALF_PIXEL,
    MAP_CROP,
    MAP_STEPS, /* PyTorch's: as ASYMMETRIC and TF_HALF_PIXEL, but multiplying by 1 / scale */
    MAP_CENTRED_STEPS,
} CoordinateMap;

typedef enum {
    ROUND_HALF_DOWN,
    ROUND_HALF_UP,
    ROUND_FLOOR,
    ROUND_CEIL,
    ROUND_CEIL_IF_SHRINKING,
} Rounding;

typedef struct {
    Dim size;        /* of the result */
    Expr scale;      /* f64 */
    Expr start, end; /* f32, with MAP_CROP: the part of the input to take, from 0 to 1 */
} ResizedAxis;

typedef struct {
    Interpolation mode;
    CoordinateMap map;
    Rounding rounding;
    double cubic_a;
    bool antialias;       /* widen the filter when shrinking */
    bool exclude_outside; /* drop taps beyond the edge, rather than repeat the edge */
    double outside;       /* with MAP_CROP, the value beyond the input */
    ResizedAxis axes[MAX_RANK];
} Resize;

/* floor(size * scale), where the scale must be positive. */
Dim build_scaled_size(Builder *b, Dim size, Expr scale);

Value *build_resize(Builder *b, Value *x, const Resize *resize);

/* Where output position `at` of `count` falls in an axis of `size`, when a crop spreads them from
 * `start` to `end`. The result has the type of `start`. */
Expr expr_crop_position(Expr at, Dim count, Dim size, Expr start, Expr end);

/* 0 <= position <= size - 1 */
Expr expr_position_inside(Expr position, Dim size);
