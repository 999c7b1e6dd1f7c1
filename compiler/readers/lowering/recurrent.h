/* One direction of a recurrent layer: one dense product for all the inputs, then a loop with a
 * dense product for each step. */
#pragma once

#include "compiler/readers/lowering/formulas.h"
#include "compiler/readers/lowering/shapes.h"

/* Each is the number of its gates, which lie in the order: update, reset, candidate for a GRU, and
 * input, output, forget, candidate for an LSTM. */
typedef enum { CELL_SIMPLE = 1, CELL_GRU = 3, CELL_LSTM = 4 } Cell;

typedef struct {
    Formula *apply;
    double alpha, beta;
} GateFunction;

typedef struct {
    Cell cell;
    Value *input_weights;           /* [gates * hidden, features] */
    Value *state_weights;           /* [gates * hidden, hidden] */
    Value *input_bias, *state_bias; /* [gates * hidden] */
    Value *peepholes;               /* [3 * hidden], or NULL */
    Value *lengths;                 /* [batch], or NULL */
    GateFunction functions[3];      /* for the gates, the candidate and an LSTM's output */
    double clip;                    /* bounds what enters a gate, unless 0 */
    bool reverse;
    bool quantizes_state;     /* to 8 bits, for each step's product */
    bool reset_after_product; /* GRU */
    bool coupled_forget;      /* LSTM: the forget gate is 1 less the input gate */
} Recurrence;

/* x[steps,batch,features] -> [steps,batch,hidden]. `state` is the hidden state and, for an LSTM,
 * the cell state, each [batch,hidden]: the first on entry, and the last on return. */
Value *build_recurrence(Builder *b, const Recurrence *layer, Value *x, Value **state);
