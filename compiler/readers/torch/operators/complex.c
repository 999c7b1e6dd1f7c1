#include "compiler/readers/torch/operators/complex.h"

#include <string.h>

bool aten_is_complex(Aten x) {
    return x.kind == ATEN_TENSOR && x.tensor->imaginary;
}

bool aten_involves_complex(Aten x) {
    return aten_is_complex(x) || (x.kind == ATEN_DTYPE && x.count);
}

static Complex parts_of(Builder *b, Aten x) {
    if (!aten_is_complex(x)) {
        Value *re = aten_value(b, x);
        return (Complex){re, build_filled(b, &re->shape, re->dtype, 0)};
    }
    AtenTensor real = *x.tensor;
    real.imaginary = NULL;
    return (Complex){aten_read(b, (Aten){ATEN_TENSOR, .tensor = &real}), x.tensor->imaginary};
}

Complex arg_complex(const AtenCall *c, int i) {
    return parts_of(c->b, c->at[i]);
}

/* It is never taken for contiguous, so that aten_run ties no view to it. */
Aten complex_result(const AtenCall *c, Complex z) {
    Aten made = strided_result(c, z.re);
    if (!c->b->error)
        made.tensor->imaginary = z.im;
    return made;
}

Value *complex_join(Builder *b, Complex z) {
    Value *parts[] = {build_unsqueeze(b, z.re, -1), build_unsqueeze(b, z.im, -1)};
    return build_concat(b, parts, 2, -1);
}

Complex complex_split(Builder *b, Value *pairs) {
    build_same_dim(b, size_along(b, pairs, -1), build_dim(b, 2), "the parts of a complex number");
    int last = pairs->shape.rank - 1;
    return (Complex){build_at(b, pairs, last, build_dim(b, 0)),
                     build_at(b, pairs, last, build_dim(b, 1))};
}

static Aten view_as_real(const AtenCall *c) {
    return strided_result(c, complex_join(c->b, arg_complex(c, 0)));
}

static Aten view_as_complex(const AtenCall *c) {
    return complex_result(c, complex_split(c->b, arg_tensor(c, 0)));
}

static Aten part(const AtenCall *c) {
    Complex z = arg_complex(c, 0);
    return strided_result(c, c->op->variant ? z.im : z.re);
}

static Aten angle(const AtenCall *c) {
    Builder *b = c->b;
    Complex z = arg_complex(c, 0);
    if (!aten_is_complex(c->at[0])) /* -0 is not negative */
        z.re = build_where(b, build_with(b, EXPR_EQ, z.re, 0), z.im, z.re);
    return ATEN(b, "aten::atan2", aten_tensor(b, z.im), aten_tensor(b, z.re));
}

enum { CARTESIAN, POLAR };

static Aten from_parts(const AtenCall *c) {
    Pointwise p = pointwise(c, 2, PROMOTE_TO_FLOAT);
    Expr re = p.in[0], im = p.in[1];
    if (c->op->variant == POLAR) {
        re = expr_mul(p.in[0], expr_unary(EXPR_COS, p.in[1]));
        im = expr_mul(p.in[0], expr_unary(EXPR_SIN, p.in[1]));
    }
    return complex_result(c, (Complex){build_map(c->b, &p.shape, expr_cast(re, p.dtype)),
                                       build_map(c->b, &p.shape, expr_cast(im, p.dtype))});
}

/* In doubles, where the squares of floats cannot overflow. */
static Aten magnitude(const AtenCall *c) {
    Complex z = arg_complex(c, 0);
    Expr re = expr_cast(value_load(z.re), DTYPE_F64), im = expr_cast(value_load(z.im), DTYPE_F64);
    Expr root = expr_unary(EXPR_SQRT, expr_add(expr_mul(re, re), expr_mul(im, im)));
    Expr infinite = expr_or(expr_unary(EXPR_IS_INF, re), expr_unary(EXPR_IS_INF, im));
    root = expr_select(infinite, expr_highest(c->b->interner, DTYPE_F64), root);
    return result(c, build_map(c->b, &z.re->shape, expr_cast(root, z.re->dtype)));
}

static Aten conjugate(const AtenCall *c) {
    Complex z = arg_complex(c, 0);
    return complex_result(c, (Complex){z.re, build_unary(c->b, EXPR_NEG, z.im)});
}

static Aten exponential(const AtenCall *c) {
    Builder *b = c->b;
    Complex z = arg_complex(c, 0);
    return ATEN(b, "aten::polar", aten_tensor(b, build_unary(b, EXPR_EXP, z.re)),
                aten_tensor(b, z.im));
}

/* One part of an operand, or of each in a list. A number stays one, and so promotes as one. */
static Aten part_of(Builder *b, Aten x, bool imaginary) {
    if (x.kind == ATEN_LIST) {
        Aten list = aten_list(b, x.items, x.count);
        for (int i = 0; i < x.count; i++)
            if (x.items[i].kind == ATEN_TENSOR)
                list.items[i] = part_of(b, x.items[i], imaginary);
        return list;
    }
    if (x.kind != ATEN_TENSOR)
        return imaginary ? aten_int(b, 0) : x;
    Complex z = parts_of(b, x);
    Aten made = aten_tensor(b, imaginary ? z.im : z.re);
    made.tensor->wrapped = x.tensor->wrapped;
    return made;
}

static Aten with_parts(const AtenCall *c, Aten re, Aten im) {
    if (re.kind != ATEN_LIST || c->b->error)
        return complex_result(c, (Complex){aten_read(c->b, re), aten_read(c->b, im)});
    for (int i = 0; i < re.count; i++)
        re.items[i] = with_parts(c, re.items[i], im.items[i]);
    return re;
}

/* The call's own row, on one part of its first `operands` arguments. */
static Aten on_part(const AtenCall *c, int operands, bool imaginary) {
    AtenCall real = *c;
    for (int i = 0; i < operands; i++)
        real.at[i] = part_of(c->b, c->at[i], imaginary);
    return c->b->error ? (Aten){0} : c->op->build(&real);
}

static Aten on_shape(const AtenCall *c) {
    return on_part(c, 1, false);
}

static Aten on_each_part(const AtenCall *c) {
    return with_parts(c, on_part(c, 1, false), on_part(c, 1, true));
}

/* The fill is real. */
static Aten pad(const AtenCall *c) {
    AtenCall zeros = *c;
    zeros.at[2] = aten_int(c->b, 0);
    return with_parts(c, on_part(c, 1, false), on_part(&zeros, 1, true));
}

/* To a real type, the imaginary part is dropped. */
static Aten convert(const AtenCall *c) {
    for (int i = 1; i < MAX_PARAMETERS; i++)
        if (c->at[i].kind == ATEN_DTYPE && !aten_involves_complex(c->at[i]))
            return on_shape(c);
        else if (c->at[i].kind == ATEN_INT || c->at[i].kind == ATEN_TENSOR)
            return refuse(c, "converting a complex tensor in this way");
    return on_each_part(c);
}

static Aten sum(const AtenCall *c) {
    return with_parts(c, on_part(c, 2, false), on_part(c, 2, true));
}

static Aten product(const AtenCall *c) {
    Builder *b = c->b;
    Aten x[] = {part_of(b, c->at[0], false), part_of(b, c->at[0], true)};
    Aten y[] = {part_of(b, c->at[1], false), part_of(b, c->at[1], true)};
    Aten re = ATEN(b, "aten::sub", ATEN(b, c->name, x[0], y[0]), ATEN(b, c->name, x[1], y[1]));
    Aten im = ATEN(b, "aten::add", ATEN(b, c->name, x[0], y[1]), ATEN(b, c->name, x[1], y[0]));
    return with_parts(c, re, im);
}

static const struct {
    const char *names;
    Aten (*build)(const AtenCall *c);
} COMPLEX_FORMS[] = {
    {"abs absolute", magnitude},
    {"conj _conj conj_physical", conjugate},
    {"exp", exponential},
    {"constant_pad_nd", pad},
    {"to _to_copy", convert},
    {"add sub", sum},
    {"mul matmul", product},
    {"size sym_size numel sym_numel dim _assert_tensor_metadata", on_shape},
    {"view _unsafe_view reshape flatten unflatten squeeze unsqueeze permute transpose t mT movedim "
     "expand slice narrow select index index_select alias detach resolve_conj resolve_neg "
     "contiguous clone cat stack split split_with_sizes chunk unbind flip roll neg div sum mean",
     on_each_part},
};

/* A row that runs a complex form in place of its own function. */
typedef struct {
    AtenOperator row;
    const AtenCall *call;
} Substitute;

static Aten run_form(const AtenCall *substituted) {
    const AtenCall *c = ((const Substitute *)substituted->op)->call;
    const char *bare = g_str_has_prefix(c->name, "aten::") ? c->name + strlen("aten::") : "";
    for (size_t i = 0; i < G_N_ELEMENTS(COMPLEX_FORMS); i++)
        if (word_position(COMPLEX_FORMS[i].names, bare) >= 0)
            return COMPLEX_FORMS[i].build(c);
    return refuse(c, "a complex operand, unless torch.view_as_real makes it real first,");
}

/* It goes through aten_run, which notes what the result may share memory with. */
Aten aten_run_complex(const AtenCall *c) {
    bool shares = c->op->flags & (VIEW | VIEW_OR_COPY);
    Substitute substitute = {{.build = run_form, .flags = shares ? VIEW_OR_COPY : 0}, c};
    AtenCall substituted = *c;
    substituted.op = &substitute.row;
    return aten_run(&substituted);
}

#define SHARED (VIEW_OR_COPY | TAKES_COMPLEX)

const AtenOperator ATEN_COMPLEX[] = {
    {"view_as_real", "self:t", view_as_real, 0, SHARED},
    {"view_as_complex", "self:t", view_as_complex, 0, SHARED},
    {"real", "self:t", part, 0, SHARED},
    {"imag", "self:t", part, 1, SHARED},
    {"angle", "self:t", angle, 0, TAKES_COMPLEX},
    {"complex", "real:t imag:t", from_parts, CARTESIAN, 0},
    {"polar", "abs:t angle:t", from_parts, POLAR, 0},
    {"_conj conj_physical", "self:t", part, 0, VIEW_OR_COPY},
    {0},
};
