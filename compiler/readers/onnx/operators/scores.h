/* What the predictors of ai.onnx.ml share: rows of features in, and scores and labels out. */
#pragma once

#include "compiler/readers/onnx/operator.h"

/* Numbered as TreeEnsemble numbers them. */
typedef enum {
    TRANSFORM_NONE,
    TRANSFORM_SOFTMAX,
    TRANSFORM_LOGISTIC,
    TRANSFORM_SOFTMAX_ZERO,
    TRANSFORM_PROBIT,
    TRANSFORM_LIMIT,
} Transform;

/* A constant from the list or tensor `name`, or the tensor `name`_as_tensor. NULL if there is none,
 * or it is empty, or the builder has failed. */
Value *attr_list(Op *op, const char *name);

/* 0 for NULL. */
int64_t list_length(const Value *list);

/* The list as f32[rows,columns], where `columns` may be -1 for any. It must be there. */
Value *attr_matrix(Op *op, const char *name, int64_t rows, int64_t columns);

/* [rows,features], where a vector is one row. */
Value *feature_rows(Builder *b, Value *x);

Transform attr_transform(Op *op);

/* On each row of scores[rows,n]. */
Value *build_transformed(Builder *b, Value *scores, Transform transform);

/* i64[classes] from the attribute of that name. Refuses strings. */
Value *attr_labels(Op *op, const char *name);

/* The label of each row's first greatest score. */
Value *build_best_label(Builder *b, Value *labels, Value *scores);

/* The second of two labels for each score[rows,1] above the threshold, and otherwise the first. */
Value *build_binary_label(Builder *b, Value *labels, Value *score, double threshold);

/* score[rows,1] -> [total - score, score] */
Value *build_both_scores(Builder *b, Value *score, double total);

/* x[n,k] y[m,k] -> [n,m], from differences, so that near points lose no digits. */
Value *build_squared_distances(Builder *b, Value *x, Value *y);
