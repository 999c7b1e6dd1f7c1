/* Runs a compiled folder and compares its outputs with arrays that the user trusts. */
#include "hone/run.h"

#include "api/arrays.h"
#include "api/handle.h"
#include "api/options.h"
#include "base/compare.h"

#include <inttypes.h>
#include <string.h>

static const double MAX_ERROR = 1e-4, MAX_ERROR_OF_HALVES = 1e-2;

typedef struct {
    Folder *folder;
    const json_t *ports; /* the outputs */
    const char **only;   /* the names of those to compare; none for all */
    double max_error;    /* NAN for the default of each type */
    const char *file;    /* of the expected arrays in hand */
    json_t *rows;
} Check;

static bool has_port(const json_t *ports, const char *name) {
    for (size_t i = 0; i < json_array_size(ports); i++)
        if (strcmp(port_name(json_array_get(ports, i)), name) == 0)
            return true;
    return false;
}

static bool check_only(const Check *check, GError **error) {
    for (const char **name = check->only; *name; name++)
        if (!has_port(check->ports, *name))
            return fail(error, HONE_USAGE, "--only %s: the model has no such output", *name);
    return true;
}

static GPtrArray *read_expected(const Check *check, GError **error) {
    if (!g_str_has_suffix(check->file, ".npy"))
        return npz_read(check->file, error);
    size_t count =
        *check->only ? g_strv_length((char **)check->only) : json_array_size(check->ports);
    if (count != 1)
        return fail_null(error, HONE_USAGE,
                         "there are %zu outputs, so --expected must name an .npz file; or choose "
                         "one output with --only",
                         count);
    g_auto(Tensor) tensor = {0};
    if (!npy_read(check->file, &tensor, error))
        return NULL;
    GPtrArray *arrays = arrays_new();
    arrays_put(arrays, *check->only ?: port_name(json_array_get(check->ports, 0)), &tensor);
    return arrays;
}

/* Takes the problem, which is NULL for an output that passes. */
static json_t *add_row(const Check *check, const char *name, char *problem) {
    json_t *row = json_pack("{s:o, s:o, s:b, s:o, s:n, s:n, s:n}", "name", text_or_null(name),
                            "expected", text_or_null(check->file), "passed", !problem, "problem",
                            text_or_null(problem), "error", "max_error", "greatest_difference");
    json_array_append_new(check->rows, row);
    g_free(problem);
    return row;
}

static char *describe_unequal(const Tensor *found, const Tensor *wanted, const Comparison *result) {
    int64_t index[MAX_RANK], rest = result->first_unequal;
    for (int axis = found->rank - 1; axis >= 0; axis--) {
        index[axis] = rest % found->shape[axis];
        rest /= found->shape[axis];
    }
    g_autoptr(GString) place = g_string_new(NULL);
    for (int axis = 0; axis < found->rank; axis++)
        g_string_append_printf(place, "%s%" PRId64, axis ? "," : "", index[axis]);
    return g_strdup_printf("%" PRId64 " of %" PRId64 " differ%s; [%s] is %.17g, not %.17g",
                           result->unequal, tensor_count(found),
                           dtype_info(found->dtype)->kind == KIND_FLOAT ? " in NaN or infinity"
                                                                        : "",
                           place->str, dtype_load(found->dtype, found->data, result->first_unequal),
                           dtype_load(wanted->dtype, wanted->data, result->first_unequal));
}

static double limit_for(const Check *check, DType dtype) {
    const DTypeInfo *type = dtype_info(dtype);
    if (type->kind != KIND_FLOAT)
        return 0;
    if (!isnan(check->max_error))
        return check->max_error;
    return type->size == 2 ? MAX_ERROR_OF_HALVES : MAX_ERROR;
}

static void compare_output(const Check *check, const char *name, const Tensor *found,
                           Tensor wanted) {
    if (found->rank != wanted.rank ||
        memcmp(found->shape, wanted.shape, found->rank * sizeof *found->shape) != 0) {
        g_autofree char *ours = tensor_describe(found), *theirs = tensor_describe(&wanted);
        add_row(check, name, g_strdup_printf("it is %s, and %s was expected", ours, theirs));
        return;
    }
    if (found->dtype == DTYPE_BF16 && wanted.dtype == DTYPE_U16)
        wanted.dtype = DTYPE_BF16;
    Comparison result = tensor_compare(found, &wanted);
    double limit = limit_for(check, found->dtype);
    json_t *row = add_row(check, name,
                          result.unequal         ? describe_unequal(found, &wanted, &result)
                          : result.error > limit ? g_strdup("the error is past the limit")
                                                 : NULL);
    json_object_set_new(row, "error", number_or_null(result.error));
    json_object_set_new(row, "max_error", json_real(limit));
    json_object_set_new(row, "greatest_difference", number_or_null(result.greatest));
}

/* An archive may hold the inputs too. */
static void compare_outputs(const Check *check, const GPtrArray *expected) {
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < json_array_size(check->ports); i++) {
        const char *name = port_name(json_array_get(check->ports, i));
        if (*check->only && !g_strv_contains(check->only, name))
            continue;
        g_autofree char *unnamed = g_strdup_printf("arr_%zu", i);
        Tensor *wanted = arrays_find(expected, name) ?: arrays_find(expected, unnamed);
        g_hash_table_add(used, wanted);
        if (wanted)
            compare_output(check, name, (Tensor[]){folder_output(check->folder, (int)i)}, *wanted);
        else
            add_row(check, name, g_strdup("no expected array has this name; see --only"));
    }
    for (guint i = 0; i < expected->len && !*check->only; i++) {
        Array *array = expected->pdata[i];
        if (!g_hash_table_contains(used, &array->tensor) &&
            !has_port(folder_list(check->folder, "inputs"), array->name))
            add_row(check, array->name, g_strdup("the model has no such output"));
    }
}

/* The options with only one of their "inputs". */
static hone_option *keep_inputs(const hone_option *options, guint position) {
    GArray *kept = g_array_new(TRUE, TRUE, sizeof(hone_option));
    for (guint seen = 0; options->name; options++)
        if (strcmp(options->name, "inputs") != 0 || seen++ == position)
            g_array_append_vals(kept, options, 1);
    return (hone_option *)g_array_free(kept, FALSE);
}

static bool check_case(const Check *check, const hone_option *options, const Observer *observer,
                       GError **error) {
    g_autoptr(GPtrArray) expected = read_expected(check, error);
    g_autoptr(GPtrArray) inputs =
        expected ? option_arrays(options, check->folder, observer, error) : NULL;
    if (!inputs || !folder_bind(check->folder, inputs, error) ||
        !folder_run(check->folder, NULL, error))
        return false;
    compare_outputs(check, expected);
    return !observer_interrupted(observer) || fail(error, HONE_INTERRUPTED, "interrupted");
}

/* A failed check has an answer as well as an error. */
static json_t *conclude(json_t *rows, GError **error) {
    const json_t *first = NULL;
    size_t failures = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (!row_flag(json_array_get(rows, i), "passed") && failures++ == 0)
            first = json_array_get(rows, i);
    if (first)
        g_set_error(error, HONE_ERROR, HONE_FAILED, "%zu of %zu checks failed; '%s' against %s: %s",
                    failures, json_array_size(rows), row_text(first, "name"),
                    row_text(first, "expected"), row_text(first, "problem"));
    return json_pack("{s:b, s:O}", "passed", !first, "outputs", rows);
}

static json_t *check_folder(hone *h, const hone_option *options, GError **error) {
    g_autofree const char **expected = option_list(options, "expected");
    g_autofree const char **inputs = option_list(options, "inputs");
    g_autofree const char **only = option_list(options, "only");
    g_autoptr(json_t) rows = json_array();
    Check check = {.only = only, .rows = rows};
    guint cases = g_strv_length((char **)expected), given = g_strv_length((char **)inputs);
    if (cases > 1 && given != cases)
        return fail_null(error, HONE_USAGE,
                         "there are %u of --expected and %u of --inputs; give them in pairs", cases,
                         given);
    if (!option_max_error(options, &check.max_error, error))
        return NULL;
    g_autoptr(Folder) folder = check.folder = option_folder(options, error);
    if (!folder)
        return NULL;
    check.ports = folder_list(folder, "outputs");
    if (!check_only(&check, error))
        return NULL;
    for (guint i = 0; i < cases; i++) {
        g_autofree hone_option *own = cases > 1 ? keep_inputs(options, i) : NULL;
        check.file = expected[i];
        if (!check_case(&check, own ?: options, &h->observer, error))
            return own ? fail_null_within(error, "with %s and %s: ", inputs[i], expected[i]) : NULL;
    }
    return conclude(rows, error);
}

hone_status hone_check(hone *h, const hone_option *options, char **json) {
    return handle_call(h, check_folder, "check", options, json);
}
