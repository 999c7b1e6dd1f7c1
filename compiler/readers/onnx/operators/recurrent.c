/* RNN, GRU and LSTM. */
#include "compiler/readers/lowering/quantize.h"
#include "compiler/readers/onnx/operator.h"
#include "compiler/readers/onnx/operators/activations.h"

#include <string.h>

enum { IN_X, IN_W, IN_R, IN_BIAS, IN_LENGTHS, IN_STATE, IN_PEEPHOLES = IN_STATE + 2 };
enum { FORWARD, REVERSE, BIDIRECTIONAL };

static int function_count(Cell cell) {
    return cell == CELL_SIMPLE ? 1 : cell == CELL_GRU ? 2 : 3;
}

/* The lists of parameters have entries only for the functions that take them. */
static void read_functions(Op *op, int directions, GateFunction functions[2][3]) {
    const AttributeProto *names = attr_find(op, "activations", ATTRIBUTE(STRINGS), NULL);
    const AttributeProto *lists[] = {attr_find(op, "activation_alpha", ATTRIBUTE(FLOATS), NULL),
                                     attr_find(op, "activation_beta", ATTRIBUTE(FLOATS), NULL)};
    size_t each = function_count(op->variant), taken[2] = {0};
    bool named = names && names->n_strings > 0;
    build_expect(op->b, !named || names->n_strings >= directions * each,
                 "too few activations are listed");
    for (size_t i = 0; i < directions * each && !op->b->error; i++) {
        const char *usual = i % each == 0 && each > 1 ? "Sigmoid" : "Tanh";
        const NamedActivation *found =
            named ? activation_named((const char *)names->strings[i].data, names->strings[i].len)
                  : activation_named(usual, strlen(usual));
        if (!found) {
            build_fail(op->b, HONE_UNSUPPORTED, "activation %zu is not supported", i);
            return;
        }
        GateFunction *f = &functions[i / each][i % each];
        *f = found->function;
        for (int p = 0; p < 2; p++)
            if (found->parameters[p] && lists[p] && taken[p] < lists[p]->n_floats)
                *(p ? &f->beta : &f->alpha) = lists[p]->floats[taken[p]++];
    }
}

/* One direction's part of an input, or NULL if that is left out. */
static Value *direction_of(Builder *b, Op *op, int input, int axis, int direction, int directions) {
    if (!op->in[input])
        return NULL;
    build_same_dim(b, size_along(b, op->in[input], axis), build_dim(b, directions),
                   "the numbers of directions");
    return build_widened(b, build_at(b, op->in[input], axis, build_dim(b, direction)));
}

static void take_weights(Builder *b, Op *op, Recurrence *layer, int direction, int directions) {
    layer->input_weights = direction_of(b, op, IN_W, 0, direction, directions);
    layer->state_weights = direction_of(b, op, IN_R, 0, direction, directions);
    layer->peepholes = direction_of(b, op, IN_PEEPHOLES, 0, direction, directions);
    Dim width = size_along(b, layer->state_weights, 0);
    Value *bias = direction_of(b, op, IN_BIAS, 0, direction, directions);
    bias = bias ? bias
                : build_filled(b, SHAPE(dim_affine(width, 2, 0)), layer->state_weights->dtype, 0);
    layer->input_bias = build_narrow(b, bias, 0, build_dim(b, 0), width);
    layer->state_bias = build_narrow(b, bias, 0, width, expr_sub(size_along(b, bias, 0), width));
}

static Value *read_directions(Builder *b, Op *op, bool quantizes_state) {
    int way = attr_choice(op, "direction", "forward", "reverse", "bidirectional");
    int directions = way == BIDIRECTIONAL ? 2 : 1, batch_first = attr_int(op, "layout", 0) != 0;
    attr_ignore(op, "hidden_size");
    Recurrence layer = {.cell = op->variant,
                        .lengths = op->in[IN_LENGTHS],
                        .quantizes_state = quantizes_state,
                        .clip = attr_float(op, "clip", 0),
                        .reset_after_product = attr_int(op, "linear_before_reset", 0),
                        .coupled_forget = attr_int(op, "input_forget", 0)};
    GateFunction functions[2][3] = {0};
    read_functions(op, directions, functions);
    Value *x = build_move_axis(b, build_widened(b, op->in[IN_X]), batch_first, 0), *parts[3][2];
    Value *zeros =
        build_filled(b, SHAPE(size_along(b, x, 1), size_along(b, op->in[IN_R], 2)), x->dtype, 0);
    for (int d = 0; d < directions; d++) {
        take_weights(b, op, &layer, d, directions);
        memcpy(layer.functions, functions[d], sizeof layer.functions);
        layer.reverse = way == REVERSE || d == 1;
        Value *state[2];
        for (int i = 0; i < 2; i++)
            state[i] = op->in[IN_STATE + i]
                           ? direction_of(b, op, IN_STATE + i, batch_first, d, directions)
                           : zeros;
        parts[0][d] = build_unsqueeze(b, build_recurrence(b, &layer, x, state), 1);
        parts[1][d] = build_unsqueeze(b, state[0], 0);
        parts[2][d] = build_unsqueeze(b, state[1], 0);
    }
    for (int i = 0; i < (layer.cell == CELL_LSTM ? 3 : 2); i++) {
        Value *y = build_concat(b, parts[i], directions, i == 0);
        op->out[i] =
            build_cast(b, batch_first ? build_move_axis(b, y, -2, 0) : y, op->in[IN_X]->dtype);
    }
    return op->out[0];
}

static Value *read_recurrent(Builder *b, Op *op) {
    return read_directions(b, op, false);
}

/* Stored as [directions,features,gates * hidden], with a scale and a zero point for each direction
 * or for each of its columns. */
static Value *real_weights(Builder *b, Op *op, int input, int scale) {
    Value *parameters[2];
    for (int i = 0; i < 2; i++) {
        if (!build_expect(b, scale + i < op->inputs && op->in[scale + i], "input %d is missing",
                          scale + i))
            return b->nothing;
        parameters[i] = build_unsqueeze(b, build_flatten(b, op->in[scale + i], 1), 2);
    }
    expect_rank(b, op->in[input], 3, 3, "the weights");
    return build_dequantize(b, build_move_axis(b, op->in[input], 1, 2),
                            (Quantization){parameters[0], parameters[1]});
}

/* The whole sequence is quantised at once, and the state at each step. */
static Value *read_quantized_lstm(Builder *b, Op *op) {
    enum { IN_W_SCALE = IN_PEEPHOLES + 1, IN_R_SCALE = IN_W_SCALE + 2 };
    op->in[IN_X] = build_dynamically_quantized(b, op->in[IN_X]);
    op->in[IN_W] = real_weights(b, op, IN_W, IN_W_SCALE);
    op->in[IN_R] = real_weights(b, op, IN_R, IN_R_SCALE);
    return b->error ? b->nothing : read_directions(b, op, true);
}

const OpRow RECURRENT_OPS[] = {
    {"RNN", 7, read_recurrent, 3, 6, CELL_SIMPLE},
    {"GRU", 7, read_recurrent, 3, 6, CELL_GRU},
    {"LSTM", 7, read_recurrent, 3, 8, CELL_LSTM},
    {"com.microsoft.DynamicQuantizeLSTM", 1, read_quantized_lstm, 3, 12, CELL_LSTM},
    {0},
};
