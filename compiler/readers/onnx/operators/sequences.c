/* Sequences and optionals inside a graph. A row's variant is how many of its inputs may be items.
 */
#include "compiler/readers/onnx/operator.h"

/* SequenceMap is written out for at most this many tensors. */
enum { MOST_WRITTEN_OUT = 64 };

static Value *read_empty(Builder *b, Op *op) {
    attr_dtype(op, "dtype", DTYPE_F32);
    return item_from_sequence(b, (Sequence){0});
}

static Value *read_construct(Builder *b, Op *op) {
    return item_from_sequence(b, sequence_of(b, op->in, op->inputs));
}

static Value *read_length(Builder *b, Op *op) {
    Sequence s = item_sequence(b, op->in[0]);
    return build_map(b, &(Shape){0}, sequence_length(b, &s));
}

static Value *read_at(Builder *b, Op *op) {
    Sequence s = item_sequence(b, op->in[0]);
    return sequence_at(b, &s, scalar_dim(op, op->in[1]));
}

static Value *appended(Builder *b, Value *sequence, Value *x) {
    const Item *item = item_of(sequence);
    bool *misused = item ? item->misused : NULL;
    Sequence s = misused ? item->sequence : item_sequence(b, sequence),
             last = sequence_of(b, &x, 1);
    return item_new(b, (Item){.kind = ITEM_SEQUENCE,
                              .sequence = sequence_joined(b, &s, &last),
                              .misused = misused});
}

static Value *read_insert(Builder *b, Op *op) {
    if (!op->in[2])
        return appended(b, op->in[0], op->in[1]);
    Sequence s = item_sequence(b, op->in[0]);
    return item_from_sequence(b, sequence_insert(b, &s, scalar_dim(op, op->in[2]), op->in[1]));
}

static Value *read_erase(Builder *b, Op *op) {
    Sequence s = item_sequence(b, op->in[0]);
    Dim position = op->in[1] ? scalar_dim(op, op->in[1]) : build_dim(b, -1);
    return item_from_sequence(b, sequence_erase(b, &s, position));
}

/* The standard ignores keepdims beside `split`, but PyTorch's unbind counts on it for a split of 1,
 * and ONNX Runtime obliges. */
static Value *read_split(Builder *b, Op *op) {
    Value *x = op->in[0], *sizes = op->in[1] ?: build_scalar(b, DTYPE_I64, 1);
    int axis = build_axis(b, attr_int(op, "axis", 0), x->shape.rank);
    bool keep_axis = attr_int(op, "keepdims", 1);
    build_expect(b, !dtype_is_float(sizes->dtype), "split must hold integers");
    if (!expect_rank(b, sizes, 0, 1, "split"))
        return b->nothing;
    if (sizes->shape.rank)
        return item_from_sequence(b, sequence_split_by(b, x, axis, sizes));
    Dim size = scalar_dim(op, sizes);
    if (keep_axis || size->low > 1)
        return item_from_sequence(b, sequence_split_evenly(b, x, axis, size));
    build_require(b, expr_with(EXPR_EQ, size, 1), "without keepdims, split must be 1");
    return item_from_sequence(b, (Sequence){.stack = build_move_axis(b, x, axis, 0)});
}

static Value *read_concat(Builder *b, Op *op) {
    Sequence s = item_sequence(b, op->in[0]);
    build_expect(b, attr_find(op, "axis", ATTRIBUTE(INT), NULL), "axis is missing");
    return sequence_concat(b, &s, attr_int(op, "axis", 0), attr_int(op, "new_axis", 0));
}

/* Appends the body's results for one position. */
static void map_one(Builder *b, Dim position, Value *const *so_far, Value **results,
                    void *context) {
    Op *op = context;
    Subgraph body = attr_subgraph(op, "body", op->inputs, op->outputs);
    g_autofree Value **arguments = g_new(Value *, op->inputs);
    for (int i = 0; i < op->inputs; i++) {
        Sequence s = item_of(op->in[i]) ? item_sequence(b, op->in[i]) : (Sequence){0};
        arguments[i] = item_of(op->in[i]) ? sequence_at(b, &s, position) : op->in[i];
    }
    if (!b->error)
        read_subgraph(&body, arguments, results + 1);
    for (int i = 0; i < op->outputs; i++)
        results[1 + i] = b->error ? b->nothing : appended(b, so_far[i], results[1 + i]);
}

static Value *read_map(Builder *b, Op *op) {
    Sequence first = item_sequence(b, op->in[0]);
    Dim length = sequence_length(b, &first);
    for (int i = 1; i < op->inputs; i++)
        if (item_of(op->in[i])) {
            Sequence other = item_sequence(b, op->in[i]);
            build_same_dim(b, length, sequence_length(b, &other), "the lengths of the sequences");
        }
    attr_subgraph(op, "body", op->inputs, op->outputs);
    g_autofree Value **so_far = g_new0(Value *, op->outputs + 1);
    for (int i = 0; i < op->outputs; i++)
        op->out[i] = so_far[1 + i] = item_from_sequence(b, (Sequence){0});
    if (length->op != EXPR_CONST ||
        (length->high > MOST_WRITTEN_OUT && sequence_rank(&first) >= 0)) {
        build_item_loop(b, &(LoopSpec){length, NULL, so_far + 1, op->outputs, 0, map_one, op},
                        op->out);
        return op->out[0];
    }
    for (int position = 0; position < length->high; position++) {
        map_one(b, build_dim(b, position), op->out, so_far, op);
        for (int i = 0; i < op->outputs; i++)
            op->out[i] = so_far[1 + i];
    }
    return op->out[0];
}

static Value *read_identity(G_GNUC_UNUSED Builder *b, Op *op) {
    return op->in[0];
}

static Value *read_optional(Builder *b, Op *op) {
    attr_ignore(op, "type");
    return op->in[0] ?: item_new(b, (Item){.kind = ITEM_ABSENT});
}

static bool has_element(Value *optional) {
    return optional && (!item_of(optional) || item_of(optional)->kind != ITEM_ABSENT);
}

static Value *read_has_element(Builder *b, Op *op) {
    return build_scalar(b, DTYPE_BOOL, has_element(op->in[0]));
}

static Value *read_get_element(Builder *b, Op *op) {
    build_expect(b, has_element(op->in[0]), "the optional is empty");
    return op->in[0];
}

const OpRow SEQUENCE_OPS[] = {
    {"SequenceEmpty", 11, read_empty, 0, 0, 0},
    {"SequenceConstruct", 11, read_construct, 1, VARIADIC, 0},
    {"SequenceLength", 11, read_length, 1, 1, 1},
    {"SequenceAt", 11, read_at, 2, 2, 1},
    {"SequenceInsert", 11, read_insert, 2, 3, 1},
    {"SequenceErase", 11, read_erase, 1, 2, 1},
    {"SplitToSequence", 11, read_split, 1, 2, 0},
    {"ConcatFromSequence", 11, read_concat, 1, 1, 1},
    {"SequenceMap", 17, read_map, 1, VARIADIC, VARIADIC},
    {"Identity", 1, read_identity, 1, 1, 1},
    {"Optional", 15, read_optional, 0, 1, 1},
    {"OptionalHasElement", 15, read_has_element, 0, 1, 1},
    {"OptionalGetElement", 15, read_get_element, 1, 1, 1},
    {0},
};

bool takes_item(const OpRow *row, int position) {
    for (const OpRow *own = SEQUENCE_OPS; own->name; own++)
        if (own == row)
            return position < row->variant;
    return row && g_str_equal(row->name, "Loop") && position >= 2;
}
