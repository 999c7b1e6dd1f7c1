/* Transposing and slicing constants at the speed of memory. */
#include "ir/evaluate.h"

#include <string.h>

enum { TILE = 32 };

typedef struct {
    int64_t count, from, to; /* the strides are in bytes */
} Axis;

typedef struct {
    int rank, size;
    Axis axes[MAX_RANK + 2];
} Copy;

static void copy_row(const char *from, char *to, Axis axis, int size) {
    if (axis.from == size) {
        memcpy(to, from, axis.count * size);
    } else if (size == 1) {
        for (int64_t i = 0; i < axis.count; i++)
            to[i] = from[i * axis.from];
    } else if (size == sizeof(float)) {
        for (int64_t i = 0; i < axis.count; i++)
            memcpy(to + i * sizeof(float), from + i * axis.from, sizeof(float));
    } else {
        for (int64_t i = 0; i < axis.count; i++)
            memcpy(to + i * size, from + i * axis.from, size);
    }
}

/* The last two axes go in strips, so that a transpose uses each cache line that it fetches. */
static void copy_from(const Copy *copy, int level, const char *from, char *to) {
    Axis outer = copy->axes[level], inner = copy->axes[copy->rank - 1];
    if (level < copy->rank - 2) {
        for (int64_t i = 0; i < outer.count; i++)
            copy_from(copy, level + 1, from + i * outer.from, to + i * outer.to);
        return;
    }
    int64_t width = inner.from == copy->size ? inner.count : TILE;
    for (int64_t start = 0; start < inner.count; start += width) {
        Axis strip = {MIN(width, inner.count - start), inner.from, inner.to};
        for (int64_t i = 0; i < outer.count; i++)
            copy_row(from + i * outer.from + start * inner.from,
                     to + i * outer.to + start * inner.to, strip, copy->size);
    }
}

bool copy_strided(const Shape *shape, Expr body, void *output) {
    Dim strides[MAX_RANK], base = NULL;
    Expr offset = body->op == EXPR_LOAD ? load_offset(body) : NULL;
    if (!offset || !expr_strides(offset, shape->rank, strides, &base) || offset->low < 0 ||
        offset->high >= value_count(body->value)->low)
        return false;
    int size = dtype_info(body->dtype)->size;
    Copy copy = {2, size, {{1, size, size}, {1, size, size}}};
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t after = shape_product(body->interner, shape, axis + 1, shape->rank)->low;
        if (!expr_is(shape->dims[axis], 1))
            copy.axes[copy.rank++] =
                (Axis){shape->dims[axis]->low, strides[axis]->low * size, after * size};
    }
    copy_from(&copy, 0, (const char *)body->value->data + base->low * size, output);
    return true;
}
