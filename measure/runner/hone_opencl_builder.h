/* Kernels as binaries in the build cache: writing them, and loading them again. */
#ifndef HONE_OPENCL_BUILDER_H
#define HONE_OPENCL_BUILDER_H

#include "hone_opencl.h"

#include "hone_device_protocol.h"

#include <errno.h>
#include <sys/stat.h>

/* With a zero after it; NULL if it cannot be read. */
static char *read_whole(const char *path, size_t *bytes) {
    struct stat status;
    FILE *file = fopen(path, "rb");
    char *data = file && fstat(fileno(file), &status) == 0 ? calloc(status.st_size + 1, 1) : NULL;
    *bytes = data ? fread(data, 1, status.st_size, file) : 0;
    if (file)
        fclose(file);
    return data;
}

/* PoCL makes machine code for each shape of work-group at its first launch, which takes as long as
 * the build. Told the shape, it does so now, beside other builds, and puts that in the binary.
 * It reads the variable once in a process. */
static void announce_shape(const BuildRequest *request) {
    enum { SMALL_GRID = 65535 };
    bool is_small = true;
    char shape[128];
    for (int axis = 0; axis < HONE_GRID_AXES; axis++)
        is_small &= request->grid[axis] * request->block[axis] < SMALL_GRID;
    snprintf(shape, sizeof shape, "%lld-%lld-%lld-goffs0%s", (long long)request->block[0],
             (long long)request->block[1], (long long)request->block[2],
             is_small ? "-smallgrid" : "");
    setenv("POCL_BINARY_SPECIALIZE_WG", shape, 1);
}

static bool save_binary(hone_session *session, void *program, const char *path) {
    size_t bytes = 0;
    session->cl.GetProgramInfo(program, HONE_CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL);
    char *binary = malloc(bytes + 1);
    if (!binary || session->cl.GetProgramInfo(program, HONE_CL_PROGRAM_BINARIES, sizeof binary,
                                              &binary, NULL) != 0)
        bytes = 0; /* the runner then builds from the source */
    FILE *file = fopen(path, "wb");
    bool saved = file && (!bytes || fwrite(binary, 1, bytes, file) == bytes);
    saved = file && fclose(file) == 0 && saved;
    free(binary);
    return saved || hone_cl_fail(session, "cannot write %s: %s", path, strerror(errno));
}

static bool build_binary(hone_session *session, const BuildRequest *request) {
    size_t bytes;
    char *options = read_whole(request->source, &bytes);
    if (!options)
        return hone_cl_fail(session, "cannot read %s: %s", request->source, strerror(errno));
    char *source = strchrnul(options, '\n');
    *source = '\0';
    announce_shape(request);
    void *program = hone_cl_compile(session, "", source + 1, options, request->is_exact);
    bool saved = program && save_binary(session, program, request->binary);
    if (program)
        session->cl.ReleaseProgram(program);
    free(options);
    return saved;
}

/* NULL if there is no such binary, or the driver will not have it. */
static void *load_binary(hone_session *session, const char *path, const hone_device_code *code) {
    size_t bytes;
    void *binary = read_whole(path, &bytes);
    void *program = bytes ? session->cl.CreateProgramWithBinary(
                                session->context, 1, &session->device, &bytes, &binary, NULL, NULL)
                          : NULL;
    free(binary);
    return program ? hone_cl_build(session, program, code->options, code->is_exact) : NULL;
}

#endif
