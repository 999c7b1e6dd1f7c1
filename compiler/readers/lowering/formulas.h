/* Activation functions as expressions, with up to two parameters, as ONNX defines them. */
#pragma once

#include "compiler/graph/builder.h"

typedef Expr Formula(Expr x, double alpha, double beta);

Formula formula_relu, formula_sigmoid, formula_hyperbolic_tangent, formula_hard_swish,
    formula_affine, formula_hard_sigmoid, formula_leaky_relu, formula_thresholded_relu,
    formula_scaled_tanh, formula_elu, formula_selu, formula_celu, formula_softsign,
    formula_softplus, formula_mish, formula_swish, formula_shrink;

/* x, or `negative` where x is below 0. */
Expr expr_if_negative(Expr x, Expr negative);
