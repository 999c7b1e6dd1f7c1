#include "compiler/readers/torch/reader.h"

static void refuse_big_endian(Builder *b, Archive *archive) {
    g_autoptr(GBytes) big = g_bytes_new_static("big", 3);
    GBytes *order =
        archive_has(archive, "byteorder") ? archive_read(b, archive, "byteorder") : NULL;
    if (order && g_bytes_equal(order, big))
        build_fail(b, HONE_UNSUPPORTED,
                   "the model was saved on a big-endian machine; load and save it on this one");
}

void torch_read(Builder *b, const char *path, const InputOverrides *overrides,
                G_GNUC_UNUSED const Observer *observer) {
    g_autoptr(Archive) archive = archive_open(b, path);
    if (archive)
        refuse_big_endian(b, archive);
    if (b->error)
        return;
    if (archive_has(archive, "models/model.json"))
        exported_read(b, archive, overrides);
    else if (archive_has(archive, "data.pkl"))
        script_read(b, archive, overrides);
    else
        build_fail(
            b, HONE_UNSUPPORTED,
            "the archive holds no model that hone can read; save it with torch.export.save from "
            "torch 2.9 or later");
}
