#include "tests/support/fixtures.h"

#include <math.h>
#include <string.h>

static GPtrArray *read_arrays(const char *model, const char *kind) {
    g_autoptr(GError) error = NULL;
    const char *name = strrchr(model, '/');
    int stem = (int)(strchr(name, '.') - model);
    g_autofree char *path = g_strdup_printf("%.*s.%s.npz", stem, model, kind);
    GPtrArray *arrays = npz_read(path, &error);
    assert_no_error(error);
    return arrays;
}

Fixture fixture_open(const char *model, const char *options) {
    Fixture fixture = {scratch_new(), NULL, read_arrays(model, "inputs"),
                       read_arrays(model, "outputs"), 1e-4};
    g_autofree char *out = g_build_filename(fixture.scratch, "out", NULL);
    g_autofree char *db = g_build_filename(fixture.scratch, "hone.db", NULL);
    g_auto(GStrv) more = g_strsplit(options ? options : "", " ", -1);
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_add_many(command, g_getenv("HONE"), "compile", model, "-o", out, "--db", db,
                            "--threads", "1", NULL);
    g_strv_builder_addv(command, (const char **)more);
    g_auto(GStrv) argv = g_strv_builder_end(command);
    assert_succeeds(run_argv(NULL, (const char *const *)argv));
    g_autoptr(GError) error = NULL;
    fixture.folder = folder_open(out, &error);
    assert_no_error(error);
    return fixture;
}

void fixture_close(Fixture *fixture) {
    folder_close(fixture->folder);
    g_ptr_array_unref(fixture->inputs);
    g_ptr_array_unref(fixture->expected);
    scratch_free(fixture->scratch);
}

void fixture_load(Fixture *fixture, const char *model) {
    g_ptr_array_unref(fixture->inputs);
    g_ptr_array_unref(fixture->expected);
    fixture->inputs = read_arrays(model, "inputs");
    fixture->expected = read_arrays(model, "outputs");
}

static void assert_close(const char *name, const Tensor *got, const Tensor *expected, double step,
                         double tolerance) {
    assert_non_null(expected);
    g_autofree char *got_type = tensor_describe(got), *expected_type = tensor_describe(expected);
    assert_string_equal(got_type, expected_type);
    for (int64_t i = 0; i < tensor_count(got); i++) {
        double x = dtype_load(got->dtype, got->data, i),
               y = dtype_load(got->dtype, expected->data, i);
        if (x != y && !(isnan(x) && isnan(y)) &&
            !(isfinite(y) && fabs(x - y) <= step + tolerance * (0.2 + fabs(y))))
            fail_msg("%s[%" G_GINT64_FORMAT "] is %g, not %g", name, i, x, y);
    }
}

void assert_matches(const Fixture *fixture) {
    g_autoptr(GError) error = NULL;
    if (folder_bind(fixture->folder, fixture->inputs, &error))
        folder_run(fixture->folder, NULL, &error);
    assert_no_error(error);
    const json_t *outputs = folder_list(fixture->folder, "outputs");
    size_t used = 0;
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const char *name = port_name(json_array_get(outputs, i));
        g_autofree char *step_name = g_strconcat(name, ".step", NULL);
        const Tensor *step = arrays_find(fixture->expected, step_name);
        Tensor got = folder_output(fixture->folder, i);
        assert_close(name, &got, arrays_find(fixture->expected, name),
                     step ? dtype_load(step->dtype, step->data, 0) : 0, fixture->tolerance);
        used += step ? 2 : 1;
    }
    assert_int_equal(used, fixture->expected->len);
}
