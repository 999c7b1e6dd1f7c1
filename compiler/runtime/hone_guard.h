/* For the functions that are called without a handle, and so have no way to return an error: on a
 * processor that lacks HONE_CPU_NEEDS they say so and abort, rather than die of SIGILL.
 *
 * HONE_GUARD(name, pointer) exports `name` as a jump through a function pointer. That suits any
 * signature and costs a call no test. The library itself still loads, so that model_open can
 * refuse. */
#ifndef HONE_GUARD_H
#define HONE_GUARD_H

#include "hone_cpu.h"

#include <stdio.h>
#include <stdlib.h>

/* Each starts with a landing pad for branch protection, which other processors skip. */
#if defined(__x86_64__)
#define HONE_JUMP(pointer) "endbr64\njmp *" pointer "(%rip)\n"
#else
#define HONE_JUMP(pointer)                                                                         \
    "hint 34\nadrp x16, " pointer "\nldr x16, [x16, :lo12:" pointer "]\nbr x16\n"
#endif

HONE_ANY_CPU static void hone_refuse_cpu(void) {
    fputs("hone: " HONE_CPU_REFUSAL(HONE_CPU_NEEDS) "\n", stderr);
    abort();
}

#define HONE_GUARD(name, pointer)                                                                  \
    extern __attribute__((visibility("hidden"))) void (*pointer)(void);                            \
    HONE_ANY_CPU __attribute__((constructor(101))) static void pointer##_check(void) {             \
        if (!hone_cpu_has(HONE_CPU_NEEDS))                                                         \
            pointer = hone_refuse_cpu;                                                             \
    }                                                                                              \
    __asm__(".pushsection .text\n.p2align 4\n.globl " name "\n.type " name ", %function\n" name    \
            ":\n" HONE_JUMP(#pointer) ".size " name ", . - " name "\n.popsection")

#endif
