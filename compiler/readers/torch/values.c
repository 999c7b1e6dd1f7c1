/* Arguments and results, and PyTorch's element types and their promotion. */
#include "compiler/readers/torch/operator.h"

#include <inttypes.h>
#include <string.h>

Aten aten_tensor(Builder *b, Value *value) {
    AtenTensor *tensor = interner_alloc(b->interner, sizeof *tensor);
    *tensor = (AtenTensor){.value = value ? value : b->nothing, .contiguous = true};
    return (Aten){ATEN_TENSOR, .tensor = tensor};
}

Aten aten_number(Builder *b, Expr number) {
    build_expect(b, number, "a number is missing");
    if (!number)
        return (Aten){0};
    if (number->dtype == DTYPE_BOOL)
        return (Aten){ATEN_BOOL, .number = number};
    if (dtype_is_float(number->dtype))
        return (Aten){ATEN_FLOAT, .number = expr_cast(number, DTYPE_F64)};
    return (Aten){ATEN_INT, .number = build_bind(b, number)};
}

Aten aten_int(Builder *b, int64_t integer) {
    return (Aten){ATEN_INT, .number = build_dim(b, integer)};
}

Aten aten_float(Builder *b, double real) {
    return (Aten){ATEN_FLOAT, .number = expr_number(b->interner, DTYPE_F64, real)};
}

Aten aten_bool(Builder *b, bool truth) {
    return (Aten){ATEN_BOOL, .number = expr_number(b->interner, DTYPE_BOOL, truth)};
}

Aten aten_string(Builder *b, const char *text) {
    return (Aten){ATEN_STRING, .text = interner_text(b->interner, text ? text : "")};
}

Aten aten_list(Builder *b, const Aten *items, int count) {
    Aten list = {ATEN_LIST, count, .items = interner_alloc(b->interner, count * sizeof(Aten))};
    if (items && count)
        memcpy(list.items, items, count * sizeof(Aten));
    return list;
}

Aten aten_sizes(Builder *b, const Shape *shape) {
    Aten list = aten_list(b, NULL, shape->rank);
    for (int axis = 0; axis < shape->rank; axis++)
        list.items[axis] = aten_number(b, shape->dims[axis]);
    return list;
}

/* In the order of c10::ScalarType. */
static const struct {
    const char *name;
    DType dtype;
    const char *storage;
} SCALAR_TYPES[] = {
    {"uint8", DTYPE_U8, "torch.ByteStorage"},
    {"int8", DTYPE_I8, "torch.CharStorage"},
    {"int16", DTYPE_I16, "torch.ShortStorage"},
    {"int32", DTYPE_I32, "torch.IntStorage"},
    {"int64", DTYPE_I64, "torch.LongStorage"},
    {"float16", DTYPE_F16, "torch.HalfStorage"},
    {"float32", DTYPE_F32, "torch.FloatStorage"},
    {"float64", DTYPE_F64, "torch.DoubleStorage"},
    {"complex32", DTYPE_NONE, NULL},
    {"complex64", DTYPE_NONE, NULL},
    {"complex128", DTYPE_NONE, NULL},
    {"bool", DTYPE_BOOL, "torch.BoolStorage"},
    {"qint8", DTYPE_I8, "torch.QInt8Storage"},
    {"quint8", DTYPE_U8, "torch.QUInt8Storage"},
    {"qint32", DTYPE_I32, "torch.QInt32Storage"},
    {"bfloat16", DTYPE_BF16, "torch.BFloat16Storage"},
    {"quint4x2", DTYPE_NONE, NULL},
    {"quint2x4", DTYPE_NONE, NULL},
    [23] = {"float8_e5m2", DTYPE_NONE, NULL},
    {"float8_e4m3fn", DTYPE_NONE, NULL},
    {"float8_e5m2fnuz", DTYPE_NONE, NULL},
    {"float8_e4m3fnuz", DTYPE_NONE, NULL},
    {"uint16", DTYPE_U16, "torch.UInt16Storage"},
    {"uint32", DTYPE_U32, "torch.UInt32Storage"},
    {"uint64", DTYPE_U64, "torch.UInt64Storage"},
};

DType aten_scalar_type(Builder *b, int64_t number) {
    if (number < 0 || number >= (int64_t)G_N_ELEMENTS(SCALAR_TYPES) || !SCALAR_TYPES[number].name)
        build_fail(b, HONE_UNSUPPORTED, "PyTorch's element type %" PRId64 " is not supported",
                   number);
    else if (!SCALAR_TYPES[number].dtype)
        build_fail(b, HONE_UNSUPPORTED, "the element type torch.%s is not supported",
                   SCALAR_TYPES[number].name);
    return b->error ? DTYPE_F32 : SCALAR_TYPES[number].dtype;
}

int aten_scalar_type_number(DType dtype) {
    for (size_t i = 0; i < G_N_ELEMENTS(SCALAR_TYPES); i++)
        if (SCALAR_TYPES[i].dtype == dtype)
            return (int)i;
    return -1;
}

DType aten_storage_type(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(SCALAR_TYPES); i++)
        if (g_strcmp0(SCALAR_TYPES[i].storage, name) == 0)
            return SCALAR_TYPES[i].dtype;
    return DTYPE_NONE;
}

/* Nothing, bool, integer, float. */
static int category(DType dtype) {
    return !dtype ? 0 : dtype == DTYPE_BOOL ? 1 : dtype_is_float(dtype) ? 3 : 2;
}

bool aten_can_cast(DType from, DType to) {
    return category(from) <= category(to);
}

DType aten_promote(DType a, DType b) {
    if (category(a) != category(b))
        return category(a) > category(b) ? a : b;
    return a == b ? a : dtype_promote(a, b);
}

bool aten_is_number(Aten x) {
    return x.kind == ATEN_INT || x.kind == ATEN_FLOAT || x.kind == ATEN_BOOL;
}

bool aten_is_quantized(Aten x) {
    return x.kind == ATEN_TENSOR && x.tensor->quantization.scale;
}

static DType type_of(Aten x) {
    return aten_is_number(x) ? x.number->dtype : x.kind == ATEN_TENSOR ? x.tensor->value->dtype : 0;
}

/* Tensors with axes decide, unless 0-d ones are of a higher category, and then numbers likewise. */
DType aten_result_type(const Aten *operands, int count) {
    DType tiers[3] = {0};
    for (int i = 0; i < count; i++) {
        Aten x = operands[i];
        int tier = x.kind != ATEN_TENSOR || x.tensor->wrapped ? 2 : !x.tensor->value->shape.rank;
        DType dtype = tier == 2 && category(type_of(x)) == 3 ? DTYPE_F32 : type_of(x);
        tiers[tier] = aten_promote(tiers[tier], dtype);
    }
    DType dtype = DTYPE_NONE;
    for (int tier = 0; tier < 3; tier++)
        dtype = category(tiers[tier]) > category(dtype) ? tiers[tier] : dtype;
    return dtype ? dtype : DTYPE_F32;
}

Value *aten_value(Builder *b, Aten x) {
    return aten_is_number(x) ? build_map(b, &(Shape){0}, x.number) : aten_read(b, x);
}

Value *aten_operand(Builder *b, Aten x, DType dtype) {
    Value *value = aten_value(b, x);
    /* PyTorch takes a negative float to a byte by way of an i64, so that it wraps. */
    if (dtype == DTYPE_U8 && dtype_is_float(value->dtype))
        value = build_cast(b, value, DTYPE_I64);
    return value->dtype == dtype ? value : build_cast(b, value, dtype);
}

Pointwise pointwise(const AtenCall *c, int count, Promotion promotion) {
    Pointwise p = {c, .dtype = aten_result_type(c->at, count), .numbers = true, .wrapped = true};
    Value *values[G_N_ELEMENTS(p.in)];
    for (int i = 0; i < count; i++) {
        bool absent = i > 0 && !arg_given(c, i);
        values[i] = absent ? values[0] : aten_value(c->b, c->at[i]);
        p.numbers &= c->at[i].kind != ATEN_TENSOR;
        p.wrapped &= c->at[i].kind != ATEN_TENSOR || c->at[i].tensor->wrapped;
    }
    /* Arithmetic on numbers alone is Python's. */
    if (promotion == PROMOTE_TO_FLOAT || dtype_is_float(p.dtype))
        p.dtype = p.wrapped ? DTYPE_F64 : dtype_is_float(p.dtype) ? p.dtype : DTYPE_F32;
    p.shape = build_broadcast(c->b, values, count, p.in);
    for (int i = 0; i < count; i++)
        p.in[i] = i > 0 && !arg_given(c, i)
                      ? NULL
                      : expr_cast(expr_cast(p.in[i], p.dtype), working_type(p.dtype));
    return p;
}

Aten pointwise_result(const Pointwise *p, Expr body) {
    Builder *b = p->call->b;
    body = body && body->dtype != DTYPE_BOOL ? expr_cast(body, p->dtype) : body;
    if (p->numbers)
        return aten_number(b, body);
    Aten y = aten_tensor(b, build_map(b, &p->shape, body));
    y.tensor->wrapped = p->wrapped;
    return y;
}
