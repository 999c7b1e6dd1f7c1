/* Reading a call's arguments. */
#include "compiler/readers/torch/operator.h"

static bool expect(const AtenCall *c, int i, bool condition, const char *what) {
    if (!condition)
        build_fail(c->b, HONE_INPUT, "the argument '%s' must be %s", parameter_name(c, i), what);
    return !c->b->error;
}

bool arg_given(const AtenCall *c, int i) {
    return c->at[i].kind != ATEN_NONE;
}

Value *arg_tensor(const AtenCall *c, int i) {
    expect(c, i, c->at[i].kind == ATEN_TENSOR, "a tensor");
    return aten_read(c->b, c->at[i]);
}

Value *arg_optional(const AtenCall *c, int i) {
    return arg_given(c, i) ? arg_tensor(c, i) : NULL;
}

static Expr number_in(const AtenCall *c, int i, Aten x) {
    if (x.kind == ATEN_TENSOR) {
        Value *value = aten_read(c->b, x);
        build_require(c->b, expr_with(EXPR_EQ, value_count(value), 1),
                      "a tensor that stands for a number must have one element");
        return build_element(c->b, value, 0);
    }
    return expect(c, i, aten_is_number(x), "a number") ? x.number : build_dim(c->b, 0);
}

static Expr known(const AtenCall *c, int i, Expr number) {
    if (number->op != EXPR_CONST)
        build_fail(
            c->b, HONE_UNSUPPORTED,
            "the argument '%s' is known only at run time; fix the inputs' sizes with --shape",
            parameter_name(c, i));
    return c->b->error ? expr_like(number, 0) : number;
}

static Dim dim_in(const AtenCall *c, int i, Aten x) {
    Expr number = number_in(c, i, x);
    expect(c, i, !dtype_is_float(number->dtype), "whole");
    return build_bind(c->b, number);
}

static int64_t int_in(const AtenCall *c, int i, Aten x) {
    return known(c, i, dim_in(c, i, x))->constant.integer;
}

Expr arg_number(const AtenCall *c, int i) {
    return number_in(c, i, c->at[i]);
}

Dim arg_dim(const AtenCall *c, int i) {
    return dim_in(c, i, c->at[i]);
}

int64_t arg_int(const AtenCall *c, int i) {
    return int_in(c, i, c->at[i]);
}

double arg_real(const AtenCall *c, int i) {
    return expr_real(known(c, i, arg_number(c, i)));
}

bool arg_flag(const AtenCall *c, int i) {
    return arg_given(c, i) && arg_real(c, i) != 0;
}

int arg_axis(const AtenCall *c, int i, const Value *x) {
    return build_axis(c->b, arg_int(c, i), MAX(x->shape.rank, 1));
}

/* A list's items, or the argument alone. */
static const Aten *items_of(const AtenCall *c, int i, int *count) {
    bool listed = c->at[i].kind == ATEN_LIST;
    *count = listed ? c->at[i].count : arg_given(c, i);
    return listed ? c->at[i].items : &c->at[i];
}

unsigned arg_axes(const AtenCall *c, int i, const Value *x) {
    int count;
    const Aten *items = items_of(c, i, &count);
    unsigned axes = 0, all = (1U << x->shape.rank) - 1;
    for (int k = 0; k < count; k++) {
        unsigned bit = 1U << build_axis(c->b, int_in(c, i, items[k]), MAX(x->shape.rank, 1));
        expect(c, i, !(axes & bit), "a list of distinct axes");
        axes |= bit;
    }
    return count ? axes & all : all;
}

int arg_dims(const AtenCall *c, int i, Dim *dims, int limit) {
    int count;
    const Aten *items = items_of(c, i, &count);
    if (count > limit)
        build_fail(c->b, HONE_UNSUPPORTED, "the argument '%s' has %d entries; the limit is %d",
                   parameter_name(c, i), count, limit);
    for (int k = 0; !c->b->error && k < count; k++)
        dims[k] = dim_in(c, i, items[k]);
    return c->b->error ? 0 : count;
}

Shape arg_shape(const AtenCall *c, int i) {
    Shape shape = {0};
    shape.rank = arg_dims(c, i, shape.dims, MAX_RANK);
    return shape;
}

void arg_ints(const AtenCall *c, int i, int64_t *integers, int count) {
    int given;
    const Aten *items = items_of(c, i, &given);
    if (expect(c, i, given <= 1 || given == count, "one number, or one for each axis"))
        for (int k = 0; given && k < count; k++)
            integers[k] = int_in(c, i, items[given > 1 ? k : 0]);
}

Value **arg_tensors(const AtenCall *c, int i, int *count) {
    *count = expect(c, i, c->at[i].kind == ATEN_LIST, "a list") ? c->at[i].count : 0;
    Value **values = (Value **)interner_alloc(c->b->interner, (*count + 1) * sizeof(Value *));
    for (int k = 0; k < *count; k++)
        if (c->at[i].items[k].kind != ATEN_NONE)
            values[k] = aten_read(c->b, c->at[i].items[k]);
    return values;
}

DType arg_dtype(const AtenCall *c, int i, DType otherwise) {
    if (c->at[i].kind == ATEN_DTYPE)
        return c->at[i].dtype;
    return arg_given(c, i) ? aten_scalar_type(c->b, arg_int(c, i)) : otherwise;
}

int arg_choice(const AtenCall *c, int i, const char *choices) {
    if (!expect(c, i, c->at[i].kind == ATEN_STRING || !arg_given(c, i), "a string"))
        return 0;
    const char *text = arg_given(c, i) ? c->at[i].text : "None";
    int position = word_position(choices, text);
    if (position < 0)
        build_fail(c->b, HONE_UNSUPPORTED, "%s='%s' is not supported; the choices are: %s",
                   parameter_name(c, i), text, choices);
    return MAX(position, 0);
}

Aten result(const AtenCall *c, Value *value) {
    return aten_tensor(c->b, value);
}

Aten results(const AtenCall *c, Value *const *values, int count) {
    Aten list = aten_list(c->b, NULL, count);
    for (int i = 0; i < count; i++)
        list.items[i] = values[i] ? result(c, values[i]) : (Aten){0};
    return list;
}

Aten strided_result(const AtenCall *c, Value *value) {
    Aten y = result(c, value);
    y.tensor->contiguous = false;
    return y;
}

Aten aten_in_format(const AtenCall *c, Value *value, int i) {
    enum { CHANNELS_LAST = 2 };
    Aten y = result(c, value);
    y.tensor->contiguous = !arg_given(c, i) || arg_int(c, i) < CHANNELS_LAST;
    return y;
}

Aten refuse(const AtenCall *c, const char *what) {
    build_fail(c->b, HONE_UNSUPPORTED, "%s is not supported", what);
    return (Aten){0};
}
