#include "compiler/readers/lowering/recurrent.h"

#include "compiler/readers/lowering/quantize.h"

typedef struct {
    const Recurrence *layer;
    Shape shape; /* of a state */
    Dim steps;
    Value *projected; /* [steps,batch,gates * hidden]: the inputs' share of every gate */
    Value *weights, *bias;
    Value *candidate_weights, *candidate_bias; /* a GRU's, where it needs a product of its own */
} Unrolling;

/* A gate's part of the last axis of x, for a Map over a state. */
static Expr gate_of(const Unrolling *u, Value *x, int gate, Dim step) {
    Index i = shape_axes(&u->shape);
    Expr at[] = {step, i.at[0], expr_add(i.at[1], dim_affine(u->shape.dims[1], gate, 0))};
    return expr_load(x, at + 3 - x->shape.rank);
}

static Expr activate(const Recurrence *layer, int function, Expr x) {
    if (layer->clip > 0 && function < 2)
        x = expr_clamp(x, expr_like(x, -layer->clip), expr_like(x, layer->clip));
    const GateFunction *f = &layer->functions[function];
    return f->apply(x, f->alpha, f->beta);
}

static Value *affine(Builder *b, Value *x, Value *weights, Value *bias) {
    return build_binary(b, EXPR_ADD, build_dense(b, x, weights), bias);
}

static Expr gate_sum(const Unrolling *u, Value *product, int gate, Dim step) {
    return expr_add(gate_of(u, u->projected, gate, step), gate_of(u, product, gate, step));
}

static Expr step_gru(Builder *b, const Unrolling *u, Dim step, Value *product, Expr hidden) {
    const Recurrence *layer = u->layer;
    Expr update = activate(layer, 0, gate_sum(u, product, 0, step));
    Expr reset = activate(layer, 0, gate_sum(u, product, 1, step)), recalled;
    if (layer->reset_after_product) {
        recalled = expr_mul(reset, gate_of(u, product, 2, step));
    } else {
        Value *kept = build_map(b, &u->shape, expr_mul(reset, hidden));
        recalled = value_load(affine(b, kept, u->candidate_weights, u->candidate_bias));
    }
    Expr candidate = activate(layer, 1, expr_add(gate_of(u, u->projected, 2, step), recalled));
    return expr_add(expr_mul(expr_sub(expr_like(update, 1), update), candidate),
                    expr_mul(update, hidden));
}

static Expr lstm_gate(const Unrolling *u, Value *product, int gate, Dim step, Expr cell) {
    Expr sum = gate_sum(u, product, gate, step);
    if (u->layer->peepholes)
        sum = expr_add(sum, expr_mul(gate_of(u, u->layer->peepholes, gate, step), cell));
    return activate(u->layer, 0, sum);
}

static Expr next_cell(const Unrolling *u, Dim step, Value *product, Expr cell) {
    Expr input = lstm_gate(u, product, 0, step, cell);
    Expr forget = u->layer->coupled_forget ? expr_sub(expr_like(input, 1), input)
                                           : lstm_gate(u, product, 2, step, cell);
    Expr candidate = activate(u->layer, 1, gate_sum(u, product, 3, step));
    return expr_add(expr_mul(forget, cell), expr_mul(input, candidate));
}

/* Whether a sequence of the batch reaches this step. */
static Expr is_running(Builder *b, const Unrolling *u, Dim step) {
    if (!u->layer->lengths)
        return expr_number(b->interner, DTYPE_BOOL, 1);
    return expr_lt(step, expr_load(u->layer->lengths, shape_axes(&u->shape).at));
}

static void build_step(Builder *b, Dim counter, Value *const *state, Value **results,
                       void *context) {
    const Unrolling *u = context;
    const Recurrence *layer = u->layer;
    Dim step = layer->reverse ? expr_sub(dim_affine(u->steps, 1, -1), counter) : counter;
    Value *last = layer->quantizes_state ? build_dynamically_quantized(b, state[0]) : state[0];
    Value *product = affine(b, last, u->weights, u->bias), **result = results + 2;
    Expr running = is_running(b, u, step), hidden = value_load(state[0]), next;
    if (layer->cell == CELL_LSTM) {
        Expr cell = value_load(state[1]);
        *result =
            build_map(b, &u->shape, expr_select(running, next_cell(u, step, product, cell), cell));
        cell = value_load(*result++);
        next = expr_mul(lstm_gate(u, product, 1, step, cell), activate(layer, 2, cell));
    } else if (layer->cell == CELL_GRU) {
        next = step_gru(b, u, step, product, hidden);
    } else {
        next = activate(layer, 0, gate_sum(u, product, 0, step));
    }
    results[0] = NULL;
    *result = results[1] = build_map(b, &u->shape, expr_select(running, next, hidden));
    if (layer->lengths)
        *result = build_map(b, &u->shape,
                            expr_select(running, value_load(results[1]), expr_like(hidden, 0)));
}

static void check_layer(Builder *b, const Recurrence *layer, const Unrolling *u, Value **state) {
    Dim hidden = u->shape.dims[1], width = dim_affine(hidden, layer->cell, 0);
    expect_shape(b, layer->state_weights, SHAPE(width, hidden), "the recurrence weights");
    expect_shape(b, layer->input_bias, SHAPE(width), "the bias");
    expect_shape(b, layer->state_bias, SHAPE(width), "the bias");
    expect_shape(b, u->projected, SHAPE(u->steps, u->shape.dims[0], width), "the gates");
    if (layer->peepholes)
        expect_shape(b, layer->peepholes, SHAPE(dim_affine(hidden, 3, 0)), "the peepholes");
    if (layer->lengths) {
        expect_shape(b, layer->lengths, SHAPE(u->shape.dims[0]), "the sequence lengths");
        build_bounded(b, layer->lengths, dim_affine(u->steps, 1, 1),
                      "a sequence length is out of range");
    }
    for (int i = 0; i <= (layer->cell == CELL_LSTM); i++) {
        expect_shape(b, state[i], &u->shape, "the first state");
        state[i] = build_reshape(b, state[i], &u->shape);
    }
}

Value *build_recurrence(Builder *b, const Recurrence *layer, Value *x, Value **state) {
    Dim hidden = size_along(b, layer->state_weights, 1), zero = build_dim(b, 0);
    Unrolling u = {.layer = layer,
                   .shape = *SHAPE(size_along(b, x, 1), hidden),
                   .steps = size_along(b, x, 0),
                   .projected = affine(b, x, layer->input_weights, layer->input_bias),
                   .weights = layer->state_weights,
                   .bias = layer->state_bias};
    check_layer(b, layer, &u, state);
    if (layer->cell == CELL_GRU && !layer->reset_after_product) {
        Dim gates = dim_affine(hidden, 2, 0);
        u.candidate_weights = build_narrow(b, u.weights, 0, gates, hidden);
        u.candidate_bias = build_narrow(b, u.bias, 0, gates, hidden);
        u.weights = build_narrow(b, u.weights, 0, zero, gates);
        u.bias = build_narrow(b, u.bias, 0, zero, gates);
    }
    if (b->error)
        return b->nothing;
    LoopSpec loop = {.trips = u.steps,
                     .initial = state,
                     .carried = layer->cell == CELL_LSTM ? 2 : 1,
                     .scans = 1,
                     .body = build_step,
                     .context = &u};
    Value *outputs[3];
    build_loop(b, &loop, outputs);
    for (int i = 0; i < loop.carried; i++)
        state[i] = outputs[i];
    Value *y = build_reshape(b, outputs[loop.carried], SHAPE(u.steps, u.shape.dims[0], hidden));
    return layer->reverse ? build_reversed(b, y, 0) : y;
}
