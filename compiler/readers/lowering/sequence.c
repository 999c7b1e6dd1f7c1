#include "compiler/readers/lowering/sequence.h"

#include "compiler/graph/control.h"

Sequence sequence_of(Builder *b, Value *const *parts, int count) {
    for (int i = 1; i < count; i++)
        build_expect(b, parts[i]->dtype == parts[0]->dtype, "a sequence's tensors differ in type");
    return (Sequence){.count = count,
                      .parts = interner_copy(b->interner, parts, count * sizeof(Value *))};
}

Dim sequence_length(Builder *b, const Sequence *s) {
    return s->stack ? size_along(b, s->stack, 0) : build_dim(b, s->count);
}

bool sequence_is_blank(const Sequence *s) {
    return !s->stack && s->count == 0;
}

int sequence_rank(const Sequence *s) {
    if (s->stack)
        return s->stack->shape.rank - 1;
    for (int i = 1; i < s->count; i++)
        if (s->parts[i]->shape.rank != s->parts[0]->shape.rank)
            return -1;
    return s->count ? s->parts[0]->shape.rank : -1;
}

unsigned sequence_ragged_axes(const Sequence *s) {
    unsigned axes = 0;
    for (int axis = 0; axis < MAX_RANK; axis++)
        axes |= (unsigned)(s->sizes[axis] != NULL) << axis;
    return axes;
}

static Value *padded_to(Builder *b, Value *x, const Shape *shape) {
    if (b->error || shape_equal(&x->shape, shape))
        return x;
    return build_map(b, shape, expr_load_or(x, shape_axes(shape).at, build_dim(b, 0)));
}

static void fail_for_ranks(Builder *b) {
    build_fail(b, HONE_UNSUPPORTED,
               "a sequence of tensors of different ranks must have a length and positions that are "
               "known when compiling");
}

static Sequence stack_list(Builder *b, const Sequence *s) {
    Sequence stacked = {.stack = b->nothing};
    build_expect(b, s->count > 0, "the sequence is empty");
    if (sequence_rank(s) < 0)
        fail_for_ranks(b);
    if (b->error)
        return stacked;
    Shape shape = s->parts[0]->shape;
    g_autofree Dim *sizes = g_new(Dim, s->count);
    for (int axis = 0; axis < shape.rank; axis++) {
        bool ragged = false;
        for (int i = 0; i < s->count; i++) {
            sizes[i] = s->parts[i]->shape.dims[axis];
            ragged |= sizes[i] != sizes[0];
            shape.dims[axis] = expr_max(shape.dims[axis], sizes[i]);
        }
        stacked.sizes[axis] = ragged ? build_from_dims(b, sizes, s->count) : NULL;
    }
    g_autofree Value **rows = g_new(Value *, s->count);
    for (int i = 0; i < s->count; i++)
        rows[i] = build_unsqueeze(b, padded_to(b, s->parts[i], &shape), 0);
    stacked.stack = build_concat(b, rows, s->count, 0);
    return stacked;
}

Sequence sequence_stacked(Builder *b, const Sequence *s, unsigned ragged) {
    Sequence stacked = s->stack ? *s : stack_list(b, s);
    const Dim *dims = stacked.stack->shape.dims;
    for (int axis = 0; axis < sequence_rank(&stacked); axis++)
        if (ragged >> axis & 1 && !stacked.sizes[axis])
            stacked.sizes[axis] = build_map(b, SHAPE(dims[0]), dims[axis + 1]);
    return stacked;
}

Sequence sequence_empty_like(Builder *b, const Value *stack, int first_inner) {
    Shape shape = stack->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (axis == 0 || shape.dims[axis]->low < 0 || dim_is_inner(shape.dims[axis], first_inner))
            shape.dims[axis] = build_dim(b, 0);
    return (Sequence){.stack = build_filled(b, &shape, stack->dtype, 0)};
}

/* Counted from the start. `spare` is 1 where the length itself is a position. */
static Dim checked_position(Builder *b, const Sequence *s, Dim position, int spare) {
    Dim length = sequence_length(b, s);
    position = expr_select(expr_with(EXPR_LT, position, 0), expr_add(position, length), position);
    build_require(b, expr_inside(position, dim_affine(length, 1, spare)),
                  "the position is outside the sequence");
    return b->error ? build_dim(b, 0) : position;
}

Value *sequence_at(Builder *b, const Sequence *s, Dim position) {
    position = checked_position(b, s, position, 0);
    int64_t known = 0;
    if (b->error || (!s->stack && dim_is_static(position, &known)))
        return b->error ? b->nothing : s->parts[known];
    Sequence stacked = sequence_stacked(b, s, 0);
    Value *x = build_at(b, stacked.stack, 0, position);
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (stacked.sizes[axis])
            x = build_narrow(b, x, axis, build_dim(b, 0),
                             build_bind(b, expr_load(stacked.sizes[axis], &position)));
    return x;
}

/* The tensors from `start` to before `end`. */
static Sequence subsequence(Builder *b, const Sequence *s, Dim start, Dim end) {
    int64_t first = 0, last = 0;
    if (b->error || start == end)
        return (Sequence){0};
    if (!s->stack && dim_is_static(start, &first) && dim_is_static(end, &last))
        return (Sequence){.count = (int)(last - first), .parts = s->parts + first};
    Sequence part = sequence_stacked(b, s, 0);
    Dim count = expr_sub(end, start);
    part.stack = build_narrow(b, part.stack, 0, start, count);
    for (int axis = 0; axis < MAX_RANK; axis++)
        if (part.sizes[axis])
            part.sizes[axis] = build_narrow(b, part.sizes[axis], 0, start, count);
    return part;
}

static Sequence join_stacks(Builder *b, Sequence first, Sequence second) {
    Shape shapes[] = {first.stack->shape, second.stack->shape};
    if (shapes[0].rank != shapes[1].rank)
        fail_for_ranks(b);
    if (!build_expect(b, first.stack->dtype == second.stack->dtype,
                      "a sequence's tensors differ in type"))
        return first;
    unsigned ragged = sequence_ragged_axes(&first) | sequence_ragged_axes(&second);
    for (int axis = 1; axis < shapes[0].rank; axis++) {
        Dim *one = &shapes[0].dims[axis], *other = &shapes[1].dims[axis];
        ragged |= (unsigned)(*one != *other) << (axis - 1);
        *one = *other = expr_max(*one, *other);
    }
    first = sequence_stacked(b, &first, ragged);
    second = sequence_stacked(b, &second, ragged);
    Value *stacks[] = {padded_to(b, first.stack, &shapes[0]),
                       padded_to(b, second.stack, &shapes[1])};
    Sequence joined = {.stack = build_concat(b, stacks, 2, 0)};
    for (int axis = 0; axis < MAX_RANK; axis++)
        if (ragged >> axis & 1)
            joined.sizes[axis] =
                build_concat(b, (Value *[]){first.sizes[axis], second.sizes[axis]}, 2, 0);
    return joined;
}

/* A list where its length allows; otherwise as it is. */
static Sequence listed(Builder *b, const Sequence *s) {
    int64_t count = 0;
    if (!s->stack || !dim_is_static(sequence_length(b, s), &count) || count > MOST_LISTED)
        return *s;
    g_autofree Value **parts = g_new(Value *, count + 1);
    for (int i = 0; i < count; i++)
        parts[i] = sequence_at(b, s, build_dim(b, i));
    return sequence_of(b, parts, (int)count);
}

Sequence sequence_joined(Builder *b, const Sequence *first, const Sequence *second) {
    if (b->error || sequence_is_blank(first) || sequence_is_blank(second))
        return sequence_is_blank(first) ? *second : *first;
    bool stacks = sequence_rank(first) >= 0 && sequence_rank(first) == sequence_rank(second);
    Sequence head = stacks ? *first : listed(b, first), tail = stacks ? *second : listed(b, second);
    if (head.stack || tail.stack || head.count + tail.count > MOST_LISTED)
        return join_stacks(b, sequence_stacked(b, &head, 0), sequence_stacked(b, &tail, 0));
    g_autofree Value **parts = g_new(Value *, head.count + tail.count + 1);
    for (int i = 0; i < head.count + tail.count; i++)
        parts[i] = i < head.count ? head.parts[i] : tail.parts[i - head.count];
    return sequence_of(b, parts, head.count + tail.count);
}

Sequence sequence_insert(Builder *b, const Sequence *s, Dim position, Value *x) {
    position = checked_position(b, s, position, 1);
    Sequence one = sequence_of(b, &x, 1);
    if (sequence_is_blank(s))
        return one;
    Sequence head = subsequence(b, s, build_dim(b, 0), position);
    Sequence tail = subsequence(b, s, position, sequence_length(b, s));
    head = sequence_joined(b, &head, &one);
    return sequence_joined(b, &head, &tail);
}

Sequence sequence_erase(Builder *b, const Sequence *s, Dim position) {
    position = checked_position(b, s, position, 0);
    Sequence head = subsequence(b, s, build_dim(b, 0), position);
    Sequence tail = subsequence(b, s, dim_affine(position, 1, 1), sequence_length(b, s));
    return sequence_joined(b, &head, &tail);
}
