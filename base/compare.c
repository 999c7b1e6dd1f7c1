#include "base/compare.h"

#include <math.h>

/* A sum of squares in units of its greatest term, so that it neither overflows nor underflows. */
typedef struct {
    double unit, sum;
} Norm;

static void norm_add(Norm *norm, double term) {
    term = fabs(term);
    if (term > norm->unit) {
        norm->sum = 1 + norm->sum * (norm->unit / term) * (norm->unit / term);
        norm->unit = term;
    } else if (term > 0) {
        norm->sum += (term / norm->unit) * (term / norm->unit);
    }
}

/* Doubles cannot tell the largest integers apart. */
static bool low_bits_differ(const Tensor *a, const Tensor *b, int64_t i) {
    const DTypeInfo *first = dtype_info(a->dtype), *second = dtype_info(b->dtype);
    return first->kind != KIND_FLOAT && second->kind != KIND_FLOAT && first->size == 8 &&
           second->size == 8 && ((const uint64_t *)a->data)[i] != ((const uint64_t *)b->data)[i];
}

Comparison tensor_compare(const Tensor *found, const Tensor *expected) {
    bool exact = dtype_info(found->dtype)->kind != KIND_FLOAT;
    Comparison result = {0};
    Norm difference = {0}, whole = {0};
    for (int64_t i = 0, count = tensor_count(found); i < count; i++) {
        double x = dtype_load(found->dtype, found->data, i);
        double y = dtype_load(expected->dtype, expected->data, i);
        bool finite = isfinite(x) && isfinite(y);
        bool same = (x == y && !low_bits_differ(found, expected, i)) || (isnan(x) && isnan(y));
        if (!same && (exact || !finite) && result.unequal++ == 0)
            result.first_unequal = i;
        if (finite) {
            norm_add(&difference, CLAMP(x - y, -DBL_MAX, DBL_MAX));
            norm_add(&whole, y);
        }
    }
    result.greatest = difference.unit;
    result.error = whole.unit > 0 ? difference.unit / whole.unit * sqrt(difference.sum / whole.sum)
                                  : difference.unit * sqrt(difference.sum);
    return result;
}
