/* What an ONNX file declares. */
#include "api/handle.h"
#include "api/options.h"
#include "compiler/readers/onnx/info.h"
#include "hone/compile.h"

static json_t *model_info(G_GNUC_UNUSED hone *h, const hone_option *options, GError **error) {
    return onnx_info(option_text(options, "input"), error);
}

hone_status hone_model_info(hone *h, const hone_option *options, char **json) {
    return handle_call(h, model_info, "model_info", options, json);
}
