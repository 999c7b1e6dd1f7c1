/* Einsums and nests as workloads: their spellings, operands and test inputs. */
#include "base/spelling.h"
#include "ir/evaluate.h"
#include "schedules/nest/workload.h"
#include "schedules/operators/operator.h"
#include "tests/support/testing.h"

static Workload parse(const char *text) {
    Workload workload;
    g_autoptr(GError) error = NULL;
    workload_parse(text, &workload, &error);
    assert_no_error(error);
    return workload;
}

static void an_einsum_has_one_spelling(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"einsum ab,bc->ac c=4 a=2 b=3 dtype=f32", "einsum ab,bc->ac a=2 b=3 c=4"},
        {" EINSUM 'ab, bc -> ac' a = 2 b=3 c=4 DTYPE=F64",
         "einsum ab,bc->ac a=2 b=3 c=4 dtype=f64"},
        {"einsum \"cb,ba\" a=2 b=3 c=4", "einsum cb,ba->ac a=2 b=3 c=4"},
        {"einsum aB a=2 B=3", "einsum aB->Ba B=3 a=2"},
        {"einsum ii i=5 dtype=i32", "einsum ii-> i=5 dtype=i32"},
        {"einsum ,xy->y x=2 y=3 dtype=bool", "einsum ,xy->y x=2 y=3 dtype=bool"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        Workload typed = parse(CASES[i][0]), canonical = parse(CASES[i][1]);
        g_autofree char *spelling = workload_format(&typed);
        assert_string_equal(spelling, CASES[i][1]);
        assert_true(workload_equal(&typed, &canonical));
    }
}

static void every_type_is_kept(G_GNUC_UNUSED void **state) {
    for (int dtype = 0; dtype < DTYPE_LIMIT; dtype++) {
        if (!dtype_info(dtype))
            continue;
        g_autofree char *text =
            g_strconcat("einsum ab,b a=2 b=3 dtype=", dtype_info(dtype)->name, NULL);
        Workload workload = parse(text);
        Operand operands[MAX_OPERANDS];
        assert_int_equal(workload_operands(&workload, operands), 3);
        assert_int_equal(operands[0].tensor.dtype, dtype);
        assert_int_equal(operands[2].tensor.dtype, dtype);
    }
}

static void refusals_name_their_cause(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"einsum", "needs subscripts"},
        {"einsum ...a,a x0=2x3 x1=4", "the shapes disagree"},
        {"einsum a,a x0=2 x2=2", "x1, which is not given"},
        {"einsum a x0=0", "sizes from 1"},
        {"einsum ...a->a x0=2x3", "the output needs '...'"},
        {"einsum ...a,a a=2", "does not take '...'"},
        {"einsum a1,a a=2", "are not subscripts"},
        {"einsum ab->c a=2 b=2 c=2", "'c' is in none of the inputs"},
        {"einsum ab->aa a=2 b=2", "'a' twice"},
        {"einsum ab a=2", "needs b="},
        {"einsum ab a=2 b=0", "b must be from 1"},
        {"einsum ab a=2 b=2 B=2", "unknown key 'B'"},
        {"einsum ab a=2 b=2 dtype=float", "one of f32, f64"},
        {"einsum abcdefghi a=1", "more than 8 axes"},
        {"einsum a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a a=2", "at most 15 inputs"},
        {"einsum abcde,fghij-> a=1", "sums at most 8"},
        {"einsum abcde,fghij,klmno,pqrst,uvwxy->a a=1", "sums at most 8"},
        {"einsum ab a=1000000 b=1000000", "too large"},
        {"nest N=3", "in braces"},
        {"nest {input x f32[N]; output y[i < N] = x[i]} N=x", "NAME=NUMBER"},
        {"nest {input x f32[N]; output y[i < N] = z[i]} N=3", "1:35: "},
        {"einstein ab a=2", "einsum"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        Workload workload;
        g_autoptr(GError) error = NULL;
        assert_false(workload_parse(CASES[i][0], &workload, &error));
        assert_contains(error->message, CASES[i][1]);
    }
}

static void a_diagonal_and_a_sum_are_numpys(G_GNUC_UNUSED void **state) {
    Workload workload = parse("einsum iij,jk->ki i=2 j=3 k=4");
    float x0[2][2][3], x1[3][4], y[4][2];
    for (int i = 0; i < 12; i++) {
        x0[i / 6][i / 3 % 2][i % 3] = (float)(i * i % 7);
        x1[i / 4][i % 4] = (float)(5 - i);
    }
    g_autoptr(Formula) formula = workload_formula(&workload, 0);
    g_autoptr(GBytes) bytes = g_bytes_new_static(x0, sizeof x0); /* as many as x1 has */
    for (int i = 0; i < 2; i++) {
        formula->arrays[i].value->data = i ? (void *)x1 : x0;
        formula->arrays[i].value->bytes = bytes;
    }
    assert_true(evaluate_reduce(&formula->arrays[2].nest, y));
    for (int k = 0; k < 4; k++)
        for (int i = 0; i < 2; i++) {
            float sum = 0;
            for (int j = 0; j < 3; j++)
                sum += x0[i][i][j] * x1[j][k];
            assert_true(y[k][i] == sum);
        }
}

static void work_is_counted_by_the_direct_method(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *text;
        double flops;
    } CASES[] = {{"einsum ab,bc a=2 b=3 c=5", 2 * 30},
                 {"einsum ab,bc,cd a=2 b=3 c=5 d=7", 3 * 210},
                 {"einsum ab->ba a=2 b=3", 6},
                 {"nest {input x f32[9]; let t[i < 9] = 2 * x[i] + 1; output y = max[i < 8](t[i])}",
                  18 + 8}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_true(workload_flops((Workload[]){parse(CASES[i].text)}) == CASES[i].flops);
}

#define SCALED                                                                                     \
    "nest {input X f64[H][w]; output Total = sum[i < H][j < w](X[i][j]); input s f32;"             \
    " output y[j<w] = s*X[0][j]}"

static void sizes_of_one_nest_are_siblings(G_GNUC_UNUSED void **state) {
    Workload small = parse(SCALED " H=4 w=3"), large = parse(SCALED " H = 16 w=3"), sibling;
    Operand operands[MAX_OPERANDS];
    assert_int_equal(workload_operands(&small, operands), 4);
    assert_string_equal(operands[1].name, "s");
    assert_int_equal(operands[1].tensor.rank, 0);
    assert_string_equal(operands[2].name, "Total");
    assert_int_equal(operands[2].role, ROLE_OUTPUT);
    assert_int_equal(workload_free_keys(&small), 3);
    g_autofree char *spelling = workload_format(&large);
    assert_true(workload_equal((Workload[]){parse(spelling)}, &large));
    assert_true(workload_parse_sibling(&small, spelling, &sibling));
    assert_true(workload_distance(&small, &sibling) == 2);

    Workload floats = parse("einsum ab->a a=2 b=3");
    assert_false(workload_parse_sibling(&floats, "einsum ab->ab a=2 b=3", &sibling));
    assert_true(workload_parse_sibling(&floats, "einsum ab->a a=2 b=3 dtype=f64", &sibling));
    assert_true(isinf(workload_distance(&floats, &sibling)));
}

static void a_long_nest_is_brief_for_people(G_GNUC_UNUSED void **state) {
    g_autoptr(GString) text = g_string_new("nest {input t0 f32[N]; ");
    for (int i = 0; i < 200; i++)
        g_string_append_printf(text, "let t%d[i < N] = t%d[i] * 0.5 + 1; ", i + 1, i);
    g_string_append(text, "output y[i < N] = t200[i]} N=8");
    g_autofree char *spelling = workload_format((Workload[]){parse(text->str)});
    g_autofree char *brief = spelling_brief(spelling);
    assert_true(strlen(spelling) > 5000 && strlen(brief) < 80);
    assert_true(g_str_has_suffix(brief, "= t200[i]} N=8"));
}

static bool is_positive(double x) {
    return x > 0;
}

static bool is_far_from_zero(double x) {
    return fabs(x) >= 0.25;
}

static bool is_near_one(double x) {
    return fabs(fabs(x) - 1) < 0.05;
}

static bool is_odd(double x) {
    return fmod(x, 2) != 0;
}

static bool is_on_grid(double x) {
    return x * 64 == floor(x * 64) && fabs(x) < 1;
}

static bool is_an_index(double x) {
    return x >= 0 && x < 20;
}

static bool is_small(double x) {
    return fabs(x) <= 1000;
}

static void inputs_suit_the_formula(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *type, *rest;
        bool (*suits)(double);
        double least_range;
    } CASES[] = {
        {"f32", "output y[i < N] = log(x[i])", is_positive, 0.5},
        {"f32", "output y[i < N] = 1 / x[i]", is_far_from_zero, 1.5},
        {"f64", "output y = product[i < N](x[i])", is_near_one, 2},
        {"i32", "output y = product[i < N](x[i])", is_odd, 100},
        {"f32", "output y = argmax[i < 9](sum[j < 99](x[i + j]))", is_on_grid, 1.5},
        {"i64", "input t f32[20]; let k[i < N] = x[i]; output y[i < N] = t[k[i]]", is_an_index, 19},
        {"i16", "output y = sum[i < N](x[i])", is_small, 1000},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text =
            g_strdup_printf("nest {input x %s[N]; %s} N=900", CASES[i].type, CASES[i].rest);
        Workload workload = parse(text);
        Operand operands[MAX_OPERANDS];
        Tensor tensors[MAX_OPERANDS];
        double data[2][900] = {0}, least = INFINITY, most = -INFINITY;
        for (int k = workload_operands(&workload, operands) - 1; k-- > 0;) {
            tensors[k] = operands[k].tensor;
            tensors[k].data = data[k];
        }
        assert_true(workload.op->fill(&workload, tensors, NULL));
        for (int k = 0; k < 900; k++) {
            double x = dtype_load(operands[0].tensor.dtype, data[0], k);
            assert_true(CASES[i].suits(x));
            least = fmin(least, x);
            most = fmax(most, x);
        }
        assert_true(most - least >= CASES[i].least_range);
    }
}

static void an_output_is_as_precise_as_its_coarsest_step(G_GNUC_UNUSED void **state) {
    Workload workload =
        parse("nest {input x f32[8]; let h[i < 8] = f16(x[i]); output a = sum[i < 8](f64(x[i]));"
              "output b = f64(sum[i < 8](x[i])); output c[i < 8] = f32(h[i])}");
    assert_int_equal(workload.op->precision(&workload, 1), DTYPE_F64);
    assert_int_equal(workload.op->precision(&workload, 2), DTYPE_F32);
    assert_int_equal(workload.op->precision(&workload, 3), DTYPE_F16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_einsum_has_one_spelling),
        cmocka_unit_test(every_type_is_kept),
        cmocka_unit_test(refusals_name_their_cause),
        cmocka_unit_test(a_diagonal_and_a_sum_are_numpys),
        cmocka_unit_test(work_is_counted_by_the_direct_method),
        cmocka_unit_test(sizes_of_one_nest_are_siblings),
        cmocka_unit_test(a_long_nest_is_brief_for_people),
        cmocka_unit_test(inputs_suit_the_formula),
        cmocka_unit_test(an_output_is_as_precise_as_its_coarsest_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
