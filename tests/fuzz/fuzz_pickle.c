#include "compiler/readers/torch/script/pickle.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Pickle) pickle = pickle_read(data, size, &error);
    if (pickle ? !pickle->root : !error)
        abort();
    return 0;
}
