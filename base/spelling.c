#include "base/spelling.h"

#include <glib.h>
#include <math.h>
#include <string.h>

enum { LONGEST_WHOLE = 80, DIGEST_DIGITS = 6, KEPT_STATEMENT = 44 };

/* The end says most: it is the last output's expression, and then the sizes. */
char *spelling_brief(const char *spelling) {
    const char *close = strrchr(spelling, '}');
    if (!g_str_has_prefix(spelling, "nest {") || !close || close - spelling <= LONGEST_WHOLE ||
        !g_str_is_ascii(spelling))
        return g_strdup(spelling);
    g_autofree char *digest =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, spelling, close - spelling);
    const char *kept = close - KEPT_STATEMENT, *space = memchr(kept, ' ', KEPT_STATEMENT / 2);
    return g_strdup_printf("nest {%.*s ... %s", DIGEST_DIGITS, digest, space ? space + 1 : kept);
}

char *spelling_time_left(double seconds) {
    if (isnan(seconds))
        return g_strdup("");
    int whole = (int)CLAMP(seconds + 0.5, 0, G_MAXINT);
    return whole >= 3600 ? g_strdup_printf("%dh%02dm left, ", whole / 3600, whole / 60 % 60)
                         : g_strdup_printf("%dm%02ds left, ", whole / 60, whole % 60);
}

char *spelling_error(double error) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    double nearest = g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.3g", error), NULL);
    if (nearest < error)
        g_ascii_formatd(text, sizeof text, "%.3g", nearest + pow(10, floor(log10(error)) - 2));
    return g_strdup(text);
}
