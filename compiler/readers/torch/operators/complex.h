/* A complex tensor is two real ones. aten_read refuses it, so no other operator mistakes it. */
#pragma once

#include "compiler/readers/torch/operator.h"

typedef struct {
    Value *re, *im;
} Complex;

/* A real tensor or a number gets an imaginary part of 0. */
Complex arg_complex(const AtenCall *c, int i);
Aten complex_result(const AtenCall *c, Complex z);

/* To and from a last axis of two. */
Value *complex_join(Builder *b, Complex z);
Complex complex_split(Builder *b, Value *pairs);

bool aten_is_complex(Aten x);
bool aten_involves_complex(Aten x); /* it is such a tensor, or such a type */

/* Takes over a call with a complex tensor among its arguments, unless its row has TAKES_COMPLEX. */
Aten aten_run_complex(const AtenCall *c);
