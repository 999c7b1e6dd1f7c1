/* ONNX Runtime's products and embeddings whose weights alone are quantised. */
#include "compiler/graph/strips.h"
#include "compiler/readers/lowering/nibbles.h"
#include "compiler/readers/onnx/operator.h"

static int code_bits(Op *op) {
    int64_t bits = attr_int(op, "bits", 4);
    return build_expect(op->b, bits == 2 || bits == 4 || bits == 8, "bits must be 2, 4 or 8")
               ? (int)bits
               : 8;
}

static int64_t block_size(Op *op, int64_t otherwise) {
    int64_t size = attr_positive(op, "block_size", otherwise);
    bool valid = size >= 16 && (size & (size - 1)) == 0;
    return build_expect(op->b, valid, "block_size must be a power of two from 16") ? size : 16;
}

static Value *as_matrix(Builder *b, Value *x, Dim rows, Dim columns, const char *counts) {
    build_same_dim(b, value_count(x), expr_mul(rows, columns), counts);
    return build_reshape(b, x, SHAPE(rows, columns));
}

static Expr load_real(Value *x, const Expr *index) {
    return expr_cast(expr_load(x, index), DTYPE_F32);
}

/* x as f32, with a last axis of that size. */
static Value *activations(Builder *b, Value *x, Dim depth) {
    build_expect(b, x->dtype == DTYPE_F32 || dtype_is_half(x->dtype), "A must be f32, f16 or bf16");
    build_same_dim(b, size_along(b, x, -1), depth, "the inner sizes");
    return build_cast(b, x, DTYPE_F32);
}

enum { IN_A, IN_B, IN_SCALES, IN_ZEROS, IN_GROUPS, IN_BIAS };

/* [n, at least `blocks`] */
static Value *zero_points(Builder *b, Value *given, Dim n, Dim blocks, int bits) {
    const char *counts = "the counts of zero_points and of those that N and K need";
    if (!given)
        return build_filled(b, SHAPE(n, blocks), DTYPE_F32, 1 << (bits - 1));
    if (dtype_is_float(given->dtype))
        return as_matrix(b, given, n, blocks, counts);
    Dim bytes = dim_ceil_div(blocks, build_dim(b, 8 / bits));
    return build_unpacked(b, as_matrix(b, given, n, bytes, counts), bits, LOW_BITS_FIRST);
}

static Value *blocked_weights(Builder *b, Op *op, const Shape *shape) {
    int bits = code_bits(op);
    int64_t block = block_size(op, 0);
    Dim n = shape->dims[0], blocks = dim_ceil_div(shape->dims[1], build_dim(b, block));
    Value *packed = as_matrix(b, op->in[IN_B], n, dim_affine(blocks, block * bits / 8, 0),
                              "the counts of B and of the bytes that N and K need");
    Value *codes = build_unpacked(b, packed, bits, LOW_BITS_FIRST);
    Value *scales = as_matrix(b, op->in[IN_SCALES], n, blocks, "the counts of scales and blocks");
    Value *zeros = zero_points(b, op->in[IN_ZEROS], n, blocks, bits), *groups = op->in[IN_GROUPS];
    if (groups) {
        build_require(b, expr_le(shape->dims[1], value_count(groups)), "g_idx is shorter than K");
        groups = build_bounded(b, build_ravel(b, groups), blocks, "g_idx names no block");
    }
    if (b->error)
        return b->nothing;
    Index i = shape_axes(shape), group = i;
    group.at[1] =
        groups ? expr_load(groups, &i.at[1]) : expr_floor_div(i.at[1], build_dim(b, block));
    Expr steps = expr_sub(load_real(codes, i.at), load_real(zeros, group.at));
    return build_map(b, shape, expr_mul(steps, load_real(scales, group.at)));
}

static Value *read_matmul_nbits(Builder *b, Op *op) {
    enum { INT8_ACCURACY = 4 };
    Dim n = build_dim(b, attr_positive(op, "N", 0)), k = build_dim(b, attr_positive(op, "K", 0));
    bool may_round = attr_int(op, "accuracy_level", 0) == INT8_ACCURACY;
    if (attr_int(op, "weight_prepacked", 0))
        return build_fail(b, HONE_UNSUPPORTED,
                          "its weights are packed for a GPU; export the model for the CPU");
    Value *x = activations(b, op->in[IN_A], k), *w = blocked_weights(b, op, SHAPE(n, k));
    Strips strips;
    Value *y = may_round && strips_from_quantized(b, w, &strips)
                   ? build_strips_product(b, x, &strips, true)
                   : NULL;
    y = y ?: build_dense(b, x, w);
    if (op->in[IN_BIAS]) {
        expect_shape(b, op->in[IN_BIAS], SHAPE(n), "the bias");
        y = build_binary(b, EXPR_ADD, y, op->in[IN_BIAS]);
    }
    return build_cast(b, y, op->in[IN_A]->dtype);
}

static Value *code_table(Builder *b, int type) {
    g_autoptr(GBytes) bytes =
        g_bytes_new_static(HONE_CODE_TABLES[type == WEIGHTS_FP4], sizeof HONE_CODE_TABLES[0]);
    return build_constant(b, DTYPE_F32, 1, (int64_t[]){G_N_ELEMENTS(HONE_CODE_TABLES[0])}, bytes);
}

static Value *read_matmul_bnb4(Builder *b, Op *op) {
    attr_ignore(op, "training_mode");
    int64_t n = attr_positive(op, "N", 0), k = attr_positive(op, "K", 0), block = block_size(op, 0);
    int64_t kind = attr_int(op, "quant_type", -1);
    build_expect(b, kind == 0 || kind == 1, "quant_type must be 0 for FP4 or 1 for NF4");
    bool transposed = attr_int(op, "transB", 1);
    Shape shape = *SHAPE(build_dim(b, n), build_dim(b, k));
    Dim one = build_dim(b, 1);
    Value *x = activations(b, op->in[IN_A], shape.dims[transposed]);
    Value *packed = as_matrix(b, op->in[IN_B], one, build_dim(b, (n * k + 1) / 2),
                              "the counts of B and of the bytes that N and K need");
    Value *codes = build_ravel(b, build_unpacked(b, packed, 4, HIGH_BITS_FIRST));
    Value *scales =
        build_ravel(b, as_matrix(b, op->in[IN_SCALES], one, build_dim(b, (n * k - 1) / block + 1),
                                 "the counts of absmax and blocks"));
    if (b->error)
        return b->nothing;
    /* Blocks run on from one row into the next, so a row's groups may be shorter. */
    int64_t group = MIN(block, k & -k);
    Index i = shape_axes(&shape);
    Expr at = expr_add(dim_affine(i.at[0], k, 0), i.at[1]);
    Expr nth =
        expr_add(dim_affine(i.at[0], k / group, 0), expr_floor_div(i.at[1], build_dim(b, group)));
    nth = expr_floor_div(nth, build_dim(b, block / group));
    Expr code = expr_load(codes, &at), scale = load_real(scales, &nth);
    int type = kind ? WEIGHTS_NF4 : WEIGHTS_FP4;
    Strips strips;
    Value *y = transposed && strips_from_table(b, &shape, type, code, scale, &strips)
                   ? build_strips_product(b, x, &strips, false)
                   : NULL;
    if (!y) {
        Expr entry = expr_cast(code, DTYPE_I64);
        Value *w = build_map(b, &shape, expr_mul(expr_load(code_table(b, type), &entry), scale));
        y = transposed ? build_dense(b, x, w) : build_matmul(b, x, w);
    }
    return build_cast(b, y, op->in[IN_A]->dtype);
}

enum { IN_DATA, IN_INDICES };

/* Bytes hold several codes each, unless they stand for a tensor of 4-bit integers. */
static Value *table_codes(Op *op, Value *x) {
    int bits = code_bits(op);
    return sub_byte_bits(op->files, x) ? x : build_unpacked(op->b, x, bits, LOW_BITS_FIRST);
}

static Value *dequantized_table(Builder *b, Op *op) {
    Value *codes = table_codes(op, op->in[IN_DATA]), *scales = op->in[IN_SCALES];
    Value *zeros = op->in[IN_ZEROS] ? table_codes(op, op->in[IN_ZEROS]) : NULL;
    int rank = codes->shape.rank, axis = build_axis(b, attr_int(op, "quantize_axis", 1), rank);
    Dim block = build_dim(b, block_size(op, 128));
    Shape blocks = codes->shape;
    blocks.dims[axis] = dim_ceil_div(size_along(b, codes, axis), block);
    expect_shape(b, scales, &blocks, "the scales");
    if (zeros) {
        zeros = build_narrow(b, zeros, -1, build_dim(b, 0), size_along(b, scales, -1));
        expect_shape(b, zeros, &blocks, "the zero points");
    }
    if (b->error)
        return b->nothing;
    Index i = shape_axes(&codes->shape);
    Expr code = load_real(codes, i.at);
    i.at[axis] = expr_floor_div(i.at[axis], block);
    int middle = sub_byte_bits(op->files, op->in[IN_DATA]) ? 0 : 1 << (code_bits(op) - 1);
    Expr steps = expr_sub(code, zeros ? load_real(zeros, i.at) : expr_like(code, middle));
    return build_map(b, &codes->shape, expr_mul(steps, load_real(scales, i.at)));
}

/* An index out of range gives zeros. */
static Value *read_gather_block_quantized(Builder *b, Op *op) {
    Value *table = dequantized_table(b, op),
          *indices = build_cast(b, op->in[IN_INDICES], DTYPE_I64);
    int axis = build_axis(b, attr_int(op, "gather_axis", 0), table->shape.rank);
    Dim size = size_along(b, table, axis);
    Expr index = value_load(indices);
    Expr valid = expr_inside(expr_add(index, size), dim_affine(size, 2, 0));
    Value *safe = build_map(b, &indices->shape, expr_select(valid, index, build_dim(b, 0)));
    Value *y = build_gather(b, table, safe, axis);
    if (b->error)
        return b->nothing;
    Index i = shape_axes(&y->shape);
    Expr kept = expr_select(expr_substitute(valid, i.at + axis, indices->shape.rank), value_load(y),
                            expr_number(b->interner, DTYPE_F32, 0));
    return build_map(b, &y->shape, expr_cast(kept, op->in[IN_SCALES]->dtype));
}

const OpRow WEIGHT_ONLY_OPS[] = {
    {"com.microsoft.MatMulNBits", 1, read_matmul_nbits, 3, 6, 0},
    {"com.microsoft.MatMulBnb4", 1, read_matmul_bnb4, 3, 3, 0},
    {"com.microsoft.GatherBlockQuantized", 1, read_gather_block_quantized, 3, 4, 0},
    {0},
};
