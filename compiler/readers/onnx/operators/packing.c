/* Small codes packed into words. Codes are digits of a radix, a group of them is one number, and
 * the numbers' bits lie end to end, least significant first. */
#include "compiler/readers/onnx/operator.h"

typedef struct {
    int64_t radix, digits; /* of one number */
    int bits;              /* that one number takes */
} Packing;

static Packing read_packing(Op *op) {
    int64_t bits = attr_int(op, "bits", 0), numbers = 1;
    Packing packing = {(int64_t)1 << CLAMP(bits, 0, 9), 1, 1};
    if (bits == 0)
        packing = (Packing){attr_positive(op, "radix", 0), attr_positive(op, "group_size", 0), 1};
    build_expect(op->b, packing.radix >= 2 && packing.radix <= 256, "a code must take 1 to 8 bits");
    for (int i = 0; i < packing.digits && !op->b->error; i++)
        build_expect(op->b, !__builtin_mul_overflow(numbers, packing.radix, &numbers),
                     "a group must fit in 63 bits");
    while (!op->b->error && (numbers - 1) >> packing.bits)
        packing.bits++;
    return packing;
}

/* Reads the last axis of x as one stream of digits, `each` to an element, and makes `count` new
 * elements of `taken` digits. Digits past the end are 0. */
static Value *regroup(Builder *b, Value *x, int64_t radix, int64_t each, int64_t taken, Dim count) {
    if (b->error)
        return b->nothing;
    Shape shape = x->shape, domain = *SHAPE(build_dim(b, taken));
    shape.dims[shape.rank - 1] = count;
    Index i = shape_axes(&shape);
    Expr place = domain_axes(&shape, &domain).at[0], base = build_dim(b, radix);
    Expr position = expr_add(dim_affine(i.at[shape.rank - 1], taken, 0), place);
    i.at[shape.rank - 1] = expr_with(EXPR_FLOOR_DIV, position, each);
    Expr element =
        expr_cast(expr_load_or(x, i.at, expr_number(b->interner, x->dtype, 0)), DTYPE_I64);
    Expr below = expr_binary(EXPR_POW, base, expr_with(EXPR_MOD, position, each));
    Expr digit = expr_mod(expr_floor_div(element, below), base);
    return build_reduction(b, &shape, &domain, REDUCE_SUM,
                           expr_mul(digit, expr_binary(EXPR_POW, base, place)), NULL);
}

static Dim number_count(Builder *b, const Packing *packing, Dim codes) {
    return dim_ceil_div(codes, build_dim(b, packing->digits));
}

static int word_bits(Builder *b, DType word) {
    build_expect(b, word == DTYPE_U8 || word == DTYPE_U32, "words must be u8 or u32");
    return 8 * dtype_info(word)->size;
}

static Dim word_count(Builder *b, const Packing *packing, Dim codes, DType word) {
    return dim_ceil_div(dim_affine(number_count(b, packing, codes), packing->bits, 0),
                        build_dim(b, word_bits(b, word)));
}

static Value *read_pack(Builder *b, Op *op) {
    Packing packing = read_packing(op);
    int64_t axis = attr_int(op, "axis", -1);
    DType word = attr_dtype(op, "output_type", DTYPE_U8);
    Value *x = build_move_axis(b, op->in[0], axis, -1);
    Dim codes = size_along(b, x, -1);
    x = regroup(b, x, packing.radix, 1, packing.digits, number_count(b, &packing, codes));
    x = regroup(b, x, 2, packing.bits, word_bits(b, word), word_count(b, &packing, codes, word));
    return build_move_axis(b, build_cast(b, x, word), -1, axis);
}

static Value *read_unpack(Builder *b, Op *op) {
    Packing packing = read_packing(op);
    int64_t axis = attr_int(op, "axis", -1);
    Value *x = build_move_axis(b, op->in[0], axis, -1);
    Dim codes = scalar_dim(op, op->in[1]);
    require_between(b, codes, 0, MAX_DIM, "the count is negative or too large");
    build_same_dim(b, size_along(b, x, -1), word_count(b, &packing, codes, x->dtype),
                   "the words given and needed");
    x = regroup(b, x, 2, word_bits(b, x->dtype), packing.bits, number_count(b, &packing, codes));
    x = regroup(b, x, packing.radix, packing.digits, 1, codes);
    return build_move_axis(b, build_cast(b, x, DTYPE_U8), -1, axis);
}

const OpRow PACKING_OPS[] = {
    {"Pack", 29, read_pack, 1, 1, 0},
    {"Unpack", 29, read_unpack, 2, 2, 0},
    {0},
};
