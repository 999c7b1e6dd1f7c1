/* Putting objects together. compiler/runtime/kernels.mk.in does the same for a compiled folder. */
#include "measure/toolchain_state.h"

/* LLVM's OpenMP serves the code of both compilers, and GCC's only its own. */
const Tool *toolchain_linker(const Toolchain *toolchain, Language language) {
    const Tool *c = &toolchain->compilers[LANGUAGE_C], *own = &toolchain->compilers[language];
    return own->is_gcc && !c->is_gcc ? c : own;
}

bool toolchain_link(Toolchain *toolchain, Language language, const char *const *objects,
                    const char *library, GError **error) {
    const Tool *linker = toolchain_linker(toolchain, language);
    g_autoptr(GStrvBuilder) command = tool_with_flags(toolchain, linker);
    g_strv_builder_add_many(command, "-shared", "-o", library, NULL);
    g_strv_builder_addv(command, (const char **)objects);
    g_strv_builder_add_many(command, "-lm", linker->language == language ? NULL : GCC_CXX_RUNTIME,
                            NULL);
    g_autofree char *said = tool_run(toolchain, linker, command, "link the library", error);
    return said != NULL;
}

/* The result is machine code even after -flto, and has no common or unique symbols, which cannot be
 * local. */
static bool join(const Toolchain *toolchain, const Tool *compiler, const char *const *objects,
                 const char *joined, GError **error) {
    g_autoptr(GStrvBuilder) command = tool_command(compiler);
    g_strv_builder_add_many(command, "-r", "-nostdlib", "-fPIC", "-Wl,-d", "-o", joined, NULL);
    if (compiler->is_gcc)
        g_strv_builder_add_many(command, "-flinker-output=nolto-rel", "-fno-gnu-unique", NULL);
    g_strv_builder_addv(command, (const char **)objects);
    g_autofree char *said = tool_run(toolchain, compiler, command, "link a kernel's files", error);
    return said != NULL;
}

/* A cross compiler knows where its own is. */
static bool find_objcopy(const Toolchain *toolchain, Tool *objcopy, GError **error) {
    const Tool *compiler = &toolchain->compilers[LANGUAGE_C];
    g_autoptr(GStrvBuilder) command = tool_command(compiler);
    g_strv_builder_add(command, "-print-prog-name=objcopy");
    g_autofree char *path = tool_run(toolchain, compiler, command, "find objcopy", error);
    return path && tool_find(objcopy, path, error);
}

/* The groups go too, or the linker would keep one kernel's copy of an inline function for all. */
bool toolchain_seal(Toolchain *toolchain, Language language, const char *const *objects,
                    const char *prefix, const char *sealed, GError **error) {
    g_auto(Tool) objcopy = {"program", "OBJCOPY", .packages = "binutils"};
    if (!join(toolchain, &toolchain->compilers[language], objects, sealed, error) ||
        !find_objcopy(toolchain, &objcopy, error))
        return false;
    g_autofree char *pattern = g_strconcat(prefix, "*", NULL);
    g_autoptr(GStrvBuilder) command = tool_command(&objcopy);
    g_strv_builder_add_many(command, "-R", ".group", "--wildcard", "-G", pattern, sealed, NULL);
    g_autofree char *said = tool_run(toolchain, &objcopy, command, "hide a kernel's names", error);
    return said != NULL;
}
