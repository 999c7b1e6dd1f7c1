#include "tests/support/testing.h"
#include "tuner/model/gaussian_process.h"

static const float NO_FAILURES[GP_MOST_EXAMPLES];

static Space *make_space(void) {
    static const int64_t VALUES[] = {3, 4, 6, 7, 8, 10};
    Space *space = space_new();
    space_add_knob(space, "A", VALUES, 6, true);
    space_add_knob(space, "B", VALUES, 6, true);
    return space;
}

static void it_learns_which_knob_matters(G_GNUC_UNUSED void **state) {
    Axes axes;
    g_autoptr(Space) space = make_space();
    axes_init(&axes, space);
    Config configs[30];
    float labels[30];
    for (int i = 0; i < 30; i++) {
        configs[i] = (Config){{i % 6, i / 6}};
        labels[i] = (float)(i % 2);
    }
    Relevance relevance = {0};
    g_autoptr(GaussianProcess) gp = gp_fit(&axes, configs, labels, NO_FAILURES, 30, &relevance, 20);
    assert_true(relevance.of_knob[0] > relevance.of_knob[1] + 0.5);

    Belief known = gp_consider(gp, &configs[3]), unknown = gp_consider(gp, &(Config){{2, 5}});
    assert_float_equal(known.mean, 1, 0.05);
    assert_float_equal(unknown.mean, 0, 0.2);
    assert_float_equal(gp_consider(gp, &(Config){{3, 5}}).mean, 1, 0.2);
    assert_true(known.variance < unknown.variance);
}

/* Where only 4 x 4 and 8 x 4 were fast, so will 8 x 8 be, though all beside it were slow. */
static void round_sizes_resemble_each_other(G_GNUC_UNUSED void **state) {
    Axes axes;
    g_autoptr(Space) space = make_space();
    axes_init(&axes, space);
    const Config configs[] = {{{1, 1}}, {{4, 1}}, {{3, 4}}, {{5, 4}}, {{4, 3}}, {{4, 5}}, {{2, 1}}};
    const float labels[G_N_ELEMENTS(configs)] = {1, 1};
    Relevance relevance = {0};
    g_autoptr(GaussianProcess) gp =
        gp_fit(&axes, configs, labels, NO_FAILURES, G_N_ELEMENTS(configs), &relevance, 2);
    assert_true(gp_consider(gp, &(Config){{4, 4}}).mean >
                gp_consider(gp, &(Config){{3, 1}}).mean + 0.2);
    assert_true(axes_head_start(&axes, &configs[0]) > axes_head_start(&axes, &configs[2]));
}

static void a_slope_counts_far_from_the_examples(G_GNUC_UNUSED void **state) {
    static const int64_t VALUES[] = {0, 1, 2, 3, 4, 5, 6, 7};
    g_autoptr(Space) space = space_new();
    space_add_knob(space, "A", VALUES, 8, true);
    Axes axes;
    axes_init(&axes, space);
    const Config configs[] = {{{0}}, {{1}}, {{2}}, {{3}}, {{4}}};
    const float labels[] = {0, 0.25F, 0.5F, 0.75F, 1};
    Relevance relevance = {0};
    g_autoptr(GaussianProcess) gp = gp_fit(&axes, configs, labels, NO_FAILURES, 5, &relevance, 2);
    assert_true(gp_consider(gp, &(Config){{7}}).mean > 0.8); /* and not the mean, 0.5 */
}

/* A variance does not depend on labels, so assuming measurements must equal making them. */
static void assuming_measurements_is_like_making_them(G_GNUC_UNUSED void **state) {
    Axes axes;
    g_autoptr(Space) space = make_space();
    axes_init(&axes, space);
    Config configs[] = {{{0, 0}}, {{5, 1}}, {{2, 4}}, {{3, 3}}, {{3, 2}}, {{1, 3}}, {{4, 2}}};
    const float labels[] = {0.1F, 0.9F, 0.4F, 0.7F, 0.2F};
    Relevance relevance = {0};
    g_autoptr(GaussianProcess) before =
        gp_fit(&axes, configs, labels, NO_FAILURES, 3, &relevance, 0);
    g_autoptr(GaussianProcess) after =
        gp_fit(&axes, configs, labels, NO_FAILURES, 5, &relevance, 0);
    Belief assumed[4], made[4];
    for (int i = 0; i < 4; i++) {
        assumed[i] = gp_consider(before, &configs[3 + i]);
        made[i] = gp_consider(after, &configs[3 + i]);
    }
    gp_assume_measured(before, 0, assumed);
    gp_assume_measured(before, 1, assumed);
    for (int i = 0; i < 3; i++)
        assert_float_equal(assumed[i].variance / assumed[3].variance,
                           made[i].variance / made[3].variance, 1e-3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_learns_which_knob_matters),
        cmocka_unit_test(round_sizes_resemble_each_other),
        cmocka_unit_test(a_slope_counts_far_from_the_examples),
        cmocka_unit_test(assuming_measurements_is_like_making_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
