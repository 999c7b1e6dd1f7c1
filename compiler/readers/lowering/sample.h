/* Sampling images x[n,c,...] at places that come from data: boxes, grids and offsets. */
#pragma once

#include "compiler/readers/lowering/interpolate.h"

/* boxes[r,4] and the image that each is in, images[r] -> [r,c,height,width] */
typedef struct {
    Value *boxes, *images;
    Dim height, width;
} Crops;

typedef struct {
    double scale;    /* from the boxes' units to pixels */
    int64_t samples; /* along each side of a cell; 0 for one to each pixel */
    bool half_pixel; /* otherwise boxes are unshifted, and at least a pixel wide */
    bool maximum;    /* the greatest weighted corner, rather than the mean */
} RoiAlign;

/* Boxes are x1, y1, x2, y2. */
Value *build_roi_align(Builder *b, Value *x, const Crops *crops, const RoiAlign *align);
Value *build_roi_max_pool(Builder *b, Value *x, const Crops *crops, double scale);

/* Boxes are y1, x1, y2, x2, from 0 to 1. `mode` is nearest or linear. */
Value *build_crop_and_resize(Builder *b, Value *x, const Crops *crops, Interpolation mode,
                             double outside);

/* grid[n,...,spatial axes] holds positions from -1 to 1, the last axis of x first. Any border but
 * constant and edge mirrors about those ends. */
Value *build_grid_sample(Builder *b, Value *x, Value *grid, Interpolation mode, Border border,
                         bool align_corners);

/* The convolution of x with w[f,c/groups,...], where each tap is moved by its entry of
 * offsets[n,offset groups * taps * spatial axes,...] and scaled by that of the mask, if any. */
Value *build_deform_conv(Builder *b, Value *x, Value *w, Value *offsets, Value *mask,
                         const Window *window, int64_t groups, int64_t offset_groups);
