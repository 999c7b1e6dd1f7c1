#include "schedules/user/further.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Unit *first;
    GPtrArray *units;
    const char *const *folders;
    GHashTable *seen; /* the real paths of the units, and the places of the pragmas */
} Gathering;

GPtrArray *units_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)unit_free);
}

/* Line 0 stands for a whole file. */
static bool is_new(Gathering *gathering, const char *path, int line) {
    g_autofree char *real = realpath(path, NULL);
    return g_hash_table_add(gathering->seen, g_strdup_printf("%d:%s", line, real ?: path));
}

/* The pragmas of a header that several files include count once. */
static void merge(Gathering *gathering, const Unit *unit) {
    Unit *first = gathering->first;
    for (guint i = 0; i < unit->pragmas->len; i++) {
        const Directive *pragma = unit->pragmas->pdata[i];
        if (is_new(gathering, pragma->file, pragma->line))
            directives_add(first->pragmas, pragma->file, pragma->line, pragma->text);
    }
    for (guint i = 0; i < unit->files->len; i++)
        g_ptr_array_add(first->files, g_strdup(unit->files->pdata[i]));
    g_string_append(first->code, unit->code->str);
}

static bool add_unit(Gathering *gathering, const char *path, GError **error) {
    if (language_of(path) == LANGUAGE_LIMIT)
        return fail(error, HONE_INPUT,
                    "%s is not a source file, which ends in .c, .cpp, .cc, .cxx or .C; #include a "
                    "header, and link a library with -l",
                    path);
    if (!is_new(gathering, path, 0))
        return true;
    Unit *unit = unit_read(path, gathering->folders, error);
    if (!unit)
        return false;
    g_ptr_array_add(gathering->units, unit);
    merge(gathering, unit);
    return true;
}

/* Moves past a name, which may be in quotes. NULL if there is none. */
static char *take_name(const char **at) {
    bool quoted = **at == '"';
    const char *start = *at + quoted;
    size_t length = strcspn(start, quoted ? "\"" : " ,");
    if (length == 0 || (quoted && !start[length]))
        return NULL;
    *at = start + length + quoted;
    *at += strspn(*at, " ,");
    return g_strndup(start, length);
}

static bool follow_pragma(Gathering *gathering, const Directive *pragma, const char *names,
                          GError **error) {
    g_autofree char *folder = g_path_get_dirname(pragma->file);
    do {
        g_autofree char *name = take_name(&names);
        if (!name)
            return fail(error, HONE_INPUT,
                        "malformed pragma '%.200s'; write it like: source a.c \"b c.cpp\"",
                        pragma->text);
        g_autofree char *path = path_within(folder, name);
        if (!add_unit(gathering, path, error))
            return false;
    } while (*names);
    return true;
}

static int by_digest(const void *a, const void *b) {
    return strcmp(g_checksum_get_string((*(Unit *const *)a)->digest),
                  g_checksum_get_string((*(Unit *const *)b)->digest));
}

/* In an order that does not depend on how the files were named. */
static void add_digests(Unit *first, const GPtrArray *units) {
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, (GPtrArray *)units, NULL, NULL);
    g_ptr_array_sort(sorted, by_digest);
    for (guint i = 0; i < sorted->len; i++) {
        const Unit *unit = sorted->pdata[i];
        g_checksum_update(first->digest, (const guchar *)g_checksum_get_string(unit->digest), -1);
    }
}

GPtrArray *further_read(Unit *first, const char *const *paths, const char *const *folders,
                        GError **error) {
    g_autoptr(GPtrArray) units = units_new();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Gathering gathering = {first, units, folders, seen};
    is_new(&gathering, first->files->pdata[0], 0);
    for (guint i = 0; i < first->pragmas->len; i++) {
        const Directive *pragma = first->pragmas->pdata[i];
        is_new(&gathering, pragma->file, pragma->line);
    }
    for (; *paths; paths++)
        if (!add_unit(&gathering, *paths, error))
            return NULL;
    for (guint i = 0; i < first->pragmas->len; i++) {
        const Directive *pragma = first->pragmas->pdata[i];
        const char *names = after_word(pragma->text, "source");
        if (names && !follow_pragma(&gathering, pragma, names, error)) {
            blame(pragma, error);
            return NULL;
        }
    }
    add_digests(first, units);
    return g_steal_pointer(&units);
}
