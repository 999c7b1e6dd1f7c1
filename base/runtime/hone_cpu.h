/* Whether this processor has the features that an instruction set names. */
#ifndef HONE_CPU_H
#define HONE_CPU_H

#include <stdbool.h>

#define HONE_LACKS(needs, name, present) (__builtin_strstr(needs, name) && !(present))

#define HONE_CPU_REFUSAL(needs)                                                                    \
    "this CPU lacks instructions that the library was compiled for (" needs                        \
    "); compile it again on this machine, or with a --target that suits it"

#if defined(__x86_64__)
#include <cpuid.h>

/* For code that must run on a processor that lacks the instructions of the rest. */
#define HONE_ANY_CPU __attribute__((target("no-avx")))
#define HONE_LACKS_X86(needs, name) HONE_LACKS(needs, name, __builtin_cpu_supports(name))

HONE_ANY_CPU static inline bool hone_cpu_has(const char *needs) {
    unsigned eax, ebx, ecx, edx;
    __builtin_cpu_init();
    if (HONE_LACKS_X86(needs, "avx2") || HONE_LACKS_X86(needs, "fma") ||
        HONE_LACKS_X86(needs, "avx512f") || HONE_LACKS_X86(needs, "avx512vl") ||
        HONE_LACKS_X86(needs, "avx512bw") || HONE_LACKS_X86(needs, "avx512dq") ||
        HONE_LACKS_X86(needs, "avx512vnni"))
        return false;
    /* clang 14 has no name for this one. Every processor with AVX2 answers leaf 7. */
    __cpuid_count(7, 1, eax, ebx, ecx, edx);
    return !HONE_LACKS(needs, "avxvnni", eax >> 4 & 1);
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

#define HONE_ANY_CPU

static inline bool hone_cpu_has(const char *needs) {
    return !HONE_LACKS(needs, "dotprod", getauxval(AT_HWCAP) & HWCAP_ASIMDDP);
}
#else
#define HONE_ANY_CPU

static inline bool hone_cpu_has(const char *needs) {
    return !*needs;
}
#endif

#endif
