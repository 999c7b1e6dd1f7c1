#include "tests/support/testing.h"
#include "tuner/model/gaussian_process.h"

static Space *make_space(void) {
    static const int64_t VALUES[] = {3, 5, 6, 7, 9, 10};
    Space *space = space_new();
    space_add_knob(space, "A", VALUES, 6, true);
    space_add_knob(space, "B", VALUES, 6, true);
    return space;
}

static void it_learns_which_knob_matters(G_GNUC_UNUSED void **state) {
    g_autoptr(Space) space = make_space();
    Config configs[18];
    float labels[18];
    for (int i = 0; i < 18; i++) {
        configs[i] = (Config){{i % 6, (i / 6 * 2 + i) % 5}};
        labels[i] = (float)(i % 2);
    }
    Relevance relevance = {0};
    g_autoptr(GaussianProcess) gp = gp_fit(space, configs, labels, 18, &relevance, 20);
    assert_true(relevance.log_scale[0] > relevance.log_scale[AXES_PER_KNOB] + 1);

    Config candidates[] = {configs[3], {{2, 5}}, {{3, 5}}};
    float means[3];
    float variances[3];
    gp_consider(gp, candidates, 3, variances);
    gp_interpolate(gp, labels, means);
    assert_float_equal(means[0], 1, 0.02);
    assert_float_equal(means[1], 0, 0.15);
    assert_float_equal(means[2], 1, 0.15);
    assert_true(variances[0] < variances[1]);
}

/* A variance does not depend on labels, so assuming a measurement must equal making it. */
static void assuming_a_measurement_is_like_making_it(G_GNUC_UNUSED void **state) {
    g_autoptr(Space) space = make_space();
    Config configs[] = {{{0, 0}}, {{5, 1}}, {{2, 4}}, {{3, 3}}, {{3, 2}}, {{1, 3}}};
    const float labels[] = {0.1F, 0.9F, 0.4F, 0.7F};
    Relevance relevance = {0};
    g_autoptr(GaussianProcess) before = gp_fit(space, configs, labels, 3, &relevance, 0);
    g_autoptr(GaussianProcess) after = gp_fit(space, configs, labels, 4, &relevance, 0);
    float assumed[3];
    float made[3];
    gp_consider(before, configs + 3, 3, assumed);
    gp_assume_measured(before, 0, assumed);
    gp_consider(after, configs + 3, 3, made);
    for (int i = 0; i < 2; i++)
        assert_float_equal(assumed[i] / assumed[2], made[i] / made[2], 1e-4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_learns_which_knob_matters),
        cmocka_unit_test(assuming_a_measurement_is_like_making_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
