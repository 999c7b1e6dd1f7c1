#include "tests/support/testing.h"
#include "tuner/model/trees.h"

#include <math.h>

/* Only the first two columns matter. */
static float terraces(const float *row) {
    return 5 + (row[0] > 1 ? 1.0F : 0) + (row[0] > 1 && row[1] > 2 ? 2.0F : 0);
}

static void they_learn_steps_and_their_interaction(G_GNUC_UNUSED void **state) {
    enum { LEARNT = 300, UNSEEN = 50, COLUMNS = 5 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    float rows[LEARNT + UNSEEN][COLUMNS];
    float labels[LEARNT + UNSEEN];
    for (int i = 0; i < LEARNT + UNSEEN; i++) {
        rows[i][0] = (float)g_rand_int_range(random, 0, 4);
        rows[i][1] = (float)g_rand_int_range(random, 0, 6);
        for (int j = 2; j < COLUMNS; j++)
            rows[i][j] = (float)g_rand_double(random);
        labels[i] = terraces(rows[i]);
    }
    Trees *trees = trees_fit((Matrix){rows[0], LEARNT, COLUMNS}, labels, NULL, 1, NULL);
    float predicted[UNSEEN];
    assert_true(trees_predict(trees, (Matrix){rows[LEARNT], UNSEEN, COLUMNS}, predicted, NULL));
    double squares = 0;
    for (int i = 0; i < UNSEEN; i++)
        squares += pow(predicted[i] - labels[LEARNT + i], 2);
    assert_true(sqrt(squares / UNSEEN) < 0.3); /* no sum of one-column effects gets below 0.5 */
    trees_free(trees);
}

/* Least squares over rows that look alike is their weighted mean. */
static void rows_count_by_their_weights(G_GNUC_UNUSED void **state) {
    enum { ROWS = 400 };
    float same[ROWS] = {0};
    float labels[ROWS];
    float weights[ROWS];
    for (int i = 0; i < ROWS; i++) {
        labels[i] = (float)(i % 2);
        weights[i] = i % 2 ? 0.9F : 0.1F;
    }
    Trees *trees = trees_fit((Matrix){same, ROWS, 1}, labels, weights, 1, NULL);
    float predicted;
    assert_true(trees_predict(trees, (Matrix){same, 1, 1}, &predicted, NULL));
    assert_float_equal(predicted, 0.9, 0.03);
    trees_free(trees);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(they_learn_steps_and_their_interaction),
        cmocka_unit_test(rows_count_by_their_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
