#include "compiler/readers/formats.h"

#include <stdio.h>

static const struct {
    const char *start, *ending; /* patterns; text has no start of its own */
    ModelReader *read;
} FORMATS[] = {
    /* The field ir_version, and the key of one of the fields that follow it in a ModelProto. */
    {"^\\x08[\\x01-\\x3f][\\x12\\x1a\\x22\\x28\\x32\\x3a\\x42]", "\\.onnx$", onnx_read},
    /* A zip archive, or the pickled magic number of torch.save's older format. */
    {"^(PK\\x03\\x04|\\x80\\x02\\x8a\\x0a)", "\\.(pt2|pt|pth)$", torch_read},
    {NULL, "\\.formula$", formula_read},
};

/* Only a regular file is read, since a pipe would lose those bytes. */
static bool start_matches(const char *path, const char *pattern) {
    char start[512];
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    size_t length = fread(start, 1, sizeof start, file);
    fclose(file);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    return g_regex_match_full(regex, start, (gssize)length, 0, 0, NULL, NULL);
}

ModelReader *format_reader(const char *path) {
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++)
        if (FORMATS[i].start && start_matches(path, FORMATS[i].start))
            return FORMATS[i].read;
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++)
        if (g_regex_match_simple(FORMATS[i].ending, path, G_REGEX_CASELESS | G_REGEX_RAW, 0))
            return FORMATS[i].read;
    return NULL;
}

/* UTF-16 has zero bytes too, after its byte-order mark. */
bool format_is_binary(const char *path) {
    return start_matches(path, "^(?!\\xff\\xfe|\\xfe\\xff).*\\x00");
}
