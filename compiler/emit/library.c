#include "compiler/emit/library.h"

#include "base/files.h"

typedef struct {
    Toolchain *toolchain;
    const GArray *sources;
    const Build *builds; /* one for each */
    const char *folder;  /* for the objects that the cache does not keep */
} Linking;

/* Seals the kernel whose files start at `first`, and returns the object's path. */
static char *seal(const Linking *linking, guint first, GError **error) {
    const SourceFile *files = (const SourceFile *)linking->sources->data;
    const char *kernel = files[first].sealed_in;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (guint i = first; i < linking->sources->len && files[i].sealed_in == kernel; i++)
        g_strv_builder_add(builder, linking->builds[i].path);
    g_strv_builder_add_many(builder, source_lto_flag(&files[first]), NULL);
    g_auto(GStrv) objects = g_strv_builder_end(builder);
    g_autofree char *path = g_strdup_printf("%s/%s.o", linking->folder, kernel);
    return toolchain_seal(linking->toolchain, files[first].language, (const char *const *)objects,
                          kernel, path, error)
               ? g_steal_pointer(&path)
               : NULL;
}

static bool link_builds(const Linking *linking, const char *library, GError **error) {
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    for (guint i = 0; i < linking->sources->len; i++) {
        if (!source_starts_object(linking->sources, i))
            continue;
        const SourceFile *file = &g_array_index(linking->sources, SourceFile, i);
        g_autofree char *object =
            file->sealed_in ? seal(linking, i, error) : g_strdup(linking->builds[i].path);
        if (!object)
            return false;
        g_auto(GStrv) flags = flags_to_link((const char *const *)file->flags);
        g_strv_builder_add(arguments, object);
        g_strv_builder_addv(arguments, (const char **)flags);
    }
    g_auto(GStrv) objects = g_strv_builder_end(arguments);
    return toolchain_link(linking->toolchain, sources_language(linking->sources),
                          (const char *const *)objects, library, error);
}

static bool check_builds(const GArray *sources, const Build *builds, GError **error) {
    for (guint i = 0; i < sources->len; i++)
        if (builds[i].problem)
            return fail(error, HONE_TOOLCHAIN, "the %s compiler failed on %s: %s",
                        LANGUAGES[builds[i].language].name,
                        g_array_index(sources, SourceFile, i).name, builds[i].problem);
    return true;
}

static bool build_objects(const Linking *linking, Build *builds, const char *folder,
                          GError **error) {
    const SourceFile *last =
        &g_array_index(linking->sources, SourceFile, linking->sources->len - 1);
    int cached = (int)linking->sources->len - last->embeds;
    if (!toolchain_build(linking->toolchain, builds, cached, error) ||
        !check_builds(linking->sources, builds, error))
        return false;
    if (!last->embeds)
        return true;
    builds[cached].path = g_build_filename(linking->folder, "weights.o", NULL);
    return toolchain_build_in(linking->toolchain, folder, last->name, builds[cached].path, error);
}

bool library_build(Toolchain *toolchain, const GArray *sources, const char *folder,
                   const char *name, GError **error) {
    g_autofree char *temporary = toolchain_temporary_folder(toolchain, error);
    if (!temporary)
        return false;
    g_autofree Build *builds = g_new(Build, sources->len);
    g_autoptr(GPtrArray) flags = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (guint i = 0; i < sources->len; i++) {
        const SourceFile *file = &g_array_index(sources, SourceFile, i);
        g_ptr_array_add(flags, flags_to_compile((const char *const *)file->flags, file->language));
        builds[i] = (Build){file->text, file->language, flags->pdata[i], .kind = BUILD_OBJECT};
    }
    const Linking linking = {toolchain, sources, builds, temporary};
    g_autofree char *path = g_build_filename(folder, name, NULL);
    bool built =
        build_objects(&linking, builds, folder, error) && link_builds(&linking, path, error);
    for (guint i = 0; i < sources->len; i++)
        build_clear(&builds[i]);
    remove_tree(temporary);
    return built;
}
