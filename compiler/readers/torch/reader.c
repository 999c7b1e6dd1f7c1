#include "compiler/readers/torch/reader.h"

/* The first row whose entry the archive has is its format. */
static const struct {
    const char *entry;
    ArchiveReader *read;
} FORMATS[] = {
    {"models/model.json", exported_read},
    {"data.pkl", script_read},
};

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
    for (size_t i = 0; !b->error && i < G_N_ELEMENTS(FORMATS); i++)
        if (archive_has(archive, FORMATS[i].entry)) {
            FORMATS[i].read(b, archive, overrides);
            return;
        }
    build_fail(b, HONE_UNSUPPORTED,
               "the archive holds no model that hone can read; save it with torch.export.save from "
               "torch 2.9 or later");
}
