#include "compiler/readers/torch/pickle.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Pickle) pickle = pickle_read(data, size, TORCHSCRIPT_GLOBALS, &error);
    if (pickle ? !pickle->root : !error)
        abort();
    return 0;
}
