/* What compile prints. */
#include "cli/command.h"

/* Only the whole rounds to 100%, and only nothing to 0%. */
static double percent(const json_t *answer, const char *field) {
    double share = row_number(answer, field);
    return share > 0 && share < 1 ? CLAMP(100 * share, 0.1, 99.9) : 100 * share;
}

static void print_coverage(const json_t *answer) {
    printf("%d of %zu kernels tuned, covering %.1f%% of the work",
           (int)row_integer(answer, "tuned_kernels"),
           json_array_size(json_object_get(answer, "kernels")), percent(answer, "tuned_share"));
    if (percent(answer, "untunable_share") > 0)
        printf("; %.1f%% is in loops that cannot be tuned", percent(answer, "untunable_share"));
    putchar('\n');
    size_t spares = json_array_size(json_object_get(answer, "spares"));
    if (spares > 0)
        printf("%zu more for other values of the free sizes; --dim names the values to tune for\n",
               spares);
}

static void print_variant(const json_t *variant) {
    const json_t *kernels = json_object_get(variant, "kernels");
    Column columns[] = {{"source", "schedule", CELL_TEXT},
                        {"calls", "calls", CELL_COUNT},
                        {"workload", "workload", CELL_TEXT},
                        {0},
                        {0}};
    for (size_t i = 0; i < json_array_size(kernels); i++)
        if (row_text(json_array_get(kernels, i), "note"))
            columns[3] = (Column){"note", "note", CELL_TEXT};
    if (json_array_size(kernels) > 0)
        table_print(kernels, columns);
    print_coverage(variant);
    g_autofree char *error = table_cell(json_object_get(variant, "error"), CELL_ERROR);
    if (row_number(variant, "error") > 0)
        printf("layers are rounded, for an error of at most %s on the samples\n", error);
}

static char *name_variant(const json_t *variant) {
    int threads = (int)row_integer(variant, "threads");
    return g_strdup_printf("%s, %d thread%s", row_text(json_object_get(variant, "target"), "name"),
                           threads, threads == 1 ? "" : "s");
}

void print_compile(const json_t *answer) {
    const json_t *variants = json_object_get(answer, "variants");
    size_t count = json_array_size(variants);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = name_variant(json_array_get(variants, i));
        if (count > 1)
            printf("%s%s:\n", i ? "\n" : "", name);
        print_variant(json_array_get(variants, i));
    }
    g_autofree char *library =
        g_build_filename(row_text(answer, "folder"), row_text(answer, "library"), NULL);
    g_autofree char *served =
        count > 1 ? g_strdup_printf("these %zu", count) : name_variant(answer);
    printf("%swrote %s for %s\n", count > 1 ? "\n" : "", library, served);
}
