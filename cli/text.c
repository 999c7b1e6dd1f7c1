#include "cli/text.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_WIDTH = 80, LEAST_WIDTH = 20 };

int terminal_width(int descriptor) {
    gint64 columns;
    struct winsize size = {0};
    if (!isatty(descriptor))
        return 0;
    ioctl(descriptor, TIOCGWINSZ, &size);
    if (!g_ascii_string_to_signed(g_getenv("COLUMNS") ?: "", 10, 1, G_MAXINT16, &columns, NULL))
        columns = size.ws_col ?: USUAL_WIDTH;
    return (int)MAX(columns, LEAST_WIDTH);
}

/* The second kind turns the text round. */
static bool is_obeyed(gunichar letter) {
    return g_unichar_iscntrl(letter) || (letter >= 0x202A && letter <= 0x202E) ||
           (letter >= 0x2066 && letter <= 0x2069);
}

char *text_clean(const char *text, const char *kept) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *clean = g_string_sized_new(strlen(valid));
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        g_string_append_unichar(clean, is_obeyed(letter) && !strchr(kept, *at) ? ' ' : letter);
    }
    return g_string_free(clean, FALSE);
}

static int letter_width(const char *at) {
    gunichar letter = g_utf8_get_char(at);
    return letter < 0x80 ? 1 : g_unichar_iszerowidth(letter) ? 0 : 1 + g_unichar_iswide(letter);
}

int text_width(const char *text) {
    int width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += letter_width(text);
    return width;
}

static bool starts_with_unit(const char *text) {
    static const char *const UNITS[] = {"s", "ms", "us", "ns", "GFLOP/s"};
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++)
        if (g_str_has_prefix(text, UNITS[i]) && strchr(" ,.;", text[strlen(UNITS[i])]))
            return true;
    return false;
}

/* These two look at the letter before `at` too. A number keeps its label and its unit. */
static bool is_between_words(const char *at) {
    return *at == ' ' && !((at[-1] == ':' || g_ascii_isalpha(at[-1])) && g_ascii_isdigit(at[1])) &&
           !(g_ascii_isdigit(at[-1]) && starts_with_unit(at + 1));
}

static bool is_clear_of_numbers(const char *at) {
    return at[-1] == ',' || (!strchr("0123456789.+-%= ", *at) && !strchr("0123456789 ", at[-1]));
}

int text_longest_word(const char *text) {
    int longest = 0, width = 0;
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        width = at > text && is_between_words(at) ? 0 : width + letter_width(at);
        longest = MAX(longest, width);
    }
    return longest;
}

const char *text_line_end(const char *text, int width) {
    const char *between = NULL, *after_mark = NULL, *within = NULL, *at = text;
    for (int used = 0; *at; at = g_utf8_next_char(at)) {
        if (at > text && is_between_words(at))
            between = at;
        else if (at > text && is_clear_of_numbers(at))
            *(strchr(",/", at[-1]) ? &after_mark : &within) = at;
        used += letter_width(at);
        if (used > width && (between || after_mark || within))
            return between ?: after_mark ?: within;
    }
    return at;
}

void text_print_within(const char *text, int indent, int width) {
    for (const char *end; *text; text = end + strspn(end, " ")) {
        end = text_line_end(text, width - indent);
        printf("%*s%.*s\n", indent, "", (int)(end - text), text);
    }
}

void text_print(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = text_clean(raw, "");
    text_print_within(text, 0, terminal_width(STDOUT_FILENO) ?: G_MAXINT);
}
