/* Every pair of operands through add, mul, div and where, against a table that PyTorch wrote. */
#include "compiler/readers/torch/aten.h"
#include "tests/support/interpreter.h"

#include <math.h>

/* "f16:1,2,3" or "f16:1" for a tensor; "Bool:1", "Int:3" or "Float:2.6" for a number. */
static Aten parse_operand(Builder *b, const char *text) {
    g_auto(GStrv) parts = g_strsplit_set(text, ":,", -1);
    int count = (int)g_strv_length(parts) - 1;
    DType dtype = *text == 'B'   ? DTYPE_BOOL
                  : *text == 'I' ? DTYPE_I64
                  : *text == 'F' ? DTYPE_F64
                                 : dtype_from_name(parts[0]);
    Expr elements[3] = {0};
    assert_in_range(count, 1, 3);
    for (int i = 0; i < count; i++)
        elements[i] = expr_number(b->interner, dtype, g_ascii_strtod(parts[1 + i], NULL));
    if (g_ascii_isupper(*text))
        return aten_number(b, elements[0]);
    return aten_tensor(
        b, build_from_elements(b, dtype, &(Shape){count > 1, {build_dim(b, count)}}, elements));
}

static bool same_tensor(const Value *x, const Value *y) {
    bool same = x->dtype == y->dtype && shape_equal(&x->shape, &y->shape);
    for (int64_t i = 0; same && i < value_count(x)->low; i++) {
        double got = dtype_load(x->dtype, x->data, i), wanted = dtype_load(y->dtype, y->data, i);
        same = got == wanted || (isnan(got) && isnan(wanted));
    }
    return same;
}

static void types_and_values_are_pytorchs(G_GNUC_UNUSED void **state) {
    g_autofree char *table = NULL;
    assert_true(
        g_file_get_contents("tests/compiler/torch/exported/promotion.txt", &table, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(g_strchomp(table), "\n", -1);
    assert_int_equal(g_strv_length(lines), 23 * 23 - 3 * 3);
    for (char **line = lines; *line; line++) {
        g_auto(Sketch) s = sketch_new(0);
        g_auto(GStrv) words = g_strsplit(*line, " ", -1);
        Aten x = parse_operand(s.b, words[0]), y = parse_operand(s.b, words[1]);
        Aten got[] = {ATEN(s.b, "aten::add", x, y), ATEN(s.b, "aten::mul", x, y),
                      ATEN(s.b, "aten::div", x, y),
                      ATEN(s.b, "aten::where", parse_operand(s.b, "bool:1,0,1"), x, y)};
        assert_no_error(s.b->error);
        for (size_t i = 0; i < G_N_ELEMENTS(got); i++)
            if (!same_tensor(aten_read(s.b, got[i]),
                             aten_read(s.b, parse_operand(s.b, words[2 + i]))))
                fail_msg("result %zu differs from %s", i, *line);
    }
}

static void a_float_result_is_not_written_to_integers(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    ATEN(s.b, "aten::mul_.Tensor", parse_operand(s.b, "i32:1,2,3"), aten_float(s.b, 2.5));
    assert_contains(s.b->error->message, "f32 cannot be written to a tensor of type i32");
}

static void a_tensor_of_several_elements_is_no_number(G_GNUC_UNUSED void **state) {
    g_auto(Sketch) s = sketch_new(0);
    ATEN(s.b, "aten::upsample_nearest1d", aten_tensor(s.b, sketch_input(&s, "1,1,4")),
         aten_int(s.b, 8), parse_operand(s.b, "f32:1,2,3"));
    assert_contains(s.b->error->message, "must have one element");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_and_values_are_pytorchs),
        cmocka_unit_test(a_float_result_is_not_written_to_integers),
        cmocka_unit_test(a_tensor_of_several_elements_is_no_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
