#include "schedules/user/lines.h"

#include <glib.h>
#include <string.h>

enum { LONGEST_DELIMITER = 16 };

typedef struct {
    GString *text;
    bool has_raw_strings;
    char closer[LONGEST_DELIMITER + 3]; /* what ends the open comment or raw string; or empty */
} Line;

static const char *skip_literal(const char *at) {
    char quote = *at++;
    while (*at && *at != quote)
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return at + (*at != '\0');
}

static bool is_word_character(char character) {
    return g_ascii_isalnum(character) || character == '_';
}

/* A name or a number, whose digits may have separators, as in 1'000. */
static const char *skip_word(const char *at) {
    bool is_number = g_ascii_isdigit(*at);
    while (is_word_character(*at) ||
           (is_number && (*at == '.' || (*at == '\'' && is_word_character(at[1])))))
        at++;
    return at;
}

static const char *skip_token(const char *at) {
    if (*at == '"' || *at == '\'')
        return skip_literal(at);
    return is_word_character(*at) ? skip_word(at) : at + 1;
}

/* Where the text of a raw string starts, if this word opens one; else NULL. */
static const char *open_raw_string(Line *line, const char *word, const char *end) {
    static const char *const PREFIXES[] = {"R", "u8R", "uR", "UR", "LR", NULL};
    if (!line->has_raw_strings || *end != '"')
        return NULL;
    g_autofree char *prefix = g_strndup(word, end - word);
    size_t length = strcspn(end + 1, "()\\ \t");
    if (!g_strv_contains(PREFIXES, prefix) || length > LONGEST_DELIMITER || end[1 + length] != '(')
        return NULL;
    g_snprintf(line->closer, sizeof line->closer, ")%.*s\"", (int)length, end + 1);
    return end + length + 2;
}

/* Each of these two takes one piece of the text, and returns the rest. */
static const char *take_enclosed(Line *line, const char *at) {
    const char *end = strstr(at, line->closer);
    if (!end)
        return "";
    end += strlen(line->closer);
    line->closer[0] = '\0';
    return end;
}

static const char *take_token(Line *line, const char *at) {
    if (strncmp(at, "//", 2) == 0)
        return "";
    if (strncmp(at, "/*", 2) == 0) {
        g_strlcpy(line->closer, "*/", sizeof line->closer);
        g_string_append_c(line->text, ' ');
        return at + 2;
    }
    const char *end = skip_token(at), *raw = open_raw_string(line, at, end);
    g_string_append_len(line->text, raw ? "\"\"" : at, raw ? 2 : end - at);
    return raw ?: end;
}

/* In Shift JIS a comment's last character may end with a backslash's byte, which must not cost the
 * file the directive that follows. */
static bool continues(const char *line, const char *next) {
    size_t length = strlen(line);
    return g_str_has_suffix(line, "\\") &&
           !(length > 1 && (guchar)line[length - 2] > 0x80 && next && next[0] == '#');
}

static char *join_continuations(Scanner *scanner) {
    GString *joined = g_string_new(NULL);
    for (bool continued = true; continued && scanner_has_more(scanner);) {
        g_autofree char *part = g_strchomp(g_strdup(scanner->lines[scanner->next++]));
        continued = continues(part, scanner->lines[scanner->next]);
        g_string_append_len(joined, part, (gssize)strlen(part) - continued);
    }
    return g_string_free(joined, FALSE);
}

char *scanner_next_line(Scanner *scanner) {
    Line line = {g_string_new(NULL), scanner->language == LANGUAGE_CXX, ""};
    do {
        g_autofree char *joined = join_continuations(scanner);
        for (const char *at = joined; *at;)
            at = *line.closer ? take_enclosed(&line, at) : take_token(&line, at);
    } while (*line.closer && scanner_has_more(scanner));
    /* A no-break space, as pasted from a web page, would hide a pragma without a word from the
     * compiler. */
    if (line.text->str[strspn(line.text->str, " \t")] == '#')
        g_string_replace(line.text, "\xC2\xA0", " ", 0);
    return g_strstrip(g_strdelimit(g_string_free(line.text, FALSE), "\t\f\v", ' '));
}
