/* What the `arguments` of a call mean to the operators that take any. */
#ifndef HONE_ARGUMENTS_H
#define HONE_ARGUMENTS_H

/* layer_norm has one, its epsilon. */
#define DEFAULT_EPSILON 1e-5F

/* Attention. Without arguments the scale is 1 / sqrt(k), the layouts are the workload's, and there
 * are no rules. */
enum {
    /* For each of q, key, v, mask and y (always five), the elements between batches, between heads
     * and between rows. A stride of 0 broadcasts; the last axis is always contiguous. The heads of
     * key and v are their own, and not those of q. */
    ATTENTION_STRIDES,
    ATTENTION_RULES = ATTENTION_STRIDES + 5 * 3,
    ATTENTION_SCALE, /* real */
    ATTENTION_LEAST, /* real */
    ATTENTION_CAP,   /* real */
};

/* What a model asks of attention beyond softmax(scale q.key + mask) v. With none of these rules, a
 * NaN among a row's scores, or a row of nothing but -inf, gives NaN. */
enum {
    /* The mask replaces a score instead of adding to it, so that nothing of the key comes through:
     * wherever it is not 0, or else as told by the flags that follow each of its rows. */
    HONE_HIDE_MASKED = 1,
    HONE_HIDE_FLAGGED = 2,
    HONE_LIMIT_SCORES = 4,     /* masked scores below ATTENTION_LEAST are raised to it */
    HONE_ZERO_MASKED_ROWS = 8, /* a row of nothing but -inf has weights of 0 */
    HONE_ZERO_NAN_ROWS = 16,   /* so has any row whose weights would be NaN */
    HONE_CAP_SCORES = 32,      /* before the mask, a score becomes ATTENTION_CAP * tanh(score) */
};

#endif
