/* The user's C compiler, with a cache of what it has built. */
#pragma once

#include "base/observer.h"
#include "base/target.h"

typedef struct Toolchain Toolchain;

/* Uses $CC, else cc, and first proves that it builds code for the target with that many threads.
 * The cache is $HONE_CACHE, else hone in the user's cache folder. */
Toolchain *toolchain_open(const Target *target, int threads, const Observer *observer,
                          GError **error);
void toolchain_close(Toolchain *toolchain);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Toolchain, toolchain_close)

/* The first line of `$CC --version`. */
const char *toolchain_compiler(const Toolchain *toolchain);

/* The flags of every build, separated by spaces; a compiled folder's Makefile repeats them. */
const char *toolchain_flags(const Toolchain *toolchain);

/* The same flags, as any machine's toolchain would have them. */
char *toolchain_flags_for(const Target *target, int threads);

/* The cache's folder. */
const char *toolchain_cache(const Toolchain *toolchain);

/* A new folder in the cache, which the caller removes. If it is killed first, a later run does. */
char *toolchain_temporary_folder(const Toolchain *toolchain, GError **error);

/* How many times the compiler has been run to build something. */
int64_t toolchain_build_count(const Toolchain *toolchain);

/* How many builds run at once: one for each CPU, as far as the quota and the memory allow. */
int toolchain_parallelism(void);

typedef enum { BUILD_OBJECT, BUILD_LIBRARY, BUILD_PROGRAM } BuildKind;

typedef struct {
    /* The text of one C file. It may #include "include/NAME" for any file of base/runtime,
     * schedules/kernels, measure/runner and compiler/runtime. */
    const char *source;
    const char *const *flags; /* more flags, ending with NULL; may be NULL */
    BuildKind kind;
    bool fails_once; /* a lasting problem is remembered, not met again */

    /* One of these two is set by toolchain_build. */
    char *path;    /* the product, inside the cache */
    char *problem; /* what the compiler said */
} Build;

/* Builds whatever is not cached, on all cores. A source that does not compile sets its `problem`;
 * the call itself fails only when interrupted, or when the cache or the compiler cannot be used. */
bool toolchain_build(Toolchain *toolchain, Build *builds, int count, GError **error);
void build_clear(Build *build);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Build, build_clear)

/* Links objects and linker flags, in a list that ends with NULL, into a shared library. */
bool toolchain_link(Toolchain *toolchain, const char *const *objects, const char *library,
                    GError **error);
