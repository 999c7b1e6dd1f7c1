#include "schedules/user/size_lists.h"

#include <string.h>

/* A comma within brackets belongs to its expression, as in max(1,2). */
static size_t value_length(const char *text) {
    size_t length = 0;
    for (int depth = 0; text[length] && (text[length] != ',' || depth > 0); length++)
        depth += (text[length] == '(') - (text[length] == ')');
    return length;
}

/* NAME=VALUE for each distinct value. */
static GPtrArray *split_list(const char *list, GError **error) {
    const char *sign = strchr(list, '=');
    g_autofree char *name = g_strstrip(g_strndup(list, strcspn(list, "=")));
    g_autoptr(GPtrArray) settings = g_ptr_array_new_with_free_func(g_free);
    for (const char *at = sign; !at || *at; at += 1 + value_length(at + 1)) {
        g_autofree char *value = at ? g_strstrip(g_strndup(at + 1, value_length(at + 1))) : NULL;
        if (!value || !*value)
            return fail_null(error, HONE_USAGE,
                             "--size takes NAME=VALUE or a list such as N=256,1024, not '%s'",
                             list);
        g_autofree char *setting = g_strconcat(name, "=", value, NULL);
        if (!g_ptr_array_find_with_equal_func(settings, setting, g_str_equal, NULL))
            g_ptr_array_add(settings, g_steal_pointer(&setting));
    }
    return g_steal_pointer(&settings);
}

static GPtrArray *sets_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
}

static GPtrArray *extend(const GPtrArray *sets, const GPtrArray *settings) {
    GPtrArray *longer = sets_new();
    for (guint i = 0; i < sets->len * settings->len; i++) {
        g_autoptr(GStrvBuilder) set = g_strv_builder_new();
        g_strv_builder_addv(set, sets->pdata[i / settings->len]);
        g_strv_builder_add(set, settings->pdata[i % settings->len]);
        g_ptr_array_add(longer, g_strv_builder_end(set));
    }
    return longer;
}

static bool is_repeat(const char *const *lists, int index) {
    for (int i = 0; i < index; i++)
        if (strcmp(lists[i], lists[index]) == 0)
            return true;
    return false;
}

GPtrArray *size_lists_expand(const char *const *lists, GError **error) {
    g_autoptr(GPtrArray) sets = sets_new();
    g_ptr_array_add(sets, g_new0(char *, 1));
    for (int i = 0; lists && lists[i]; i++) {
        if (is_repeat(lists, i))
            continue;
        g_autoptr(GPtrArray) settings = split_list(lists[i], error);
        if (!settings)
            return NULL;
        if (sets->len * settings->len > MAX_SIZE_SETS)
            return fail_null(
                error, HONE_USAGE,
                "the lists of --size make more than %d combinations; give fewer values",
                MAX_SIZE_SETS);
        g_autoptr(GPtrArray) shorter = sets;
        sets = extend(shorter, settings);
    }
    return g_steal_pointer(&sets);
}
