#include "compiler/plan/chains.h"

GArray *program_chains(G_GNUC_UNUSED const Program *program, G_GNUC_UNUSED const Target *target,
                       G_GNUC_UNUSED int threads) {
    return g_array_new(FALSE, FALSE, sizeof(Chain));
}
