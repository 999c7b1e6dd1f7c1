#include "measure/backends/opencl/builders.h"

#include "base/files.h"
#include "measure/backends/opencl/helper.h"
#include "measure/clock.h"
#include "measure/runner/hone_device_protocol.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/socket.h>
#include <utime.h>

/* Each builder holds a context on the device, and a driver's compiler leaks. */
enum { MOST_BUILDERS = 8, BUILDS_FOR_EACH = 200, BUILD_SECONDS = 300 };

/* One binary to make. */
typedef struct {
    const DeviceCode *code;
    const DeviceKernel *kernel;
    char *problem;
    int64_t started;
} Binary;

struct Builders {
    Device *device;
    char *position, *folder, *ending;
    int count;
    Helper helpers[MOST_BUILDERS];
    Binary *in_hand[MOST_BUILDERS];
    int served[MOST_BUILDERS];
};

Builders *builders_new(Device *device, int position) {
    const hone_device_info *info = &device->target->device;
    g_autofree char *maker = g_strjoin("\n", info->name, info->driver, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, maker, -1);
    Builders builders = {device, g_strdup_printf("%d", position),
                         g_strdup(toolchain_products(device->toolchain)),
                         g_strdup_printf("-%.12s.bin", digest),
                         .count = MIN(toolchain_parallelism(), MOST_BUILDERS)};
    return g_memdup2(&builders, sizeof builders);
}

void builders_free(Builders *builders) {
    for (int i = 0; i < builders->count; i++)
        helper_stop(&builders->helpers[i]);
    g_free(builders->position);
    g_free(builders->folder);
    g_free(builders->ending);
    g_free(builders);
}

const char *builders_folder(const Builders *builders) {
    return builders->folder;
}

const char *builders_ending(const Builders *builders) {
    return builders->ending;
}

static char *binary_path(const Builders *builders, const DeviceKernel *kernel) {
    return g_strconcat(builders->folder, "/", kernel->digest, builders->ending, NULL);
}

static bool hand_out(Builders *builders, int index, Binary *binary, GError **error) {
    Helper *helper = &builders->helpers[index];
    if (builders->served[index]++ % BUILDS_FOR_EACH == 0)
        helper_stop(helper);
    if (!helper->process.pid &&
        !helper_start(helper, builders->device->toolchain,
                      (const char *[]){"build", builders->position, NULL}, error))
        return false;
    const DeviceCode *code = binary->code;
    BuildRequest request = {.is_exact = code->is_exact};
    g_snprintf(request.source, sizeof request.source, "%s/source", helper->place.path);
    g_snprintf(request.binary, sizeof request.binary, "%s/binary", helper->place.path);
    memcpy(request.block, binary->kernel->block, sizeof request.block);
    memcpy(request.grid, binary->kernel->grid, sizeof request.grid);
    g_autofree char *text =
        g_strconcat(code->options, "\n", code->prelude, binary->kernel->source, NULL);
    if (!write_text(request.source, text, error))
        return false;
    send(helper->socket, &request, sizeof request, MSG_NOSIGNAL); /* a failure shows as an end */
    binary->started = g_get_monotonic_time();
    builders->in_hand[index] = binary;
    builders->device->builds++;
    return true;
}

static bool take_back(Builders *builders, int index, GError **error) {
    Helper *helper = &builders->helpers[index];
    Binary *binary = g_steal_pointer(&builders->in_hand[index]);
    BuildReply reply;
    g_autofree char *end = helper_receive(helper, &reply, sizeof reply);
    if (!binary)
        return true;
    if (end) {
        binary->problem = g_strconcat("the device's compiler failed: ", end, NULL);
    } else if (g_str_has_prefix(reply.problem, "cannot write ")) {
        return fail(error, HONE_IO, "the build cache is unusable: %s", reply.problem);
    } else if (*reply.problem) {
        binary->problem = g_strstrip(g_utf8_make_valid(reply.problem, -1));
    } else {
        g_autofree char *made = g_build_filename(helper->place.path, "binary", NULL);
        g_autofree char *path = binary_path(builders, binary->kernel);
        g_rename(made, path);
    }
    return true;
}

static void call_off(Builders *builders, int index) {
    helper_stop(&builders->helpers[index]);
    builders->in_hand[index] = NULL;
}

static bool wait_a_moment(Builders *builders, GError **error) {
    const Device *device = builders->device;
    if (observer_interrupted(device->options.observer) || g_get_monotonic_time() > device->deadline)
        return fail(error, HONE_INTERRUPTED, "interrupted");
    for (int i = 0; i < builders->count; i++) {
        Binary *binary = builders->in_hand[i];
        if (binary && seconds_since(binary->started) > BUILD_SECONDS) {
            binary->problem = g_strdup_printf("the compiler took more than %d s", BUILD_SECONDS);
            call_off(builders, i);
        }
    }
    Helper *ready = helpers_poll(builders->helpers, builders->count);
    return !ready || take_back(builders, (int)(ready - builders->helpers), error);
}

static bool make_binaries(Builders *builders, GPtrArray *binaries, GError **error) {
    for (guint next = 0;;) {
        bool busy = false;
        for (int i = 0; i < builders->count; i++) {
            if (!builders->in_hand[i] && next < binaries->len &&
                !hand_out(builders, i, binaries->pdata[next++], error))
                return false;
            busy |= builders->in_hand[i] != NULL;
        }
        if (!busy)
            return true;
        if (!wait_a_moment(builders, error))
            return false;
    }
}

static void binary_free(void *binary) {
    g_free(((Binary *)binary)->problem);
    g_free(binary);
}

static void add_binaries(const Builders *builders, const DeviceCode *code, GHashTable *by_digest,
                         GPtrArray *binaries) {
    for (guint i = 0; i < code->kernels->len; i++) {
        const DeviceKernel *kernel = code->kernels->pdata[i];
        g_autofree char *path = binary_path(builders, kernel);
        if (g_utime(path, NULL) == 0 || g_hash_table_contains(by_digest, kernel->digest))
            continue;
        Binary *binary = g_memdup2(&(Binary){code, kernel, NULL, 0}, sizeof *binary);
        g_ptr_array_add(binaries, binary);
        g_hash_table_insert(by_digest, (char *)kernel->digest, binary);
    }
}

bool builders_build(Builders *builders, DeviceCode *const *codes, Build *builds, int count,
                    GError **error) {
    g_autoptr(GPtrArray) binaries = g_ptr_array_new_with_free_func(binary_free);
    g_autoptr(GHashTable) by_digest = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < count; i++)
        if (!builds[i].problem)
            add_binaries(builders, codes[i], by_digest, binaries);
    bool done = make_binaries(builders, binaries, error);
    for (int i = 0; i < builders->count; i++)
        if (builders->in_hand[i])
            call_off(builders, i);
    for (int i = 0; done && i < count; i++) {
        for (guint k = 0; k < codes[i]->kernels->len && !builds[i].problem; k++) {
            const DeviceKernel *kernel = codes[i]->kernels->pdata[k];
            const Binary *binary = g_hash_table_lookup(by_digest, kernel->digest);
            builds[i].problem = binary ? g_strdup(binary->problem) : NULL;
        }
    }
    return done;
}
