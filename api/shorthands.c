#include "api/shorthands.h"

#include "api/options.h"
#include "compiler/program.h"
#include "schedules/user/open.h"

#include <string.h>

static bool is_source_input(const hone_option *option) {
    return strcmp(option->name, "input") == 0 && user_kernel_detect(option->value);
}

/* A lone file is left to say what it lacks. */
static bool mark_further_sources(hone_option *options, GError **error) {
    g_autofree const char **folders = option_list(options, "include");
    const char *further = NULL;
    int files = 0, kernels = 0;
    for (const hone_option *option = options; option->name; option++)
        files += is_source_input(option);
    for (hone_option *option = options; files > 1 && option->name; option++) {
        if (is_source_input(option) && user_kernel_is_absent(option->value, folders)) {
            option->name = "source-file";
            further = further ?: option->value;
        }
        kernels += is_source_input(option);
    }
    if (further && kernels == 0)
        return fail(error, HONE_INPUT,
                    "none of the source files names a function to tune; add a line #pragma hone "
                    "kernel FUNCTION to one");
    return !further || kernels == 1 ||
           fail(error, HONE_USAGE,
                "%s has no #pragma hone kernel, and may be part of any of %d kernels; name it in "
                "theirs with #pragma hone source",
                further, kernels);
}

/* Beside any other input, the list would be meant for that. */
static void mark_free_sizes(hone_option *options) {
    for (const hone_option *option = options; option->name; option++)
        if (strcmp(option->name, "input") == 0 && !program_is_formula(option->value))
            return;
    for (hone_option *option = options; option->name; option++)
        if (strcmp(option->name, "size") == 0 && strchr(option->value, ','))
            option->name = "dim";
}

hone_option *shorthands_expand(const hone_option *options, GError **error) {
    size_t count = 0;
    while (options[count].name)
        count++;
    g_autofree hone_option *copy = g_memdup2(options, (count + 1) * sizeof *options);
    mark_free_sizes(copy);
    return mark_further_sources(copy, error) ? g_steal_pointer(&copy) : NULL;
}
