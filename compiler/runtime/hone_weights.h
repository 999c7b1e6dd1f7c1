/* A weights file is this header and then tensors, each at a multiple of the alignment. */
#ifndef HONE_WEIGHTS_H
#define HONE_WEIGHTS_H

#include <stdint.h>

#define HONE_WEIGHTS_MAGIC "HONEWTS"

enum { HONE_WEIGHTS_FORMAT = 1, HONE_ALIGNMENT = 64 };

typedef struct {
    char magic[8];
    uint64_t format;
    uint64_t bytes;  /* of the whole file */
    char digest[40]; /* of the tensors and the code that reads them, in hexadecimal */
} hone_weights_header;

/* Defines a symbol as the bytes of a file, which the assembler looks for in the current folder. */
#define HONE_EMBED(symbol, file)                                                                   \
    __asm__(".pushsection .rodata." symbol ", \"a\"\n.p2align 12\n.globl " symbol                  \
            "\n.hidden " symbol "\n" symbol ":\n.incbin \"" file "\"\n.popsection")

#endif
