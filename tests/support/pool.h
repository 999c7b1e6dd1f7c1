/* A pool of the test's own: a scratch folder, a nats-server on loopback, and hone's processes. */
#pragma once

#include "measure/process.h"
#include "tests/support/commands.h"

#include <gio/gio.h>

enum { MOST_CHILDREN = 16 };

typedef struct {
    Scratch *folder; /* holds the pool's files, and is where its processes run */
    GSocket *port;
    Process server;
    Process children[MOST_CHILDREN];
    int child_count;
} TestPool;

/* A test's set-up and teardown. A silent worker loses its order after a second. */
int pool_start(void **state);
int pool_stop(void **state);
#define pool_test(function) cmocka_unit_test_setup_teardown(function, pool_start, pool_stop)

/* These tests mostly wait, so each gets a process, and all run at once. Returns an exit status. */
int run_side_by_side(const struct CMUnitTest *tests, size_t count);

void pool_start_server(TestPool *pool);

/* Sets a field of one of the pool's JSON files, taking the value, and saves it as `copy`. */
void pool_edit(const TestPool *pool, const char *name, const char *field, json_t *value,
               const char *copy);

/* Starts a program in the folder, with `hone` on its path. */
Process *pool_spawn_argv(TestPool *pool, const char *const *argv);
#define pool_spawn(pool, ...) pool_spawn_argv(pool, (const char *const[]){__VA_ARGS__, NULL})

/* Reads what a process prints until it has said those words, or with NULL until it ends. */
char *await_words(Process *process, const char *words);

/* Waits for its end. All that it printed is in `err`. */
Outcome await_end(Process *process);
