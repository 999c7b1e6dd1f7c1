/* What this processor is, and whether it has the features that an instruction set names. */
#ifndef HONE_CPU_H
#define HONE_CPU_H

#include <stdbool.h>
#include <stdio.h>

/* How the names of its targets start, as in "amd-25-1-"; empty if that is not known. */
typedef struct {
    char text[32];
} hone_design;

#define HONE_LACKS(needs, name, present) (__builtin_strstr(needs, name) && !(present))

#define HONE_CPU_REFUSAL(needs)                                                                    \
    "this CPU lacks instructions that the library was compiled for (" needs                        \
    "); compile it again on this machine, or with a --target that suits it"

#if defined(__x86_64__)
#include <cpuid.h>

#define HONE_LACKS_X86(needs, name) HONE_LACKS(needs, name, __builtin_cpu_supports(name))

static inline bool hone_cpu_has(const char *needs) {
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

static inline hone_design hone_cpu_design(void) {
    hone_design design = {""};
    unsigned eax, ebx, ecx, edx;
    __builtin_cpu_init();
    __cpuid(1, eax, ebx, ecx, edx);
    unsigned family = eax >> 8 & 15, model = (eax >> 4 & 15) | (eax >> 12 & 0xf0);
    family += family == 15 ? eax >> 20 & 255 : 0;
    if (__builtin_cpu_is("intel") || __builtin_cpu_is("amd"))
        snprintf(design.text, sizeof design.text, "%s-%u-%u-",
                 __builtin_cpu_is("amd") ? "amd" : "intel", family, model);
    return design;
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

static inline bool hone_cpu_has(const char *needs) {
    return !HONE_LACKS(needs, "dotprod", getauxval(AT_HWCAP) & HWCAP_ASIMDDP);
}

/* Linux answers in place of the register. */
static inline hone_design hone_cpu_design(void) {
    hone_design design = {""};
    unsigned long id;
    if (!(getauxval(AT_HWCAP) & HWCAP_CPUID))
        return design;
    __asm__ volatile("mrs %0, midr_el1" : "=r"(id));
    snprintf(design.text, sizeof design.text, "0x%02lx-0x%03lx-", id >> 24 & 0xff, id >> 4 & 0xfff);
    return design;
}
#else
static inline bool hone_cpu_has(const char *needs) {
    return !*needs;
}

static inline hone_design hone_cpu_design(void) {
    return (hone_design){""};
}
#endif

#endif
