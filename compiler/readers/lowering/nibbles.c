#include "compiler/readers/lowering/nibbles.h"

#include "compiler/graph/edit.h"

void unpack_codes(const uint8_t *packed, int bits, BitOrder order, int64_t count, uint8_t *codes) {
    int flip = order == HIGH_BITS_FIRST ? 8 - bits : 0;
    for (uint64_t i = 0; i < (uint64_t)count; i++)
        codes[i] = packed[i * bits / 8] >> (i * bits % 8 ^ flip) & ((1 << bits) - 1);
}

Value *build_unpacked(Builder *b, Value *packed, int bits, BitOrder order) {
    if (!build_expect(b, bits == 2 || bits == 4 || bits == 8, "bits must be 2, 4 or 8") ||
        !build_expect(b, packed->dtype == DTYPE_U8, "packed integers must be in u8") ||
        !expect_rank(b, packed, 1, MAX_RANK, "a tensor of packed integers"))
        return b->nothing;
    if (bits == 8)
        return packed;
    int last = packed->shape.rank - 1, each = 8 / bits;
    Shape shape = packed->shape;
    shape.dims[last] = dim_affine(shape.dims[last], each, 0);
    if (packed->data) {
        int64_t count = value_count(packed)->low * each;
        uint8_t *codes = g_malloc(count);
        unpack_codes(packed->data, bits, order, count, codes);
        return value_from_memory(b->graph, DTYPE_U8, &shape, codes);
    }
    Index i = shape_axes(&shape);
    Expr place = expr_with(EXPR_MOD, i.at[last], each);
    Expr shift =
        order == HIGH_BITS_FIRST ? dim_affine(place, -bits, 8 - bits) : dim_affine(place, bits, 0);
    i.at[last] = expr_with(EXPR_FLOOR_DIV, i.at[last], each);
    Expr shifted = expr_binary(EXPR_SHR, expr_load(packed, i.at), expr_cast(shift, DTYPE_U8));
    return build_map(b, &shape, expr_with(EXPR_AND, shifted, (1 << bits) - 1));
}
