/* Fourier transforms. A signal's last axis holds a real number, or the two parts of a complex one.
 */
#pragma once

#include "compiler/readers/lowering/shapes.h"

/* x[outer,n,inner,1 or 2] -> [outer,bins,inner,2], with n cut or padded to `length`. One side is
 * the first length / 2 + 1 bins; its inverse is real, and has 1 in place of 2. */
Value *build_fourier(Builder *b, Value *x, Dim length, bool inverse, bool one_sided);

/* x[batch,samples,1 or 2] and window[length] or NULL -> [batch,frames,bins,2] */
Value *build_stft(Builder *b, Value *x, Dim step, Dim length, Value *window, bool one_sided);

/* frames[batch,count,length] -> [batch,samples]: their sum, when each starts a step later. */
Value *build_overlap_add(Builder *b, Value *frames, Dim step);
