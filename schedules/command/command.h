/* A user's script, as an operator with one template. docs/commands.md has the syntax. */
#pragma once

#include "schedules/user/declared.h"

enum { MAX_DEPENDS = 10000 };

typedef struct {
    Declared base;         /* first, so that a workload leads back to its command */
    GPtrArray *directives; /* of Directive: all its pragmas */
    GPtrArray *common;     /* those among them that a kernel has too; not owned */
    const Directive *origin;
    const char *name;

    Goal goal;
    bool builds;                 /* it has a step that builds ... */
    bool is_built_in[MAX_KNOBS]; /* ... which these knobs reach */
    bool checks_output;
    double timeout; /* of a step, in seconds; 0 unless declared */

    char *script;     /* its absolute path; in a received command, its path among `files` */
    GPtrArray *files; /* of char: the script and what it depends on */
    json_t *received; /* their contents, if they are on another machine; else NULL */
} UserCommand;

static inline const UserCommand *command_of(const Workload *workload) {
    return (const UserCommand *)workload->op;
}

/* pragmas.c */

/* The `#pragma hone` lines of a script, as Directive. */
GPtrArray *script_directives(const char *path, const char *text);

/* Fills in all that the command's directives declare, apart from its files. */
bool command_declare(UserCommand *command, Sizing sizing, GError **error);

/* The words of every `depends`, each as a Directive at its line. */
GPtrArray *command_depends(const UserCommand *command, GError **error);

/* operator.c */

/* Takes the directives. */
UserCommand *command_new(GPtrArray *directives);

/* Fills in the operator and its template. The workload owns the command. */
Workload command_describe(UserCommand *command, const char *version);

void command_free(UserCommand *command);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UserCommand, command_free)

/* Adds the sizes and knobs to an environment. For a build, the knobs that do not reach it keep
 * their defaults, so that the result is the same for all the settings that share it. */
char **command_environment(char **environment, const Schedule *schedule, bool for_build);

/* Equal for the settings of one command that share a build. */
char *command_build_key(const Schedule *schedule);

/* family.c */

json_t *command_define(const Workload *workload, GError **error);

/* Writes the files of a received command into a folder. */
bool command_unpack(const UserCommand *command, const char *folder, GError **error);
