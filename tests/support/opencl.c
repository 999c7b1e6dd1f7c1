#include "tests/support/opencl.h"

#include "measure/backends/opencl/devices.h"
#include "tests/support/testing.h"

static const char SIMULATOR[] = "/usr/lib/oclgrind/liboclgrind-rt.so";

void need_for_opencl(bool there, const char *what) {
    if (!there && g_strcmp0(g_getenv("HONE_TEST_OPENCL"), "required") == 0)
        fail_msg("%s", what);
    if (!there)
        skip();
}

Target first_device(void) {
    static char cause[1024];
    GError *error = NULL;
    Target target;
    bool found = opencl_find("opencl", &target, &error);
    g_strlcpy(cause, found ? "" : error->message, sizeof cause);
    g_clear_error(&error);
    need_for_opencl(found, cause);
    return target;
}

void use_simulator(const char *log) {
    need_for_opencl(g_file_test(SIMULATOR, G_FILE_TEST_EXISTS), "oclgrind is not installed");
    g_setenv("HONE_OPENCL_LIBRARY", SIMULATOR, TRUE);
    g_setenv("OCLGRIND_DATA_RACES", "1", TRUE);
    g_setenv("OCLGRIND_UNIFORM_WRITES", "1", TRUE);
    /* It cannot run all that its optimiser makes, which would also drop stray loads. */
    g_setenv("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable", TRUE);
    g_setenv("OCLGRIND_LOG", log, TRUE);
}

int forget_simulator(G_GNUC_UNUSED void **state) {
    g_unsetenv("HONE_OPENCL_LIBRARY");
    return 0;
}
