#include "measure/backends/command/workspace.h"

#include "base/files.h"
#include "measure/backends/command/step.h"
#include "schedules/command/command.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Past this, the builds that have gone unused for longest are removed. */
static const int64_t KEPT_BYTES = (int64_t)4 << 30;

/* A build may take this long, and SLOWEST_RATIO times as long as the default's. */
static const double SPARE_BUILD_SECONDS = 10;

/* A folder that is younger may not have been locked yet. */
enum { UNLOCKED_SECONDS = 10 };

typedef struct {
    char *folder;
    char *problem; /* NULL if it worked */
    bool is_done, is_default;
    int64_t bytes, last_use;
    double limit; /* in seconds */
    double seconds;
} Product;

struct Workspace {
    char *folder, *metrics;
    int lock;
    GHashTable *products; /* by command_build_key */
    int64_t uses, made;   /* calls of workspace_build, and folders */
};

static void product_free(gpointer pointer) {
    Product *product = pointer;
    remove_tree(product->folder);
    g_free(product->folder);
    g_free(product->problem);
    g_free(product);
}

/* The descriptor that holds the lock, or -1 if another process does. */
static int lock_folder(const char *folder) {
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0) {
        close(lock);
        return -1;
    }
    return lock;
}

static void remove_abandoned(const char *parent) {
    g_autoptr(GDir) listing = g_dir_open(parent, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *folder = g_build_filename(parent, name, NULL);
        struct stat status;
        bool old = stat(folder, &status) == 0 && time(NULL) - status.st_mtime > UNLOCKED_SECONDS;
        int lock = old ? lock_folder(folder) : -1;
        if (lock >= 0) {
            remove_tree(folder);
            close(lock);
        }
    }
}

Workspace *workspace_open(const char *cache, GError **error) {
    g_autofree char *parent = g_build_filename(cache, "commands", NULL);
    g_autofree char *folder = g_build_filename(parent, "XXXXXX", NULL);
    remove_abandoned(parent);
    if (!make_folder(parent, error))
        return NULL;
    if (!g_mkdtemp(folder))
        return fail_null(error, HONE_IO, "cannot write to %s (set HONE_CACHE to move it): %s",
                         parent, g_strerror(errno));
    Workspace workspace = {
        g_strdup(folder), g_build_filename(folder, "metrics", NULL), lock_folder(folder),
        .products = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, product_free)};
    return g_memdup2(&workspace, sizeof workspace);
}

void workspace_close(Workspace *workspace) {
    g_hash_table_unref(workspace->products);
    remove_tree(workspace->folder);
    close(workspace->lock);
    g_free(workspace->folder);
    g_free(workspace->metrics);
    g_free(workspace);
}

const char *workspace_metrics(const Workspace *workspace) {
    return workspace->metrics;
}

char *workspace_script(Workspace *workspace, const Workload *workload, GError **error) {
    const UserCommand *command = command_of(workload);
    if (!command->received)
        return g_strdup(command->script);
    g_autofree char *name =
        g_compute_checksum_for_string(G_CHECKSUM_MD5, command->base.template.version, -1);
    g_autofree char *folder = g_build_filename(workspace->folder, name, NULL);
    if (g_file_test(folder, G_FILE_TEST_EXISTS) || command_unpack(command, folder, error))
        return g_build_filename(folder, command->script, NULL);
    remove_tree(folder);
    return NULL;
}

static int64_t tree_bytes(char *folder) {
    int64_t bytes = 0;
    FTS *walk = fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        bytes += entry->fts_info == FTS_F ? entry->fts_statp->st_blocks * 512 : 0;
    if (walk)
        fts_close(walk);
    return bytes;
}

/* A runner keeps its default's folder, and an order those of this call and the last. */
static void trim(Workspace *workspace) {
    for (;;) {
        int64_t total = 0, oldest = workspace->uses - 1;
        const char *victim = NULL;
        GHashTableIter each;
        gpointer key, value;
        g_hash_table_iter_init(&each, workspace->products);
        while (g_hash_table_iter_next(&each, &key, &value)) {
            const Product *product = value;
            total += product->bytes;
            if (!product->is_default && product->last_use < oldest) {
                oldest = product->last_use;
                victim = key;
            }
        }
        if (total <= KEPT_BYTES || !victim)
            return;
        g_hash_table_remove(workspace->products, victim);
    }
}

/* One that is being built, by a thread of its own. */
typedef struct {
    Product *product;
    const Schedule *schedule;
    char *script;
    GError *error;
} Making;

static void making_free(gpointer pointer) {
    Making *making = pointer;
    g_free(making->script);
    g_clear_error(&making->error);
    g_free(making);
}

static void make(gpointer pointer, gpointer device_pointer) {
    const Device *device = device_pointer;
    Making *making = pointer;
    Product *product = making->product;
    const UserCommand *command = command_of(&making->schedule->problem.workload);
    Step step = {making->schedule, making->script, true,
                 product->folder,  "/dev/null",    MAX(command->timeout, product->limit),
                 device->deadline};
    Outcome outcome = {.status = STATUS_OK};
    remove_tree(product->folder);
    if (!make_folder(product->folder, &making->error) ||
        (command->builds && !step_take(&step, &device->options, &outcome, &making->error)))
        return;
    g_free(product->problem);
    product->problem = outcome.status == STATUS_OK ? NULL : g_strdup(outcome.message);
    product->is_done =
        !product->problem || !failure_is_transient(STATUS_BUILD_ERROR, outcome.message);
    if (product->problem)
        remove_tree(product->folder);
    product->seconds = outcome.seconds;
    product->bytes = tree_bytes(product->folder);
}

static bool make_all(Device *device, const GPtrArray *makings, GError **error) {
    if (makings->len == 0)
        return true;
    GThreadPool *threads = g_thread_pool_new(make, device, toolchain_parallelism(), FALSE, NULL);
    for (guint i = 0; i < makings->len; i++)
        g_thread_pool_push(threads, makings->pdata[i], NULL);
    g_thread_pool_free(threads, FALSE, TRUE);
    for (guint i = 0; i < makings->len; i++) {
        Making *making = makings->pdata[i];
        device->builds += command_of(&making->schedule->problem.workload)->builds;
        if (making->error) {
            g_propagate_error(error, g_steal_pointer(&making->error));
            return false;
        }
    }
    return true;
}

static Product *find_product(Workspace *workspace, const Schedule *schedule) {
    g_autofree char *key = command_build_key(schedule);
    Product *product = g_hash_table_lookup(workspace->products, key);
    if (product)
        return product;
    Schedule fallback = schedule_default(&schedule->problem);
    g_autofree char *default_key = command_build_key(&fallback);
    product = g_new0(Product, 1);
    product->folder = g_strdup_printf("%s/%" G_GINT64_FORMAT, workspace->folder, workspace->made++);
    product->is_default = strcmp(key, default_key) == 0;
    const Product *first = g_hash_table_lookup(workspace->products, default_key);
    product->limit = first && first->is_done ? SPARE_BUILD_SECONDS + SLOWEST_RATIO * first->seconds
                                             : FIRST_STEP_SECONDS;
    g_hash_table_insert(workspace->products, g_steal_pointer(&key), product);
    return product;
}

bool workspace_build(Workspace *workspace, Device *device, const Schedule *schedules, int count,
                     Build *builds, GError **error) {
    g_autoptr(GPtrArray) products = g_ptr_array_new();
    g_autoptr(GPtrArray) makings = g_ptr_array_new_with_free_func(making_free);
    workspace->uses++;
    for (int i = 0; i < count; i++) {
        Making making = {find_product(workspace, &schedules[i]), &schedules[i], NULL, NULL};
        bool is_new = !making.product->is_done && making.product->last_use < workspace->uses;
        making.product->last_use = workspace->uses;
        g_ptr_array_add(products, making.product);
        if (is_new &&
            !(making.script = workspace_script(workspace, &schedules[i].problem.workload, error)))
            return false;
        if (is_new)
            g_ptr_array_add(makings, g_memdup2(&making, sizeof making));
    }
    if (!make_all(device, makings, error))
        return false;
    for (int i = 0; i < count; i++) {
        const Product *product = products->pdata[i];
        builds[i] = (Build){.path = product->problem ? NULL : g_strdup(product->folder),
                            .problem = g_strdup(product->problem)};
    }
    if (makings->len)
        trim(workspace);
    return true;
}
