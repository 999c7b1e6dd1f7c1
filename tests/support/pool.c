#include "tests/support/pool.h"

#include "base/files.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Only so that a test which would hang fails instead. */
enum { LONGEST_SILENCE_MILLISECONDS = 60000 };

/* A port that is let go may be given to another test before the server binds it, or while that
 * restarts. A reusable socket that never listens keeps out all but those who ask for its port. */
static int reserve_port(TestPool *pool) {
    pool->port = g_socket_new(G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, NULL);
    g_autoptr(GSocketAddress) any = g_inet_socket_address_new_from_string("127.0.0.1", 0);
    assert_true(g_socket_bind(pool->port, any, TRUE, NULL));
    g_autoptr(GSocketAddress) bound = g_socket_get_local_address(pool->port, NULL);
    return g_inet_socket_address_get_port(G_INET_SOCKET_ADDRESS(bound));
}

/* Debian keeps nats-server in /usr/sbin. env finds the program on the new path. */
static void start(const TestPool *pool, Process *process, const char *const *argv) {
    g_autofree char *build = g_path_get_dirname(g_getenv("HONE"));
    g_autofree char *path = g_strconcat("PATH=", build, ":", g_getenv("PATH"), ":/usr/sbin", NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "env", path, NULL);
    g_strv_builder_addv(builder, (const char **)argv);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    g_autoptr(GError) error = NULL;
    process_start(process, &(Launch){.argv = (const char *const *)command, .folder = pool->folder},
                  &error);
    assert_no_error(error);
}

Process *pool_spawn_argv(TestPool *pool, const char *const *argv) {
    assert_true(pool->child_count < MOST_CHILDREN);
    start(pool, &pool->children[pool->child_count], argv);
    return &pool->children[pool->child_count++];
}

char *await_words(Process *process, const char *words) {
    GString *said = g_string_new(NULL);
    for (bool open = true; open && !(words && strstr(said->str, words));) {
        if (poll(&(struct pollfd){process->output, POLLIN, 0}, 1, LONGEST_SILENCE_MILLISECONDS) < 1)
            fail_msg("a process hangs, having said: %s", said->str);
        open = process_read(process, said);
    }
    if (words)
        assert_contains(said->str, words);
    return g_string_free(said, FALSE);
}

Outcome await_end(Process *process) {
    char *said = await_words(process, NULL);
    int status = process_finish(process, false);
    return (Outcome){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), g_strdup(""),
                     said};
}

void pool_start_server(TestPool *pool) {
    start(pool, &pool->server, (const char *[]){"nats-server", "-c", "server.conf", NULL});
    g_free(await_words(&pool->server, "Server is ready"));
}

void pool_edit(const TestPool *pool, const char *name, const char *field, json_t *value,
               const char *copy) {
    g_autofree char *path = g_build_filename(pool->folder, name, NULL);
    g_autoptr(json_t) json = json_load_file(path, 0, NULL);
    assert_int_equal(json_object_set_new(json, field, value), 0);
    g_autofree char *text = json_dumps(json, 0);
    g_free(scratch_write(pool->folder, copy, text));
}

int pool_start(void **state) {
    TestPool *pool = *state = g_new0(TestPool, 1);
    pool->folder = scratch_new();
    g_autofree char *address = g_strdup_printf("127.0.0.1:%d", reserve_port(pool));
    assert_succeeds(run_hone(pool->folder, "pool", "init", ".", "--listen", address));
    pool_edit(pool, "tuner.json", "redeliver_seconds", json_integer(1), "tuner.json");
    pool_start_server(pool);
    return 0;
}

int pool_stop(void **state) {
    TestPool *pool = *state;
    for (int i = 0; i < pool->child_count; i++)
        if (pool->children[i].pid)
            process_finish(&pool->children[i], true);
    if (pool->server.pid)
        process_finish(&pool->server, true);
    g_object_unref(pool->port);
    scratch_free(pool->folder);
    g_free(pool);
    return 0;
}

int run_side_by_side(const struct CMUnitTest *tests, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const struct CMUnitTest one[] = {tests[i]};
        if (fork() == 0)
            exit(cmocka_run_group_tests(one, NULL, NULL));
    }
    size_t passed = 0;
    for (int status; wait(&status) > 0;)
        passed += status == 0;
    return passed != count;
}
