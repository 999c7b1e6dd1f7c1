#include "measure/backends/cpu/affinity.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The thread's CPUs when libhone was loaded; none if they are not known. */
static cpu_set_t at_load;

#ifdef __GLIBC__
typedef void Nothing(void);

static void do_nothing(void) {
}

/* Our constructors would run after libgomp's, which is too late. But the loader resolves indirect
 * functions before any constructor: so early that neither libc nor a sanitizer can be called. */
__attribute__((used, no_sanitize("address", "undefined"))) static Nothing *note_cpus(void) {
#if defined(__x86_64__)
    long call = SYS_sched_getaffinity;
    __asm__ volatile("syscall"
                     : "+a"(call)
                     : "D"(0L), "S"(sizeof at_load), "d"(&at_load)
                     : "rcx", "r11", "memory");
#elif defined(__aarch64__)
    register long call __asm__("x8") = SYS_sched_getaffinity, thread __asm__("x0") = 0;
    register size_t size __asm__("x1") = sizeof at_load;
    register cpu_set_t *cpus __asm__("x2") = &at_load;
    __asm__ volatile("svc 0" : "+r"(thread) : "r"(call), "r"(size), "r"(cpus) : "memory");
#endif
    return do_nothing;
}

void affinity_indirect(void) __attribute__((ifunc("note_cpus")));
#endif

typedef struct {
    bool has_thread; /* one of them is exactly the thread's binding */
    cpu_set_t all;
    int process_cpus; /* how many the process had when libgomp was loaded */
} Places;

static Places read_places(void *libgomp, const cpu_set_t *binding) {
    int (*count_places)(void) = dlsym(libgomp, "omp_get_num_places");
    int (*count_cpus)(int) = dlsym(libgomp, "omp_get_place_num_procs");
    void (*list_cpus)(int, int *) = dlsym(libgomp, "omp_get_place_proc_ids");
    int (*count_process_cpus)(void) = dlsym(libgomp, "omp_get_num_procs");
    Places places = {.process_cpus = count_process_cpus()};
    for (int index = 0; index < count_places(); index++) {
        int count = count_cpus(index);
        g_autofree int *cpus = g_new(int, count);
        list_cpus(index, cpus);
        cpu_set_t place;
        CPU_ZERO(&place);
        for (int i = 0; i < count; i++)
            CPU_SET(cpus[i], &place);
        places.has_thread |= CPU_EQUAL(&place, binding);
        CPU_OR(&places.all, &places.all, &place);
    }
    return places;
}

/* A program may have loaded libgomp before us, as Python does with PyTorch. Then the count of its
 * CPUs is all that is left, and the places, which cover them unless the user listed fewer. */
static cpu_set_t given_cpus(const Places *places) {
#ifdef __GLIBC__
    affinity_indirect(); /* only a function that is used gets resolved */
#endif
    if (CPU_COUNT(&at_load) >= places->process_cpus)
        return at_load;
    cpu_set_t given = places->all;
    if (places->process_cpus >= sysconf(_SC_NPROCESSORS_ONLN))
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, &given);
    return given;
}

static int note_libgomp(struct dl_phdr_info *object, G_GNUC_UNUSED size_t size, void *path) {
    const char *slash = strrchr(object->dlpi_name, '/');
    if (!slash || !g_str_has_prefix(slash, "/libgomp"))
        return 0;
    *(char **)path = g_strdup(object->dlpi_name);
    return 1;
}

/* Python's wheels bring copies under names such as libgomp-e985bcbb.so.1. Only the first that was
 * loaded has seen more CPUs than it bound the thread to. */
static void *open_first_libgomp(void) {
    g_autofree char *path = NULL;
    return dl_iterate_phdr(note_libgomp, &path) ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

Unbinding affinity_unbind(void) {
    Unbinding unbinding = {0};
    void *libgomp = open_first_libgomp();
    if (!libgomp)
        return unbinding;
    sched_getaffinity(0, sizeof unbinding.place, &unbinding.place);
    Places places = read_places(libgomp, &unbinding.place);
    dlclose(libgomp);
    cpu_set_t given = given_cpus(&places);
    unbinding.undone = places.has_thread && sched_setaffinity(0, sizeof given, &given) == 0;
    return unbinding;
}

void affinity_rebind(Unbinding *unbinding) {
    if (unbinding->undone)
        sched_setaffinity(0, sizeof unbinding->place, &unbinding->place);
}
