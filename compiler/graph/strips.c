#include "compiler/graph/strips.h"

#include "base/runtime/hone_half.h"

bool suits_strips(int64_t columns, int64_t depth) {
    return columns >= STRIP_WIDTH && depth >= GROUP_GRAIN &&
           columns * depth >= LEAST_NARROW_WEIGHTS;
}

Strips strips_new(Builder *b, hone_strips form, void **data) {
    Tensor tensor = strips_tensor(form);
    Shape shape = shape_static(b->interner, tensor.rank, tensor.shape);
    *data = g_malloc0(tensor_bytes(&tensor));
    return (Strips){.form = form, .bytes = value_from_memory(b->graph, DTYPE_U8, &shape, *data)};
}

DType exact_float_type(const Value *x) {
    const hone_float_bits *numbers = x->data;
    int64_t count = value_count(x)->low, i = 0;
    while (i < count && (numbers[i].bits & 0xFFFF) == 0)
        i++;
    if (i == count)
        return DTYPE_BF16;
    for (i = 0; i < count; i++) {
        hone_float_bits back = {.value = hone_f16_to_f32(hone_f32_to_f16(numbers[i].value))};
        if (back.bits != numbers[i].bits)
            return DTYPE_F32;
    }
    return DTYPE_F16;
}

static void encode_row(const Value *w, int64_t first, int64_t count, DType dtype, uint32_t *codes) {
    const hone_float_bits *numbers = w->data;
    for (int64_t k = 0; k < count; k++) {
        hone_float_bits number =
            w->dtype == DTYPE_F32
                ? numbers[first + k]
                : (hone_float_bits){.value = (float)dtype_load(w->dtype, w->data, first + k)};
        codes[k] = dtype == DTYPE_F16    ? hone_f32_to_f16(number.value)
                   : dtype == DTYPE_BF16 ? number.bits >> 16
                                         : number.bits;
    }
}

Strips strips_from_floats(Builder *b, const Value *w, DType dtype, int64_t columns, int64_t depth) {
    int type = dtype == DTYPE_F16 ? WEIGHTS_F16 : dtype == DTYPE_BF16 ? WEIGHTS_BF16 : WEIGHTS_TIED;
    void *data = NULL;
    Strips strips = strips_new(b, (hone_strips){columns, depth, type, 0, ZEROS_MIDDLE}, &data);
    g_autofree uint32_t *codes = g_new(uint32_t, depth);
    for (int64_t column = 0; column < columns; column++) {
        encode_row(w, column * depth, depth, dtype, codes);
        strips_put_codes(strips.form, data, column, codes);
        *strips_scale(strips.form, data, column, 0) = 1;
    }
    return strips;
}

/* The element at an index from a byte offset. The weights file keeps equal bytes once, so each type
 * may have a constant of its own. */
static Expr load_as(Builder *b, const Strips *strips, DType dtype, Expr start, Expr index) {
    int size = dtype_info(dtype)->size;
    int64_t count = value_count(strips->bytes)->low / size;
    Expr at = expr_add(expr_with(EXPR_FLOOR_DIV, start, size), index);
    return expr_load(build_constant(b, dtype, 1, &count, strips->bytes->bytes), &at);
}

static Expr load_float(Builder *b, const Strips *strips, Expr codes, Expr lane, Expr term) {
    if (strips->form.type == WEIGHTS_BF16) {
        Expr word = expr_add(dim_affine(expr_with(EXPR_FLOOR_DIV, term, 2), STRIP_WIDTH, 0), lane);
        return load_as(b, strips, DTYPE_BF16, codes,
                       expr_add(dim_affine(word, 2, 0), expr_with(EXPR_MOD, term, 2)));
    }
    return load_as(b, strips, strips->form.type == WEIGHTS_F16 ? DTYPE_F16 : DTYPE_F32, codes,
                   expr_add(dim_affine(term, STRIP_WIDTH, 0), lane));
}

static Expr load_code(Builder *b, const Strips *strips, Expr codes, Expr lane, Expr term) {
    int bits = WEIGHT_BITS(strips->form.type), word_terms = 32 / bits;
    Expr word =
        expr_add(dim_affine(expr_with(EXPR_FLOOR_DIV, term, word_terms), STRIP_WIDTH, 0), lane);
    Expr byte = load_as(b, strips, DTYPE_U8, codes,
                        expr_add(dim_affine(word, 4, 0), expr_with(EXPR_MOD, term, 4)));
    Expr quad = expr_with(EXPR_FLOOR_DIV, expr_with(EXPR_MOD, term, word_terms), 4);
    Expr shifted = expr_binary(EXPR_SHR, byte, expr_cast(dim_affine(quad, bits, 0), DTYPE_U8));
    return expr_with(EXPR_AND, shifted, (1 << bits) - 1);
}

static Expr strips_load(Builder *b, const Strips *strips, Expr load) {
    hone_strips form = strips->form;
    Expr column = load->args[0], term = load->args[1];
    double terms = (double)hone_group_terms(form);
    Expr lane = expr_with(EXPR_MOD, column, STRIP_WIDTH);
    Expr group = expr_add(
        dim_affine(expr_with(EXPR_FLOOR_DIV, column, STRIP_WIDTH), hone_strip_bytes(form), 0),
        dim_affine(expr_with(EXPR_FLOOR_DIV, term, terms), hone_group_bytes(form), 0));
    Expr codes = dim_affine(group, 1, hone_group_head(form));
    term = expr_with(EXPR_MOD, term, terms);
    if (form.type <= WEIGHTS_BF16)
        return expr_cast(load_float(b, strips, codes, lane, term), DTYPE_F32);
    Expr code = load_code(b, strips, codes, lane, term);
    if (!dtype_is_float(load->dtype))
        return expr_with(EXPR_ADD, expr_cast(code, DTYPE_I32), strips->base);
    code = expr_cast(code, DTYPE_F32);
    Expr scale = load_as(b, strips, DTYPE_F32, group, lane);
    Expr zeros = dim_affine(group, 1, STRIP_LINE_BYTES);
    if (form.zeros == ZEROS_OFFSETS)
        return expr_add(expr_mul(code, scale), load_as(b, strips, DTYPE_F32, zeros, lane));
    Expr zero = form.zeros == ZEROS_POINTS ? load_as(b, strips, DTYPE_U8, zeros, lane)
                                           : expr_like(code, 1 << (WEIGHT_BITS(form.type) - 1));
    return expr_mul(expr_sub(code, zero), scale);
}

Expr strips_replace_loads(Builder *b, Expr x, const Value *matrix, const Strips *strips) {
    g_autoptr(GPtrArray) loads = expr_collect(x, EXPR_LOAD);
    g_autoptr(GHashTable) replacements = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < loads->len; i++) {
        Expr load = loads->pdata[i];
        if (load->value == matrix)
            g_hash_table_insert(replacements, (void *)load,
                                (void *)expr_cast(strips_load(b, strips, load), load->dtype));
    }
    return expr_replace_all(x, replacements);
}

Value *build_strips_product(Builder *b, Value *x, const Strips *strips, bool may_round) {
    Shape shape;
    Tuned tuned = dense_tuned(x, build_dim(b, strips->form.columns),
                              build_dim(b, strips->form.depth), &shape);
    workload_set_strips(&tuned.workload, strips->form);
    tuned.workload.size[KEY_ROUND_X] = may_round && strips_can_round(strips->form);
    return tuned_is_valid(&tuned) ? build_tuned(b, &tuned, (Value *[]){x, strips->bytes}, 2, &shape)
                                  : NULL;
}
