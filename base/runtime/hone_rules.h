/* What a model asks of attention beyond softmax(scale q.key + mask) v. With none of these, a NaN
 * among a row's scores, or a row of nothing but -inf, gives NaN. */
#ifndef HONE_RULES_H
#define HONE_RULES_H

enum {
    /* The mask replaces a score instead of adding to it, so that nothing of the key comes through:
     * wherever it is not 0, or else as told by the flags that follow each of its rows. */
    HONE_HIDE_MASKED = 1,
    HONE_HIDE_FLAGGED = 2,
    HONE_LIMIT_SCORES = 4,     /* masked scores below `least` are raised to it */
    HONE_ZERO_MASKED_ROWS = 8, /* a row of nothing but -inf has weights of 0 */
    HONE_ZERO_NAN_ROWS = 16,   /* so has any row whose weights would be NaN */
};

typedef struct {
    int flags;
    float least;
} hone_rules;

#endif
