/* Users' kernels where their files are not: on another machine, and in the records. */
#include "schedules/operators/family.h"

#include "schedules/user/further.h"
#include "schedules/user/kernel.h"

/* With the source, and in base64, it must fit in one message of a pool. */
enum { KERNEL_DATA_BYTES = 16 << 20 };

static bool attach_data(json_t *definition, const char *path, GError **error) {
    g_autoptr(GError) cause = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &cause);
    if (!file)
        return fail(error, HONE_IO, "cannot read the kernel's data: %s", cause->message);
    if (g_mapped_file_get_length(file) > KERNEL_DATA_BYTES)
        return fail(error, HONE_INPUT,
                    "%s is larger than the %d MiB of data that can be sent to a pool; compress it, "
                    "or make the inputs with `#pragma hone setup`",
                    path, KERNEL_DATA_BYTES >> 20);
    g_autofree char *encoded = g_base64_encode((const guchar *)g_mapped_file_get_contents(file),
                                               g_mapped_file_get_length(file));
    json_object_set_new(definition, "data", json_string(encoded));
    return true;
}

json_t *kernel_define(const Workload *workload, GError **error) {
    const UserKernel *kernel = kernel_of(workload);
    const GPtrArray *all = kernel->base.declaration.flags;
    g_autoptr(json_t) words = json_array();
    for (guint i = 0; i < all->len; i++)
        json_array_append_new(words, bytes_to_json(all->pdata[i]));
    json_t *further = json_array();
    for (guint i = 0; i < kernel->further->len; i++)
        json_array_append_new(further, unit_to_json(kernel->further->pdata[i]));
    g_autoptr(json_t) definition =
        json_pack("{so so so so sO}", "unit", unit_to_json(kernel->unit), "further", further,
                  "sizes", declared_sizes_to_json(workload), "defines",
                  bytes_to_json(kernel->defines), "flags", words);
    return !kernel->data || attach_data(definition, kernel->data, error) ? json_incref(definition)
                                                                         : NULL;
}

static bool receive_data(UserKernel *kernel, const char *encoded, GError **error) {
    gsize size;
    g_autofree char *bytes = (char *)g_base64_decode(encoded, &size);
    g_autoptr(GError) cause = NULL;
    if ((kernel->folder = g_dir_make_tmp("hone-XXXXXX", &cause))) {
        kernel->data =
            declared_keep(&kernel->base, g_build_filename(kernel->folder, "data.npz", NULL));
        g_file_set_contents_full(kernel->data, bytes, (gssize)size, 0, 0600, &cause);
    }
    return !cause || fail(error, HONE_IO, "cannot store a kernel's data: %s", cause->message);
}

static GPtrArray *receive_units(json_t *list) {
    g_autoptr(GPtrArray) units = units_new();
    for (size_t i = 0; i < json_array_size(list); i++) {
        Unit *unit = unit_from_json(json_array_get(list, i));
        if (!unit)
            return NULL;
        g_ptr_array_add(units, unit);
    }
    return g_steal_pointer(&units);
}

/* The copy's version is a checksum of the whole definition. */
static bool receive(json_t *json, Workload *workload, GError **error) {
    const char *defines, *data = NULL;
    json_t *unit, *further, *sizes, *words;
    g_autoptr(UserKernel) kernel = g_new0(UserKernel, 1);
    if (json_unpack(json, "{so so so ss so s?s}", "unit", &unit, "further", &further, "sizes",
                    &sizes, "defines", &defines, "flags", &words, "data", &data) != 0 ||
        !(kernel->unit = unit_from_json(unit)) || !(kernel->further = receive_units(further)))
        return fail(error, HONE_INPUT, "not a description of a kernel");
    int64_t values[MAX_KEYS];
    declared_sizes_from_json(sizes, values);
    if (!declaration_read(&kernel->base.declaration, kernel->unit->pragmas,
                          &(Sizing){.values = values}, error) ||
        (data && !receive_data(kernel, data, error)))
        return false;
    g_ptr_array_set_size(kernel->base.declaration.flags, 0);
    for (size_t i = 0; json_is_string(json_array_get(words, i)); i++)
        g_ptr_array_add(kernel->base.declaration.flags,
                        (char *)declared_keep(&kernel->base, g_strcompress(json_string_value(
                                                                 json_array_get(words, i)))));
    kernel->defines = declared_keep(&kernel->base, g_strcompress(defines));
    g_autofree char *whole = json_dumps(json, JSON_COMPACT);
    g_checksum_update(kernel->unit->digest, (const guchar *)whole, -1);
    *workload = kernel_describe(kernel);
    return g_steal_pointer(&kernel);
}

const Family USER_KERNELS = {
    .prefix = "kernel ",
    .characters = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_ =.-:",
    .receive = receive,
    .macros = declared_sizes_in,
    .caution = "these knobs suit the kernel as it was tuned; name its file as the input to have "
               "them checked after an edit",
};
