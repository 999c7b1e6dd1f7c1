#include "compiler/readers/torch/script/syntax.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Source) source = source_parse((const char *)data, size, &error);
    if (source ? source->root->depth > MAX_SYNTAX_DEPTH : !error)
        abort();
    return 0;
}
