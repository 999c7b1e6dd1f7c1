/* What a model asks of attention beyond softmax(scale q.key + mask) v. With none of these, a NaN
 * among a row's scores, or a row of nothing but -inf, gives NaN. */
#ifndef HONE_RULES_H
#define HONE_RULES_H

enum {
    /* Each row of the mask is followed by as many flags. Where one is not 0, the mask replaces the
     * score instead of adding to it, so that nothing of the key comes through. */
    HONE_HIDE_SCORES = 1,
    HONE_LIMIT_SCORES = 2,     /* masked scores below `least` are raised to it */
    HONE_ZERO_MASKED_ROWS = 4, /* a row of nothing but -inf has weights of 0 */
    HONE_ZERO_NAN_ROWS = 8,    /* so has any row whose weights would be NaN */
};

typedef struct {
    int flags;
    float least;
} hone_rules;

#endif
