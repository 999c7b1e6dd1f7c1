/* For a user's function that is called by its own name. HONE_GUARD(name, pointer) exports `name` as
 * a jump through a function pointer, which suits any signature and costs a call no test. As the
 * library loads, the pointer is turned to the right variant; on a processor that can run none, to a
 * function that says so and aborts. The library itself still loads, so that model_open can refuse.
 */
#ifndef HONE_GUARD_H
#define HONE_GUARD_H

#include "hone_program.h"

/* Each starts with a landing pad for branch protection, which other processors skip. */
#if defined(__x86_64__)
#define HONE_JUMP(pointer) "endbr64\njmp *" pointer "(%rip)\n"
#else
#define HONE_JUMP(pointer)                                                                         \
    "hint 34\nadrp x16, " pointer "\nldr x16, [x16, :lo12:" pointer "]\nbr x16\n"
#endif

#define HONE_GUARD(name, pointer)                                                                  \
    HONE_INTERNAL extern void (*pointer)(void);                                                    \
    __attribute__((constructor(101))) static void pointer##_choose(void) {                         \
        const hone_program *variant = hone_direct_variant();                                       \
        pointer = variant ? *variant->exported : hone_refuse_cpu;                                  \
    }                                                                                              \
    __asm__(".pushsection .text\n.p2align 4\n.globl " name "\n.type " name ", %function\n" name    \
            ":\n" HONE_JUMP(#pointer) ".size " name ", . - " name "\n.popsection")

#endif
