/* Which variant a processor and a thread count get, for processors that no emulator offers. */
#include "tests/support/testing.h"

#include "compiler/runtime/hone_variants.h"

#define VARIANT(name, set, features, count)                                                        \
    &(const hone_program) {                                                                        \
        .target = (name), .isa = (set), .needs = (features), .threads = (count)                    \
    }

static const hone_program *const VARIANTS[] = {
    VARIANT("amd-26-2-avx512vnni", "avx512vnni", "vnni", 4),
    VARIANT("intel-6-106-avx512vnni", "avx512vnni", "vnni", 4),
    VARIANT("intel-6-106-avx512vnni", "avx512vnni", "vnni", 1),
    VARIANT("x86-64-v4", "avx512", "avx512", 1),
    VARIANT("x86-64-v3", "avx2", "avx2", 16),
    VARIANT("x86-64-v3", "avx2", "avx2", 4),
    VARIANT("x86-64-v3", "avx2", "avx2", 1),
    VARIANT("amd-25-1-avx2", "avx2", "avx2", 1),
};

static const hone_library LIBRARY = {.variant_count = G_N_ELEMENTS(VARIANTS), .variants = VARIANTS};

static const char *features;

static bool has(const char *needs) {
    return strstr(features, needs) != NULL;
}

static void
the_best_instructions_win_and_then_the_processors_own_design(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *features, *design, *wanted;
        int first, count;
    } CASES[] = {
        {"vnni avx512 avx2", "intel-6-106-", NULL, 1, 2},
        {"vnni avx512 avx2", "amd-26-2-", NULL, 0, 1},
        {"vnni avx512 avx2", "intel-6-10-", NULL, 0, 1},
        {"vnni avx512 avx2", "", NULL, 0, 1},
        {"avx512 avx2", "amd-25-1-", NULL, 3, 1},
        {"avx2", "intel-6-60-", NULL, 4, 3},
        {"avx2", "amd-25-1-", NULL, 7, 1},
        {"vnni avx512 avx2", "intel-6-106-", "avx2", 4, 3},
        {"vnni avx512 avx2", "amd-25-1-", "avx2", 7, 1},
        {"avx2", "intel-6-60-", "avx512", 4, 3},
        {"avx512 avx2", "intel-6-85-", "portable", 3, 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        features = CASES[i].features;
        variant_range range = choose_target(&LIBRARY, has, CASES[i].design, CASES[i].wanted);
        assert_ptr_equal(range.first, VARIANTS + CASES[i].first);
        assert_int_equal(range.end - range.first, CASES[i].count);
    }
    features = "";
    assert_null(choose_target(&LIBRARY, has, "intel-6-26-", NULL).first);
}

static void a_thread_count_takes_the_nearest_by_ratio(G_GNUC_UNUSED void **state) {
    static const int CASES[][2] = {{1, 1}, {2, 4}, {7, 4}, {8, 16}, {16, 16}, {256, 16}};
    variant_range range = variants_from(&LIBRARY, VARIANTS + 4);
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_int_equal(choose_threads(range, CASES[i][0])->threads, CASES[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_instructions_win_and_then_the_processors_own_design),
        cmocka_unit_test(a_thread_count_takes_the_nearest_by_ratio),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
