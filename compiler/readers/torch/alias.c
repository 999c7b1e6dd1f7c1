/* In-place operators and views, on a graph whose values are written once.
 *
 * A view remembers the call that made it. A write to it is scattered into its base, at the
 * positions that the same call picks from a tensor of offsets. A view that has missed a write is
 * made again from its base when it is read. */
#include "compiler/readers/torch/operator.h"

enum { MAX_VIEW_DEPTH = 1000 };

/* Tensors that share memory or not, depending on strides that are unknown here. After a write to
 * one, the others cannot be read. */
struct AtenKin {
    int writes;
    const char *maker, *writer;
};

static AtenTensor *root_of(AtenTensor *x) {
    while (x->base)
        x = x->base;
    return x;
}

/* What the view would be if its base held this value. */
static Value *replay(Builder *b, const AtenTensor *view, Value *base) {
    AtenCall call = *view->view;
    call.b = b;
    call.at[0] = aten_tensor(b, base);
    Aten made = call.op->build(&call);
    return b->error ? b->nothing : aten_read(b, view->part < 0 ? made : made.items[view->part]);
}

static Value *current(Builder *b, AtenTensor *x, int version) {
    if (x->version != version) {
        x->value = replay(b, x, current(b, x->base, version));
        x->version = version;
    }
    return x->value;
}

Value *aten_read(Builder *b, Aten x) {
    if (!build_expect(b, x.kind == ATEN_TENSOR, "a tensor is expected"))
        return b->nothing;
    const AtenTensor *root = root_of(x.tensor);
    if (x.tensor->imaginary)
        return build_fail(b, HONE_UNSUPPORTED,
                          "a complex tensor is not supported here; torch.view_as_real gives its "
                          "parts as a real one");
    if (x.tensor->superseded)
        return build_fail(b, HONE_UNSUPPORTED,
                          "a tensor is read after its shape was changed in place; use the result "
                          "of the operator without the underscore");
    if (root->kin && root->kin->writes != root->kin_version)
        return build_fail(b, HONE_UNSUPPORTED,
                          "%s wrote in place to a tensor that may share memory with this one, "
                          "through %s; clone it first, or save the model after "
                          "run_decompositions()",
                          root->kin->writer, root->kin->maker);
    return current(b, x.tensor, root->version);
}

static Value *scatter_into_base(Builder *b, const AtenTensor *view, Value *base, Value *value) {
    const Shape *shape = &base->shape;
    Value *offsets = build_map(b, shape, shape_offset(b->interner, shape, shape_axes(shape).at));
    Value *picked = replay(b, view, offsets);
    if (value_storage(picked) == value_storage(offsets))
        return build_reshape(b, value, shape);
    Value *flat = build_ravel(b, base);
    flat = build_scatter(b, flat, &value->shape, (Expr[]){value_load(picked)}, 0, value_load(value),
                         REDUCE_REPLACE);
    return build_reshape(b, flat, shape);
}

void aten_refuse_state(Builder *b, const char *what) {
    build_fail(b, HONE_UNSUPPORTED,
               "the model writes to %s, but a compiled model keeps no state between runs; call "
               "eval() before saving, or make the state an input and an output",
               what);
}

void aten_write(Builder *b, Aten x, Value *value) {
    aten_read(b, x);
    if (b->error)
        return;
    AtenTensor *root = root_of(x.tensor);
    if (root->read_only) {
        aten_refuse_state(b, "a weight or buffer");
        return;
    }
    int version = root->version;
    for (AtenTensor *at = x.tensor; at; at = at->base) {
        at->value = value;
        at->version = version + 1;
        if (at->base)
            value = scatter_into_base(b, at, current(b, at->base, version), value);
    }
    if (root->kin) {
        root->kin_version = ++root->kin->writes;
        root->kin->writer = b->name;
    }
}

static void tie_view(const AtenCall *kept, AtenTensor *view, int part) {
    AtenTensor *base = kept->at[0].tensor;
    view->base = base;
    view->depth = base->depth + 1;
    view->view = kept;
    view->part = part;
    view->version = root_of(base)->version;
    view->contiguous &=
        base->contiguous && (kept->op->flags & VIEW_OR_COPY ||
                             value_storage(view->value) == value_storage(base->value));
}

static void tie_kin(const AtenCall *c, AtenTensor *made) {
    AtenTensor *root = root_of(c->at[0].tensor);
    if (!root->kin)
        root->kin = interner_alloc(c->b->interner, sizeof *root->kin);
    root->kin->maker = c->name;
    made->kin = root->kin;
    made->kin_version = root->kin_version;
    made->read_only = root->read_only;
    made->contiguous = false;
}

/* A new tensor follows the strides of the arguments, often enough that it must be assumed. */
static bool all_contiguous(const Aten *arguments, int count, bool in_list) {
    for (int i = 0; i < count; i++)
        if ((arguments[i].kind == ATEN_TENSOR && !arguments[i].tensor->contiguous) ||
            (arguments[i].kind == ATEN_LIST && !in_list &&
             !all_contiguous(arguments[i].items, arguments[i].count, true)))
            return false;
    return true;
}

static bool is_new(const AtenCall *c, Aten made) {
    for (int i = 0; made.kind == ATEN_TENSOR && i < MAX_PARAMETERS; i++)
        if (c->at[i].kind == ATEN_TENSOR && c->at[i].tensor == made.tensor)
            return false;
    return made.kind == ATEN_TENSOR && !made.tensor->base && !made.tensor->kin;
}

Aten aten_run(const AtenCall *c) {
    Builder *b = c->b;
    Aten made = c->op->build(c);
    bool shares = c->op->flags & (VIEW | VIEW_OR_COPY) && c->at[0].kind == ATEN_TENSOR;
    if (shares && c->at[0].tensor->depth == MAX_VIEW_DEPTH)
        build_fail(b, HONE_UNSUPPORTED, "views of views are nested more than %d deep",
                   MAX_VIEW_DEPTH);
    if (b->error)
        return (Aten){0};
    AtenCall *kept = shares ? interner_alloc(b->interner, sizeof *kept) : NULL;
    if (shares)
        *kept = *c;
    bool several = made.kind == ATEN_LIST;
    bool contiguous = all_contiguous(c->at, MAX_PARAMETERS, false);
    for (int i = 0; i < (several ? made.count : 1); i++) {
        Aten part = several ? made.items[i] : made;
        if (!is_new(c, part))
            continue;
        if (!shares)
            part.tensor->contiguous &= contiguous;
        else if (c->op->flags & VIEW || (c->at[0].tensor->contiguous && part.tensor->contiguous))
            tie_view(kept, part.tensor, several ? i : -1);
        else
            tie_kin(c, part.tensor);
    }
    return made;
}
