#include "cli/command.h"
#include "cli/table.h"

#include <stdio.h>

static const char *text_of(const json_t *object, const char *field) {
    return json_string_value(json_object_get(object, field));
}

/* Only the whole rounds to 100%, and only nothing to 0%. */
static double percent(const json_t *answer, const char *field) {
    double share = json_number_value(json_object_get(answer, field));
    return share > 0 && share < 1 ? CLAMP(100 * share, 0.1, 99.9) : 100 * share;
}

static void print_coverage(const json_t *answer) {
    printf("%d of %zu kernels tuned, covering %.1f%% of the work",
           (int)json_integer_value(json_object_get(answer, "tuned_kernels")),
           json_array_size(json_object_get(answer, "kernels")), percent(answer, "tuned_share"));
    if (percent(answer, "untunable_share") > 0)
        printf("; %.1f%% is in loops that cannot be tuned", percent(answer, "untunable_share"));
    putchar('\n');
    size_t spares = json_array_size(json_object_get(answer, "spares"));
    if (spares > 0)
        printf("%zu more for other values of the free sizes; --dim names the values to tune for\n",
               spares);
}

static void print_compiled(const json_t *answer) {
    const json_t *kernels = json_object_get(answer, "kernels");
    Column columns[] = {{"source", "schedule", CELL_TEXT},
                        {"calls", "calls", CELL_COUNT},
                        {"workload", "workload", CELL_TEXT},
                        {0},
                        {0}};
    for (size_t i = 0; i < json_array_size(kernels); i++)
        if (text_of(json_array_get(kernels, i), "note"))
            columns[3] = (Column){"note", "note", CELL_TEXT};
    if (json_array_size(kernels) > 0)
        table_print(kernels, columns);
    print_coverage(answer);
    int threads = (int)json_integer_value(json_object_get(answer, "threads"));
    g_autofree char *library =
        g_build_filename(text_of(answer, "folder"), text_of(answer, "library"), NULL);
    printf("wrote %s for %s, %d thread%s\n", library,
           text_of(json_object_get(answer, "target"), "name"), threads, threads == 1 ? "" : "s");
}

const Command compile_command = {
    .name = "compile",
    .order = 20,
    .usage = "INPUT -o DIR",
    .summary = "Write C and a shared library from the best recorded schedules",
    .example = "hone compile resnet50.onnx -o out\n"
               "hone compile bert.onnx --dim seq=16,64,256 --name bert -o out\n"
               "hone compile 'dense m=128 n=768 k=768' --strict -o out",
    .argument = "input",
    .least_arguments = 1,
    .most_arguments = 1,
    .options =
        (const Option[]){{"output", 'o', "DIR", "The folder to write"},
                         {"name", 0, "NAME", "The prefix of files and symbols (default: model)"},
                         {"strict", 0, NULL, "Fail unless every kernel is tuned"},
                         {"schedules", 0, "FILE",
                          "Use outputs of `hone export --best`, not a database; may repeat"},
                         OPTION_SHAPE,
                         OPTION_DTYPE,
                         OPTION_DIM,
                         OPTIONS_KERNEL,
                         OPTION_THREADS,
                         OPTION_TARGET,
                         OPTION_DB,
                         {0}},
    .call = hone_compile,
    .print = print_compiled,
};
