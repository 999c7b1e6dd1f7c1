/* ONNX's integers of 2 and 4 bits. Each is held in a u8 or an i8, and the reader remembers which
 * values are narrower than that. */
#pragma once

#include "compiler/readers/onnx/tensors.h"

typedef struct {
    DType dtype; /* that holds it */
    int bits;    /* 0 for any other of ONNX's types, which holds itself */
} HeldType;

HeldType held_type(int64_t number);

/* The elements of such a tensor, one to a byte. */
GBytes *sub_byte_unpack(HeldType type, GBytes *packed, int64_t count);

/* 0 unless the value is narrower than its type. */
int sub_byte_bits(const ModelFiles *files, const Value *x);
Value *sub_byte_mark(ModelFiles *files, Value *x, int bits);

/* After a node is read: refuses one that would take such an input for bytes, and marks the output
 * of one that only moves it. */
struct Op;
void sub_byte_follow(struct Op *op);
