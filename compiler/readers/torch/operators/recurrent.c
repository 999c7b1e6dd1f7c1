/* nn.LSTM, nn.GRU and nn.RNN on sequences of one length, and their cells. */
#include "compiler/readers/lowering/recurrent.h"

#include "compiler/readers/torch/operator.h"

enum { RELU_CELL = 2, MAX_LAYERS = 256 }; /* a variant is a Cell, or the first of these */

static Cell cell_of(const AtenCall *c) {
    return c->op->variant == RELU_CELL ? CELL_SIMPLE : (Cell)c->op->variant;
}

/* PyTorch has input, forget, candidate, output for an LSTM, and reset first for a GRU. */
static Value *reordered(Builder *b, Value *x, Cell cell) {
    static const int ORDERS[][CELL_LSTM] = {[CELL_GRU] = {1, 0, 2}, [CELL_LSTM] = {0, 3, 1, 2}};
    Dim hidden = expr_with(EXPR_FLOOR_DIV, size_along(b, x, 0), cell);
    Value *gates[CELL_LSTM];
    for (int i = 0; i < (int)cell; i++)
        gates[i] = build_narrow(b, x, 0, dim_affine(hidden, ORDERS[cell][i], 0), hidden);
    return build_concat(b, gates, cell, 0);
}

/* `parameters` are the weights for the input and the state, and then their biases or NULL. */
static Value *run_direction(const AtenCall *c, Value *x, Value *const *parameters, Value **state,
                            bool reverse) {
    Builder *b = c->b;
    Cell cell = cell_of(c);
    if (!build_expect(b, parameters[0] && parameters[1], "a layer's weights are missing"))
        return b->nothing;
    Value *zeros = build_filled(b, SHAPE(size_along(b, parameters[0], 0)), x->dtype, 0), *own[4];
    for (int i = 0; i < 4; i++)
        own[i] = reordered(b, parameters[i] ? parameters[i] : zeros, cell);
    Formula *squash = formula_hyperbolic_tangent;
    Formula *first = c->op->variant == RELU_CELL ? formula_relu
                     : cell == CELL_SIMPLE       ? squash
                                                 : formula_sigmoid;
    Recurrence layer = {cell,
                        own[0],
                        own[1],
                        own[2],
                        own[3],
                        .functions = {{.apply = first}, {.apply = squash}, {.apply = squash}},
                        .reverse = reverse,
                        .reset_after_product = true};
    return build_recurrence(b, &layer, x, state);
}

/* The hidden state and, for an LSTM, the cell state. Returns how many. */
static int read_states(const AtenCall *c, Value **states) {
    if (cell_of(c) != CELL_LSTM) {
        states[0] = arg_tensor(c, 1);
        return 1;
    }
    int count;
    Value **given = arg_tensors(c, 1, &count);
    for (int i = 0; i < 2; i++)
        states[i] = build_expect(c->b, count == 2 && given[i], "an LSTM has two states")
                        ? given[i]
                        : c->b->nothing;
    return 2;
}

static Aten layers(const AtenCall *c) {
    enum { PARAMETERS = 2, BIASES, LAYERS, DROPOUT, TRAIN, BOTH_WAYS, BATCH_FIRST };
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0), *first[2], *last[2][2 * MAX_LAYERS], *outputs[3];
    int states = read_states(c, first), ways = 1 + arg_flag(c, BOTH_WAYS), count;
    int each = arg_flag(c, BIASES) ? 4 : 2, depth = (int)CLAMP(arg_int(c, LAYERS), 1, MAX_LAYERS);
    Value **parameters = arg_tensors(c, PARAMETERS, &count);
    if (count != depth * ways * each || (arg_flag(c, TRAIN) && arg_flag(c, DROPOUT)))
        return refuse(c, "a recurrent layer with projections, or with dropout in training,");
    x = arg_flag(c, BATCH_FIRST) ? build_move_axis(b, x, 0, 1) : x;
    for (int at = 0; at < depth * ways; x = build_concat(b, outputs, ways, 2))
        for (int way = 0; way < ways; way++, at++) {
            Value *own[4] = {0}, *state[2] = {0};
            for (int i = 0; i < each; i++)
                own[i] = parameters[at * each + i];
            for (int i = 0; i < states; i++)
                state[i] = build_gather(b, first[i], build_scalar(b, DTYPE_I64, at), 0);
            outputs[way] = run_direction(c, x, own, state, way);
            for (int i = 0; i < states; i++)
                last[i][at] = build_unsqueeze(b, state[i], 0);
        }
    outputs[0] = arg_flag(c, BATCH_FIRST) ? build_move_axis(b, x, 0, 1) : x;
    for (int i = 0; i < states; i++)
        outputs[1 + i] = build_concat(b, last[i], depth * ways, 0);
    Aten all = results(c, outputs, 1 + states);
    all.items[0].tensor->contiguous = false;
    return all;
}

static Aten one_step(const AtenCall *c) {
    Value *state[2], *parameters[] = {arg_tensor(c, 2), arg_tensor(c, 3), arg_optional(c, 4),
                                      arg_optional(c, 5)};
    int states = read_states(c, state);
    run_direction(c, build_unsqueeze(c->b, arg_tensor(c, 0), 0), parameters, state, false);
    return states == 1 ? result(c, state[0]) : results(c, state, states);
}

#define STACK "input hx params:l has_biases:b num_layers dropout train bidirectional batch_first"
#define STEP "input hx w_ih w_hh b_ih=None b_hh=None"

const AtenOperator ATEN_RECURRENT[] = {
    {"lstm", STACK, layers, CELL_LSTM, 0},
    {"gru", STACK, layers, CELL_GRU, 0},
    {"rnn_tanh", STACK, layers, CELL_SIMPLE, 0},
    {"rnn_relu", STACK, layers, RELU_CELL, 0},
    {"lstm_cell", STEP, one_step, CELL_LSTM, 0},
    {"gru_cell", STEP, one_step, CELL_GRU, 0},
    {"rnn_tanh_cell", STEP, one_step, CELL_SIMPLE, 0},
    {"rnn_relu_cell", STEP, one_step, RELU_CELL, 0},
    {0},
};
