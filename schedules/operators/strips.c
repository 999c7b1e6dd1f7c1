#include "schedules/operators/strips.h"

#include "base/error.h"
#include "base/runtime/hone_half.h"

#include <math.h>
#include <string.h>

hone_strips workload_strips(const Workload *workload) {
    const int64_t *size = workload->size;
    return (hone_strips){size[KEY_N], size[KEY_K], size[KEY_WEIGHTS], size[KEY_GROUP],
                         size[KEY_ZEROS]};
}

void workload_set_strips(Workload *workload, hone_strips strips) {
    workload->size[KEY_WEIGHTS] = strips.type;
    workload->size[KEY_GROUP] = strips.group;
    workload->size[KEY_ZEROS] = strips.zeros;
}

Tensor strips_tensor(hone_strips strips) {
    return (Tensor){DTYPE_U8, 2, {hone_strip_count(strips), hone_strip_bytes(strips)}, NULL};
}

static uint8_t *group_start(hone_strips strips, const void *data, int64_t column, int64_t group) {
    return (uint8_t *)data + column / STRIP_WIDTH * hone_strip_bytes(strips) +
           group * hone_group_bytes(strips);
}

float *strips_scale(hone_strips strips, const void *data, int64_t column, int64_t group) {
    return (float *)group_start(strips, data, column, group) + column % STRIP_WIDTH;
}

float *strips_offset(hone_strips strips, const void *data, int64_t column, int64_t group) {
    return strips_scale(strips, data, column, group) + STRIP_WIDTH;
}

uint8_t *strips_zero(hone_strips strips, const void *data, int64_t column, int64_t group) {
    return group_start(strips, data, column, group) + STRIP_LINE_BYTES + column % STRIP_WIDTH;
}

/* Steps through a channel's codes. Divisions for each would take most of a compile's time. */
typedef struct {
    uint32_t *line;
    int64_t head_words, group_terms, left;
    int words[16], shifts[16]; /* where each term of a line is */
    int line_terms, term;
    uint32_t mask;
} Cursor;

static Cursor cursor_new(hone_strips strips, const void *data, int64_t column) {
    int bits = WEIGHT_BITS(strips.type), lane = (int)(column % STRIP_WIDTH);
    Cursor c = {.head_words = hone_group_head(strips) / 4,
                .group_terms = hone_group_terms(strips),
                .line_terms = 32 / bits,
                .mask = UINT32_MAX >> (32 - bits)};
    c.line = (uint32_t *)group_start(strips, data, column, 0) + c.head_words;
    c.left = c.group_terms;
    for (int term = 0; term < c.line_terms; term++) {
        bool halves = strips.type == WEIGHTS_F16;
        c.words[term] = halves ? (term * STRIP_WIDTH + lane) / 2 : lane;
        c.shifts[term] = hone_term_shift(bits, halves ? lane % 2 : term);
    }
    return c;
}

static void cursor_advance(Cursor *c) {
    if (++c->term == c->line_terms) {
        c->term = 0;
        c->line += STRIP_WIDTH;
    }
    if (--c->left == 0) {
        c->left = c->group_terms;
        c->line += c->head_words;
    }
}

void strips_put_codes(hone_strips strips, void *data, int64_t column, const uint32_t *codes) {
    Cursor c = cursor_new(strips, data, column);
    for (int64_t k = 0; k < strips.depth; cursor_advance(&c))
        c.line[c.words[c.term]] |= codes[k++] << c.shifts[c.term];
}

static uint32_t cursor_code(const Cursor *c) {
    return c->line[c->words[c->term]] >> c->shifts[c->term] & c->mask;
}

void strips_get_codes(hone_strips strips, const void *data, int64_t column, uint32_t *codes) {
    Cursor c = cursor_new(strips, data, column);
    for (int64_t k = 0; k < strips.depth; cursor_advance(&c))
        codes[k++] = cursor_code(&c);
}

static float code_value(int64_t type, uint32_t code) {
    if (type == WEIGHTS_F16 || type == WEIGHTS_BF16)
        return type == WEIGHTS_F16 ? hone_f16_to_f32(code) : hone_bf16_to_f32(code);
    if (type == WEIGHTS_NF4 || type == WEIGHTS_FP4)
        return HONE_CODE_TABLES[type == WEIGHTS_FP4][code];
    return type == WEIGHTS_TIED ? (hone_float_bits){.bits = code}.value : (float)code;
}

static float zero_of(hone_strips strips, const void *data, int64_t column, int64_t group) {
    if (strips.zeros == ZEROS_POINTS)
        return *strips_zero(strips, data, column, group);
    bool centred = WEIGHTS_ARE_INTEGERS(strips.type) && strips.zeros == ZEROS_MIDDLE;
    return centred ? ldexpf(1, WEIGHT_BITS(strips.type) - 1) : 0;
}

void strips_get_weights(hone_strips strips, const void *data, int64_t column, float *weights) {
    Cursor c = cursor_new(strips, data, column);
    for (int64_t group = 0, k = 0; k < strips.depth; group++) {
        float scale = *strips_scale(strips, data, column, group);
        float zero = zero_of(strips, data, column, group);
        float offset =
            strips.zeros == ZEROS_OFFSETS ? *strips_offset(strips, data, column, group) : 0;
        for (int64_t end = MIN(k + c.group_terms, strips.depth); k < end; cursor_advance(&c))
            weights[k++] = (code_value(strips.type, cursor_code(&c)) - zero) * scale + offset;
    }
}

void strips_round_row(hone_strips strips, const float *x, float *rounded) {
    for (int64_t first = 0; first < strips.depth; first += hone_group_terms(strips)) {
        int64_t end = MIN(first + hone_group_terms(strips), strips.depth);
        float largest = 0;
        for (int64_t k = first; k < end; k++)
            largest = !isfinite(x[k]) || isnan(largest) ? NAN : fmaxf(largest, fabsf(x[k]));
        float inverse = largest >= LEAST_ROUNDED ? 127 / largest : 0;
        for (int64_t k = first; k < end; k++)
            rounded[k] = rintf(x[k] * inverse) * (largest / 127);
    }
}

bool strips_can_round(hone_strips strips) {
    return WEIGHTS_ARE_INTEGERS(strips.type) && strips.zeros != ZEROS_OFFSETS &&
           hone_group_terms(strips) <= MAX_ROUNDED_GROUP;
}

bool strips_check(const Workload *workload, GError **error) {
    hone_strips strips = workload_strips(workload);
    if (strips.group && strips.type < WEIGHTS_U8)
        return fail(error, HONE_INPUT,
                    "group needs weights of 8 bits or fewer, such as weights=u4");
    if (strips.group % GROUP_GRAIN)
        return fail(error, HONE_INPUT, "group must be a multiple of %d", GROUP_GRAIN);
    if (strips.zeros && !WEIGHTS_ARE_INTEGERS(strips.type))
        return fail(error, HONE_INPUT, "zeros needs weights=u8, u4 or u2");
    return strips_can_round(strips) || !workload->size[KEY_ROUND_X] ||
           fail(error, HONE_INPUT,
                "round_x needs weights=u8, u4 or u2 without offsets, and a group of at most %d",
                MAX_ROUNDED_GROUP);
}

static uint32_t random_code(int64_t type, GRand *random) {
    uint32_t bits = g_rand_int(random);
    float value = (float)(int32_t)bits * 0x1p-31F;
    if (type == WEIGHTS_F16 || type == WEIGHTS_BF16)
        return type == WEIGHTS_F16 ? hone_f32_to_f16(value) : hone_f32_to_bf16(value);
    return type == WEIGHTS_TIED ? (hone_float_bits){.value = value}.bits
                                : bits >> (32 - WEIGHT_BITS(type));
}

/* Codes and zero points take their whole range, and the scales give sums a variance near 1. */
void strips_fill(hone_strips strips, void *data) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree uint32_t *codes = g_new(uint32_t, strips.depth);
    double middle = WEIGHTS_ARE_INTEGERS(strips.type) ? ldexp(1, WEIGHT_BITS(strips.type) - 1) : 1;
    double unit = 3 / sqrt((double)strips.depth) / middle;
    memset(data, 0, hone_strip_count(strips) * hone_strip_bytes(strips));
    for (int64_t column = 0; column < strips.columns; column++) {
        for (int64_t k = 0; k < strips.depth; k++)
            codes[k] = random_code(strips.type, random);
        strips_put_codes(strips, data, column, codes);
        for (int64_t group = 0; group < hone_group_count(strips); group++) {
            *strips_scale(strips, data, column, group) =
                (float)(unit * g_rand_double_range(random, 0.5, 1.5));
            if (strips.zeros == ZEROS_POINTS)
                *strips_zero(strips, data, column, group) = random_code(strips.type, random);
            if (strips.zeros == ZEROS_OFFSETS)
                *strips_offset(strips, data, column, group) =
                    (float)(-unit * middle * g_rand_double_range(random, 0.5, 1.5));
        }
    }
}
