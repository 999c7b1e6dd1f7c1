/* The user's compilers, with a cache of what they have built. */
#pragma once

#include "base/language.h"
#include "base/observer.h"
#include "base/target.h"
#include "schedules/workload.h"

typedef struct Toolchain Toolchain;

/* Uses $CC, else cc, and first proves that it builds code for the target with that many threads.
 * $CXX, else c++, has the same test when it is first needed. The cache is $HONE_CACHE, else hone in
 * the user's cache folder. */
Toolchain *toolchain_open(const Target *target, int threads, const Observer *observer,
                          GError **error);
void toolchain_close(Toolchain *toolchain);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Toolchain, toolchain_close)

/* The first line of `$CC --version`. */
const char *toolchain_compiler(const Toolchain *toolchain);

/* That line for a language, without a toolchain or a build; NULL if there is no answer. */
char *compiler_version(Language language);

/* The same for the compiler of either language; NULL if it cannot be used. */
const char *toolchain_compiler_of(Toolchain *toolchain, Language language, GError **error);

/* What a workload's records name as their compiler: that of its language, or both if it mixes them.
 */
char *toolchain_compiler_for(Toolchain *toolchain, const Workload *workload, GError **error);

/* The same from those two lines, as another machine gave them. One that it does not need may be
 * NULL. */
char *compiler_for(const Workload *workload, const char *c, const char *cxx);

bool workload_needs_cxx(const Workload *workload);

/* The flags of every build of C, separated by spaces; a compiled folder's Makefile repeats them. */
const char *toolchain_flags(const Toolchain *toolchain);

/* The same flags, as any machine's toolchain would have them. */
char *toolchain_flags_for(const Target *target, int threads);

/* The cache's folder, and the one in it whose files are kept for as long as they are used. */
const char *toolchain_cache(const Toolchain *toolchain);
const char *toolchain_products(const Toolchain *toolchain);

/* A new folder in the cache, which the caller removes. If it is killed first, a later run does. */
char *toolchain_temporary_folder(const Toolchain *toolchain, GError **error);

/* From now on, toolchain_build tells the observer how far it has come. */
void toolchain_show_progress(Toolchain *toolchain);

/* How many times the compiler has been run to build something. */
int64_t toolchain_build_count(const Toolchain *toolchain);

/* How many builds run at once: one for each CPU, as far as the quota and the memory allow. */
int toolchain_parallelism(void);

typedef enum { BUILD_OBJECT, BUILD_ASSEMBLY, BUILD_LIBRARY, BUILD_PROGRAM } BuildKind;

typedef struct {
    /* The text of one file. It may #include "include/NAME" for any file of base/runtime,
     * schedules/kernels, measure/runner and compiler/runtime. NULL only links what `flags` name. */
    const char *source;
    Language language;        /* C++ for linking, if any object is */
    const char *const *flags; /* more flags, ending with NULL; may be NULL */
    BuildKind kind;
    bool fails_once; /* a lasting problem is remembered, not met again */

    /* One of these two is set by toolchain_build, which passes over a problem that is set already.
     */
    char *path;    /* the product, inside the cache */
    char *problem; /* what the compiler said */
} Build;

/* Builds whatever is not cached, on all cores. A source that does not compile sets its `problem`;
 * the call itself fails only when interrupted, or when the cache or the compiler cannot be used. */
bool toolchain_build(Toolchain *toolchain, Build *builds, int count, GError **error);
void build_clear(Build *build);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Build, build_clear)

/* The path of the program that is a file of measure/runner. */
char *toolchain_build_runner(Toolchain *toolchain, const char *file, GError **error);

/* Compiles a C file in its own folder, whose other files it may take in. The cache is left out. */
bool toolchain_build_in(Toolchain *toolchain, const char *folder, const char *file,
                        const char *object, GError **error);

/* Links objects and linker flags, in a list that ends with NULL, into a shared library. */
bool toolchain_link(Toolchain *toolchain, Language language, const char *const *objects,
                    const char *library, GError **error);

/* Joins such a list into one object that keeps its symbols to itself, but for those that start with
 * `prefix`. Any number of such objects link side by side, whatever names their sources use. */
bool toolchain_seal(Toolchain *toolchain, Language language, const char *const *objects,
                    const char *prefix, const char *sealed, GError **error);
