/* The arithmetic of --max-error: errors, their bound, and the choice of formats. */
#include "tests/support/testing.h"
#include "tuner/accuracy/assign.h"
#include "tuner/accuracy/errors.h"

static Tensor floats(void *data, int rank, const int64_t *shape) {
    Tensor tensor = {.dtype = DTYPE_F32, .rank = rank, .data = data};
    memcpy(tensor.shape, shape, rank * sizeof *shape);
    return tensor;
}

static void another_shape_or_nan_is_an_infinite_error(G_GNUC_UNUSED void **state) {
    Tensor right = floats((float[]){3, 4}, 1, (int64_t[]){2});
    Tensor near = floats((float[]){3, 4.5F}, 1, (int64_t[]){2});
    Tensor lost = floats((float[]){3, NAN}, 1, (int64_t[]){2});
    Tensor shorter = floats((float[]){3}, 1, (int64_t[]){1});
    assert_true(fabs(output_error(&near, &right) - 0.1) < 1e-12);
    assert_true(isinf(output_error(&lost, &right)) && isinf(output_error(&shorter, &right)));
}

static void agreement_follows_the_axis_of_the_classes(G_GNUC_UNUSED void **state) {
    float right[] = {1, 2, 3, 6, 5, 4}, found[] = {1, 2, 3, 4, 5, 0};
    static const struct {
        const char *name;
        int rank;
        int64_t shape[4], rows, agreed;
    } CASES[] = {{"y", 2, {2, 3}, 2, 1},
                 {"logits", 3, {1, 2, 3}, 2, 1},
                 {"scores", 4, {1, 2, 1, 3}, 3, 2},
                 {"sentence_embedding", 2, {2, 3}, 0, 0},
                 {"last_hidden_state", 3, {1, 2, 3}, 0, 0},
                 {"logits", 2, {6, 1}, 0, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        Agreement agreement = {0};
        Tensor a = floats(found, CASES[i].rank, CASES[i].shape);
        Tensor b = floats(right, CASES[i].rank, CASES[i].shape);
        agreement_add(&agreement, CASES[i].name, &a, &b);
        assert_int_equal(agreement.rows, CASES[i].rows);
        assert_int_equal(agreement.agreed, CASES[i].agreed);
    }
}

static double log_normal(GRand *random, double spread) {
    return exp(spread * sqrt(-2 * log(1 - g_rand_double(random))) *
               cos(2 * G_PI * g_rand_double(random)));
}

/* The bound must hold for fresh inputs, and must not buy that by lying far above their 99th
 * percentile. */
static void few_fresh_errors_pass_the_bound(G_GNUC_UNUSED void **state) {
    enum { TRIES = 4000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int count = 2; count <= 32; count *= 4) {
        for (int tenths = 1; tenths <= 3; tenths++) {
            double errors[32], spread = 0.1 * tenths, bounds = 0;
            int passed = 0;
            for (int attempt = 0; attempt < TRIES; attempt++) {
                for (int i = 0; i < count; i++)
                    errors[i] = log_normal(random, spread);
                double bound = error_bound(errors, count);
                assert_true(bound >= errors[0] && errors[0] >= errors[count - 1]);
                passed += log_normal(random, spread) > 1.1 * bound;
                bounds += bound / TRIES;
            }
            assert_in_range(passed, 0, (count == 2 ? 0.05 : 0.015) * TRIES);
            assert_true(bounds < (count == 2 ? 2 : 1.5) * exp(2.33 * spread));
        }
    }
    assert_true(error_bound((double[]){0, 0}, 2) == 0);
    assert_true(isinf(error_bound((double[]){0.1, INFINITY, INFINITY}, 3)));
}

enum { LAYERS = 7, OUTPUTS = 2, CHOICES = 3 };

static GArray *random_offers(GRand *random) {
    GArray *offers = offers_new();
    for (int i = 0; i < LAYERS * (CHOICES - 1); i++) {
        int format = 1 + i % (CHOICES - 1);
        double size = g_rand_double_range(random, 0.1, 1) * format * format;
        double squares[OUTPUTS] = {size * g_rand_double(random), size * g_rand_double(random)};
        Offer offer = {i / (CHOICES - 1), (Format)format,
                       g_rand_double_range(random, 1, 3) * format, 1,
                       g_memdup2(squares, sizeof squares)};
        g_array_append_val(offers, offer);
    }
    return offers;
}

/* -1 if it passes the budget. */
static double gain_of(const GArray *offers, const int32_t *formats, double budget) {
    double gain = 0, totals[OUTPUTS] = {0};
    for (guint i = 0; i < offers->len; i++) {
        const Offer *offer = &g_array_index(offers, Offer, i);
        for (int k = 0; k < OUTPUTS && formats[offer->layer] == (int32_t)offer->format; k++)
            totals[k] += offer->squares[k];
        gain += formats[offer->layer] == (int32_t)offer->format ? offer->gain : 0;
    }
    return sqrt(fmax(totals[0], totals[1])) <= budget * (1 + 1e-12) ? gain : -1;
}

static double best_of_all(const GArray *offers, double budget) {
    double best = 0;
    for (int number = 0; number < (int)pow(CHOICES, LAYERS); number++) {
        int32_t formats[LAYERS];
        for (int i = 0, rest = number; i < LAYERS; i++, rest /= CHOICES)
            formats[i] = rest % CHOICES;
        best = fmax(best, gain_of(offers, formats, budget));
    }
    return best;
}

static void formats_keep_the_budget_and_come_near_the_best(G_GNUC_UNUSED void **state) {
    enum { TRIES = 60 };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    double share = 0;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        g_autoptr(GArray) offers = random_offers(random);
        double budget = attempt ? g_rand_double_range(random, 0.8, 2.5) : INFINITY;
        int32_t formats[LAYERS];
        double gain = assign_formats(offers, LAYERS, OUTPUTS, budget, formats);
        assert_true(fabs(gain_of(offers, formats, budget) - gain) < 1e-9);
        share += gain / best_of_all(offers, budget) / TRIES;
    }
    assert_true(share > 0.95);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_shape_or_nan_is_an_infinite_error),
        cmocka_unit_test(agreement_follows_the_axis_of_the_classes),
        cmocka_unit_test(few_fresh_errors_pass_the_bound),
        cmocka_unit_test(formats_keep_the_budget_and_come_near_the_best),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
