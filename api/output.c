#include "api/output.h"

#include "api/inputs.h"
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool output_open(Output *output, const char *path, const hone_option *options,
                 const GPtrArray *inputs, GError **error) {
    *output = (Output){.path = path};
    g_autoptr(GPtrArray) files = inputs_files(options, inputs);
    if (!check_not_input(path, files, error))
        return false;
    struct stat existing;
    g_autofree char *draft = NULL;
    if (lstat(path, &existing) == 0 && !S_ISREG(existing.st_mode)) {
        output->file = fopen(path, "we");
    } else {
        draft = g_strconcat(path, ".XXXXXX", NULL);
        int descriptor = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0666);
        output->file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    }
    if (!output->file)
        return fail(error, HONE_IO, "cannot write %s: %s", path, g_strerror(errno));
    output->draft = g_steal_pointer(&draft);
    return true;
}

bool output_close(Output *output, bool whole, GError **error) {
    g_autofree char *draft = output->draft;
    bool written = !ferror(output->file);
    written &= fclose(output->file) == 0;
    if (whole && written && (!draft || rename(draft, output->path) == 0))
        return true;
    int cause = errno;
    if (draft)
        unlink(draft);
    return whole && fail(error, HONE_IO, "cannot write %s: %s", output->path, g_strerror(cause));
}
