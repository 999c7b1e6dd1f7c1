/* No write escapes a snapshot, whether or not the kernel tells of written pages. */
#include "hone.h"
#include "tests/support/testing.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BYTES = 3 << 20, MIDDLE = BYTES / 2 + 5 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(hone_snapshot, hone_snapshot_free)

static char *map(int sharing) {
    char *memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    assert_true(memory != MAP_FAILED);
    return memory;
}

static hone_snapshot *take_whole(const char *memory) {
    return hone_snapshot_take(&(hone_span){memory, BYTES}, 1);
}

static bool holds_in_a_child(bool (*check)(char *, hone_snapshot *), char *memory,
                             hone_snapshot *snapshot) {
    pid_t child = fork();
    if (child == 0)
        _exit(!check(memory, snapshot));
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
}

/* Flips bytes, of which the snapshot must notice just those within its spans. */
static bool sees_exactly_its_spans(char *memory, G_GNUC_UNUSED hone_snapshot *unused) {
    const hone_span spans[] = {
        {memory + 7, 100}, {memory + 200, 0}, {memory + 999, 40000}, {memory + 65536, 1 << 20}};
    g_autoptr(hone_snapshot) snapshot = hone_snapshot_take(spans, G_N_ELEMENTS(spans));
    g_autoptr(GRand) random = g_rand_new_with_seed(20);
    bool right = true;
    for (int round = 0; round < 400; round++) {
        const hone_span *near = &spans[round % G_N_ELEMENTS(spans)];
        int64_t places[] = {-1, 0, near->bytes - 1, near->bytes,
                            g_rand_int_range(random, 0, (int)near->bytes + 1)};
        int64_t place = places[round % G_N_ELEMENTS(places)];
        char *byte = memory + ((const char *)near->data - memory) + place;
        bool inside = place >= 0 && place < near->bytes;
        *byte ^= 1;
        for (int again = 0; again < 2; again++)
            right = right && hone_snapshot_holds(snapshot) == !inside;
        for (int i = 0; i < (int)G_N_ELEMENTS(spans); i++)
            right = right && hone_snapshot_differs(snapshot, i) == (inside && near == &spans[i]);
        *byte ^= 1;
        right = right && hone_snapshot_holds(snapshot);
    }
    return right;
}

/* As a container's policy does. The next child then has no descriptor. */
static bool does_so_without_userfaultfd(char *memory, G_GNUC_UNUSED hone_snapshot *unused) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog policy = {G_N_ELEMENTS(rules), rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &policy) == 0 &&
           holds_in_a_child(sees_exactly_its_spans, memory, NULL);
}

static void one_changed_bit_is_seen_anywhere(G_GNUC_UNUSED void **state) {
    char *memory = map(MAP_PRIVATE);
    assert_true(sees_exactly_its_spans(memory, NULL));
    assert_true(holds_in_a_child(does_so_without_userfaultfd, memory, NULL));
    munmap(memory, BYTES);
}

static void one_snapshot_hides_no_write_from_another(G_GNUC_UNUSED void **state) {
    char *memory = map(MAP_PRIVATE);
    g_autoptr(hone_snapshot) first = take_whole(memory);
    g_autoptr(hone_snapshot) second = take_whole(memory);
    assert_true(hone_snapshot_holds(first) && hone_snapshot_holds(second));
    memory[MIDDLE] = 1;
    g_autoptr(hone_snapshot) later = take_whole(memory);
    assert_false(hone_snapshot_holds(first));
    assert_false(hone_snapshot_holds(second));
    assert_true(hone_snapshot_holds(later));
    munmap(memory, BYTES);
}

static void the_kernels_own_changes_are_seen(G_GNUC_UNUSED void **state) {
    char *memory = map(MAP_PRIVATE);
    g_autoptr(hone_snapshot) zeros = take_whole(memory);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], "x", 1), 1);
    assert_int_equal(read(ends[0], memory + MIDDLE, 1), 1);
    assert_false(hone_snapshot_holds(zeros));
    g_autoptr(hone_snapshot) filled = take_whole(memory);
    assert_int_equal(madvise(memory, BYTES, MADV_DONTNEED), 0);
    assert_false(hone_snapshot_holds(filled));
    assert_true(hone_snapshot_holds(zeros));
    close(ends[0]);
    close(ends[1]);
    munmap(memory, BYTES);
}

static bool sees_its_own_write(char *memory, hone_snapshot *snapshot) {
    bool held = hone_snapshot_holds(snapshot);
    memory[MIDDLE] = 1;
    return held && !hone_snapshot_holds(snapshot);
}

static void a_childs_write_counts_where_memory_is_shared(G_GNUC_UNUSED void **state) {
    for (int is_shared = 0; is_shared < 2; is_shared++) {
        char *memory = map(is_shared ? MAP_SHARED : MAP_PRIVATE);
        g_autoptr(hone_snapshot) snapshot = take_whole(memory);
        assert_true(holds_in_a_child(sees_its_own_write, memory, snapshot));
        assert_int_equal(hone_snapshot_holds(snapshot), !is_shared);
        munmap(memory, BYTES);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_changed_bit_is_seen_anywhere),
        cmocka_unit_test(one_snapshot_hides_no_write_from_another),
        cmocka_unit_test(the_kernels_own_changes_are_seen),
        cmocka_unit_test(a_childs_write_counts_where_memory_is_shared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
