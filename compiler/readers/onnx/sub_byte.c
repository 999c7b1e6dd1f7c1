#include "compiler/readers/onnx/sub_byte.h"

#include "compiler/graph/edit.h"
#include "compiler/readers/lowering/nibbles.h"
#include "compiler/readers/onnx/operator.h"

HeldType held_type(int64_t number) {
    static const HeldType TYPES[] = {
        [21] = {DTYPE_U8, 4}, [22] = {DTYPE_I8, 4}, [25] = {DTYPE_U8, 2}, [26] = {DTYPE_I8, 2}};
    bool narrow = number >= 0 && number < (int64_t)G_N_ELEMENTS(TYPES) && TYPES[number].bits;
    return narrow ? TYPES[number] : (HeldType){(DType)number, 0};
}

GBytes *sub_byte_unpack(HeldType type, GBytes *packed, int64_t count) {
    uint8_t *codes = g_malloc(count);
    unpack_codes(g_bytes_get_data(packed, NULL), type.bits, LOW_BITS_FIRST, count, codes);
    int sign = type.dtype == DTYPE_I8 ? 1 << (type.bits - 1) : 0;
    for (int64_t i = 0; sign && i < count; i++)
        codes[i] = (codes[i] ^ sign) - sign;
    return g_bytes_new_take(codes, count);
}

int sub_byte_bits(const ModelFiles *files, const Value *x) {
    return GPOINTER_TO_INT(g_hash_table_lookup(files->sub_byte, x));
}

Value *sub_byte_mark(ModelFiles *files, Value *x, int bits) {
    if (bits)
        g_hash_table_insert(files->sub_byte, x, GINT_TO_POINTER(bits));
    return x;
}

void sub_byte_follow(Op *op) {
    static const char *const MOVERS[] = {"Identity",  "Reshape", "Transpose", "Squeeze",
                                         "Unsqueeze", "Flatten", "Gather",    NULL};
    static const char *const TAKERS[] = {"DequantizeLinear",
                                         "QuantizeLinear",
                                         "Cast",
                                         "Shape",
                                         "Size",
                                         "GatherBlockQuantized",
                                         NULL};
    int bits = 0;
    for (int i = 0; i < op->inputs && !bits; i++)
        bits = sub_byte_bits(op->files, op->in[i]);
    if (!bits || op->b->error)
        return;
    const char *type = or_empty(op->node->op_type);
    if (g_strv_contains(MOVERS, type))
        sub_byte_mark(op->files, op->out[0], bits);
    else if (!g_strv_contains(TAKERS, type))
        build_fail(op->b, HONE_UNSUPPORTED,
                   "it takes integers of %d bits; dequantise them first, or cast them to 8 bits",
                   bits);
    else if (op->out[0] == op->in[0]) /* a cast to the type that holds it: the mark must stay off */
        op->out[0] =
            builder_emit(op->b, (Node){.kind = NODE_RESHAPE, .inputs = op->in, .operands = 1},
                         op->in[0]->dtype, &op->in[0]->shape);
}
