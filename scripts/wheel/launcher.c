/* The `hone` that pip puts on the path. It becomes the command in the package, hone/_native/hone.
 * A Python script would take longer than that does to start, and would hand on its own signal
 * settings and locale; and no run path can name a folder that holds Python's version. */
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* From the folder of scripts to that of packages: under a prefix, and with --home or --target. */
#define PATTERN "/../{lib{,64}/{python,pypy}*/{*-packages,.},.}/hone/_native/hone"

enum { EXIT_NOT_FOUND = 127 };

/* Several Pythons may share a prefix, and the last installation is the one that wrote this file. */
static const char *latest(const glob_t *found) {
    const char *chosen = found->gl_pathv[0];
    time_t newest = 0;
    struct stat file;
    for (char **path = found->gl_pathv; *path; path++) {
        if (stat(*path, &file) == 0 && file.st_ctime > newest) {
            newest = file.st_ctime;
            chosen = *path;
        }
    }
    return chosen;
}

static int cannot(const char *action, const char *path, int cause) {
    fprintf(stderr, "hone: cannot %s %s: %s; run `python -m hone`, or install hone again\n", action,
            path, strerror(cause));
    return EXIT_NOT_FOUND;
}

int main(__attribute__((unused)) int argc, char **argv) {
    char self[PATH_MAX], pattern[2UL * PATH_MAX + sizeof PATTERN], *end = pattern;
    if (!realpath("/proc/self/exe", self))
        return cannot("read", "/proc/self/exe", errno);
    const char *folder = dirname(self);
    for (const char *at = folder; *at; at++) {
        if (strchr("\\*?[]{},", *at))
            *end++ = '\\';
        *end++ = *at;
    }
    memcpy(end, PATTERN, sizeof PATTERN);
    glob_t found;
    if (glob(pattern, GLOB_BRACE, NULL, &found) != 0)
        return cannot("find the Python package that belongs to", folder, ENOENT);
    const char *command = latest(&found);
    execv(command, argv);
    return cannot("run", command, errno);
}
