#include "base/language.h"

#include <glib.h>

const LanguageInfo LANGUAGES[LANGUAGE_LIMIT] = {
    [LANGUAGE_C] = {"C", ".c", "\\.c\\z", "CC", "cc", "gcc or clang", "-std=gnu11"},
    [LANGUAGE_CXX] = {"C++", ".cpp", "\\.(C|(?i)cpp|cc|cxx|c\\+\\+)\\z", "CXX", "c++",
                      "g++ or clang", "-std=gnu++17"},
};

enum { FOR_C = 1 << LANGUAGE_C, FOR_CXX = 1 << LANGUAGE_CXX, FOR_LINKING = 1 << LANGUAGE_LIMIT };

/* The first row that matches says what a flag is for. */
static const struct {
    const char *pattern;
    unsigned uses;
} FLAG_USES[] = {
    {"^-(fopenmp|pthread|flto(=.*)?)\\z", FOR_C | FOR_CXX | FOR_LINKING},
    {"^-(l|L|Wl,)", FOR_LINKING},
    {"^-stdlib=", FOR_CXX | FOR_LINKING},
    {"^--?std=.*\\+\\+", FOR_CXX},
    {"^--?std=", FOR_C},
    {"", FOR_C | FOR_CXX},
};

static bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

Language language_of(const char *path) {
    Language language = 0;
    while (language < LANGUAGE_LIMIT && !matches(LANGUAGES[language].pattern, path))
        language++;
    return language;
}

static char **select_flags(const char *const *flags, unsigned uses) {
    g_autoptr(GStrvBuilder) selected = g_strv_builder_new();
    for (; flags && *flags; flags++) {
        size_t row = 0;
        while (!matches(FLAG_USES[row].pattern, *flags))
            row++;
        if (FLAG_USES[row].uses & uses)
            g_strv_builder_add(selected, *flags);
    }
    return g_strv_builder_end(selected);
}

char **flags_to_compile(const char *const *flags, Language language) {
    return select_flags(flags, 1U << language);
}

char **flags_to_link(const char *const *flags) {
    return select_flags(flags, FOR_LINKING);
}

char **flags_to_build(const char *const *flags, Language language) {
    return select_flags(flags, 1U << language | FOR_LINKING);
}
