#include "db/file_kind.h"

#include <string.h>

#define METASCHEDULE "a database of TVM's MetaSchedule"

/* Spaces in the patterns stand for any white space. The first that matches counts. */
static const struct {
    const char *start;
    FileKind kind;
    const char *refused_as;
} FORMATS[] = {
    {"\\[ \"-?\\d+\" , \"", .refused_as = METASCHEDULE},    /* workloads: a hash and a module */
    {"\\[ \\d+ , \\[ \\[ \\[", .refused_as = METASCHEDULE}, /* trials: a workload and a trace */
    {"\\{([^\r\n]*?,)? \"i\" : \\[ \\[", .refused_as = "a log of TVM's auto-scheduler (Ansor)"},
    {"\\{ \"(input|config|result|version|tvm_version|i|r|v)\" :(?!(?s:.*)\"tune_params_keys\")",
     .kind = FILE_AUTOTVM},
    {"\\{ (\"(device_name|kernel_name|problem_size|tune_params|objective|cache)\""
     "|(?s:.*)\"tune_params_keys\") :",
     .kind = FILE_KERNEL_TUNER},
    {"\\{(?s:.*)\"results\" : \\[ \\{(?s:.*)\"invalidity\" :",
     .refused_as = "a file of results in the T4 format"},
};

static bool refuse(const char *name, const char *format, GError **error) {
    return fail(error, HONE_UNSUPPORTED,
                "%s is %s, which hone does not read; it reads AutoTVM's logs and Kernel Tuner's "
                "cache files",
                name, format);
}

static bool starts_with(const char *text, const char *start) {
    g_autoptr(GString) pattern = g_string_new(start);
    g_string_replace(pattern, " ", "\\s*+", 0);
    g_string_prepend(pattern, "\\A(\\s|#[^\r\n]*+)*+");
    return g_regex_match_simple(pattern->str, text, G_REGEX_RAW, 0);
}

bool stream_kind(const Stream *stream, FileKind *kind, GError **error) {
    *kind = FILE_OTHER;
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS) && *kind == FILE_OTHER; i++) {
        if (!starts_with(stream->next, FORMATS[i].start))
            continue;
        if (FORMATS[i].refused_as)
            return refuse(stream->name, FORMATS[i].refused_as, error);
        *kind = FORMATS[i].kind;
    }
    return true;
}

/* Its files may still be empty. */
static bool is_metaschedule(const char *path) {
    static const char *const NAMES[] = {"database_workload.json", "database_tuning_record.json"};
    g_autofree char *name = g_path_get_basename(path);
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++) {
        g_autofree char *inside = g_build_filename(path, NAMES[i], NULL);
        if (g_file_test(strcmp(name, NAMES[i]) == 0 ? path : inside, G_FILE_TEST_EXISTS))
            return true;
    }
    return false;
}

bool file_kind(const char *path, FileKind *kind, GError **error) {
    *kind = FILE_OTHER;
    if (is_metaschedule(path))
        return refuse(path, METASCHEDULE, error);
    if (strcmp(path, "-") == 0 || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;
    g_autoptr(Stream) stream = stream_open(path, error);
    return stream && stream_kind(stream, kind, error);
}
