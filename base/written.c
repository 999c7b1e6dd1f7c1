#include "base/written.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of PAGEMAP_SCAN(2const) and UFFDIO_API(2const), which Debian 12's headers lack. */
typedef struct {
    uint64_t size, flags, start, end, walk_end, regions, region_count, most_pages;
    uint64_t inverted, required, any_of, reported;
} Scan;
#define SCAN_REQUEST _IOWR('f', 16, Scan)
enum { SCAN_FAILS_IF_UNPROTECTED = 1 << 1, CATEGORY_WRITTEN = 1 << 1, REGION_WORDS = 3 };
enum { FEATURE_UNPOPULATED = 1 << 13, FEATURE_ASYNC = 1 << 15 };

static int faults = -1, pagemap = -1;
static _Atomic int64_t epoch;

/* Without the features a write would wait for a handler, so the descriptor is then not kept. */
static void open_descriptors(void) {
    struct uffdio_api api = {.api = UFFD_API, .features = FEATURE_ASYNC | FEATURE_UNPOPULATED};
    faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    if (faults >= 0 && ioctl(faults, UFFDIO_API, &api) != 0) {
        close(faults);
        faults = -1;
    }
    pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
}

/* Those that a child inherits are about its parent's memory. */
static void reopen_in_child(void) {
    close(faults);
    close(pagemap);
    open_descriptors();
}

static void start_tracking(void) {
    open_descriptors();
    pthread_atfork(NULL, NULL, reopen_in_child);
}

Pages pages_within(const void *data, size_t size) {
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE), start = (uintptr_t)data;
    Pages pages = {(start + page - 1) / page * page, (start + size) / page * page};
    return pages.start < pages.end ? pages : (Pages){start, start};
}

/* If the list cannot be read, anything may be shared. */
GArray *pages_shared(void) {
    GArray *shared = g_array_new(FALSE, FALSE, sizeof(Pages));
    g_autofree char *maps = NULL;
    if (!g_file_get_contents("/proc/self/maps", &maps, NULL, NULL))
        return g_array_append_vals(shared, &(Pages){0, UINTPTR_MAX}, 1);
    for (char *rest, *line = strtok_r(maps, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        Pages pages = {.start = g_ascii_strtoull(line, &line, 16)};
        pages.end = g_ascii_strtoull(line + 1, &line, 16);
        if (line[strlen(" rwx")] == 's')
            g_array_append_val(shared, pages);
    }
    return shared;
}

bool pages_overlap(Pages pages, const GArray *others) {
    for (guint i = 0; i < others->len; i++) {
        Pages other = g_array_index(others, Pages, i);
        if (other.start < pages.end && pages.start < other.end)
            return true;
    }
    return false;
}

/* They stay registered, since another may watch them too. That ends with their mapping. */
bool pages_protect(Pages pages) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_tracking);
    struct uffdio_range range = {pages.start, pages.end - pages.start};
    struct uffdio_register registering = {.range = range, .mode = UFFDIO_REGISTER_MODE_WP};
    struct uffdio_writeprotect protecting = {range, UFFDIO_WRITEPROTECT_MODE_WP};
    if (faults < 0 || pagemap < 0 || ioctl(faults, UFFDIO_REGISTER, &registering) != 0)
        return false;
    /* Also before, for whoever looks between the clearing and the second count. */
    epoch++;
    bool is_protected = ioctl(faults, UFFDIO_WRITEPROTECT, &protecting) == 0;
    epoch++;
    return is_protected;
}

bool pages_are_unwritten(Pages pages) {
    uint64_t first_written[REGION_WORDS];
    Scan scan = {.size = sizeof scan,
                 .flags = SCAN_FAILS_IF_UNPROTECTED,
                 .start = pages.start,
                 .end = pages.end,
                 .regions = (uintptr_t)first_written,
                 .region_count = 1,
                 .required = CATEGORY_WRITTEN,
                 .reported = CATEGORY_WRITTEN};
    return ioctl(pagemap, SCAN_REQUEST, &scan) == 0 && scan.walk_end == pages.end;
}

int64_t pages_epoch(void) {
    return epoch;
}
