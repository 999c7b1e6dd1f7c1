/* Usage: peers SECONDS TUNED_FOLDER DEFAULT_FOLDER
 *
 * Times each kernel of two folders, compiled from the same workloads, in turn with the peers and
 * an FMA loop, and prints a line of JSON for it. Heats choose each peer's best way first, so the
 * figures come from a final in which nobody has more tries than anyone else. */
#include "measure/timing.h"
#include "scripts/bench/peers/peers.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const Peer *const PEERS[] = {&ONEDNN, &MKL, &OPENBLAS};
enum { TUNED, DEFAULT, PEAK, FIRST_PEER, MAX_FINALISTS = FIRST_PEER + G_N_ELEMENTS(PEERS) };

static const double TOLERANCE = 1e-4; /* on the relative L2 distance between two outputs */
static const double HEATS_SHARE = 0.35;

bool problem_as_product(const Problem *problem, Product *product) {
    const Operator *op = problem->workload.op;
    const int64_t *size = problem->workload.size;
    if (op == &OP_DENSE || op == &OP_BATCH_MATMUL) {
        *product = (Product){op == &OP_DENSE ? 1 : size[KEY_B], size[KEY_M], size[KEY_N],
                             size[KEY_K], op == &OP_DENSE};
        return true;
    }
    *product =
        (Product){1, size[KEY_N] * size[KEY_H] * size[KEY_W], size[KEY_F], size[KEY_C], true};
    return op == &OP_CONV2D && size[KEY_GROUPS] == 1 &&
           size[KEY_KERNEL_H] * size[KEY_KERNEL_W] * size[KEY_STRIDE_H] * size[KEY_STRIDE_W] == 1 &&
           size[KEY_PAD_TOP] + size[KEY_PAD_LEFT] + size[KEY_PAD_BOTTOM] + size[KEY_PAD_RIGHT] == 0;
}

static const float *operand_data(const DirectKernel *kernel, const char *name) {
    for (int i = 0; i < kernel->operand_count; i++)
        if (strcmp(kernel->operands[i].name, name) == 0)
            return kernel->operands[i].tensor.data;
    return NULL;
}

static Problem problem_of(const DirectKernel *kernel) {
    Problem problem = {kernel->workload,
                       operand_data(kernel, "x"),
                       operand_data(kernel, "w"),
                       operand_data(kernel, "bias"),
                       operand_data(kernel, "residual"),
                       kernel->operands[kernel->operand_count - 1].tensor,
                       kernel->operands[1].role == ROLE_WEIGHTS || tensor_bytes(&kernel->packed)};
    problem.y.data = NULL;
    return problem;
}

static bool check_agreement(const DirectKernel *tuned, const float *other, const char *who,
                            GError **error) {
    const Tensor *y = &tuned->operands[tuned->operand_count - 1].tensor;
    const float *ours = y->data;
    double difference = 0, size = 0;
    for (int64_t i = 0, count = tensor_count(y); i < count; i++) {
        difference += ((double)ours[i] - other[i]) * ((double)ours[i] - other[i]);
        size += (double)other[i] * other[i];
    }
    if (sqrt(difference) <= TOLERANCE * sqrt(size))
        return true;
    return fail(error, HONE_FAILED, "the outputs of the tuned kernel and %s differ by %.2g", who,
                sqrt(difference / size));
}

static void way_free(void *entry) {
    Way *way = entry;
    way->clear(way);
    g_free(way->name);
    g_free(way);
}

/* Leaves only the peer's fastest way in the list. */
static bool run_heat(GPtrArray *ways, const DirectKernel *tuned, double seconds, GError **error) {
    g_autofree Contestant *heat = g_new0(Contestant, ways->len);
    for (guint i = 0; i < ways->len; i++) {
        Way *way = ways->pdata[i];
        heat[i] = (Contestant){.run = way->run, .context = way};
        if (!way->run(way, error) || !check_agreement(tuned, way->output(way), way->name, error))
            return false;
    }
    if (ways->len > 1 && !time_in_turn(heat, (int)ways->len, seconds, NULL, error))
        return false;
    guint best = 0;
    for (guint i = 1; i < ways->len; i++)
        best = heat[i].timing.median < heat[best].timing.median ? i : best;
    g_ptr_array_remove_range(ways, best + 1, ways->len - best - 1);
    g_ptr_array_remove_range(ways, 0, best);
    return true;
}

static json_t *race(DirectKernel *tuned, DirectKernel *untuned, Peak *peak, double seconds,
                    GError **error) {
    if (tuned->operands[1].tensor.dtype != DTYPE_F32)
        return fail_null(error, HONE_UNSUPPORTED, "the peers take f32 weights alone");
    direct_kernel_run(tuned, error);
    direct_kernel_run(untuned, error);
    if (!check_agreement(tuned, operand_data(untuned, "y"), "the default one", error))
        return NULL;
    Contestant final[MAX_FINALISTS] = {[TUNED] = {.run = direct_kernel_run, .context = tuned},
                                       [DEFAULT] = {.run = direct_kernel_run, .context = untuned},
                                       [PEAK] = {.run = peak_run, .context = peak}};
    const char *names[MAX_FINALISTS];
    int count = FIRST_PEER;
    Problem problem = problem_of(tuned);
    g_autoptr(GPtrArray) winners = g_ptr_array_new_with_free_func(way_free);
    for (size_t i = 0; i < G_N_ELEMENTS(PEERS); i++) {
        g_autoptr(GPtrArray) ways = g_ptr_array_new_with_free_func(way_free);
        if (!PEERS[i]->offer(&problem, ways, error))
            return NULL;
        if (ways->len == 0)
            continue;
        if (!run_heat(ways, tuned, seconds * HEATS_SHARE / G_N_ELEMENTS(PEERS), error))
            return NULL;
        Way *way = g_ptr_array_steal_index(ways, 0);
        g_ptr_array_add(winners, way);
        names[count] = PEERS[i]->name;
        final[count++] = (Contestant){.run = way->run, .context = way};
    }
    if (!time_in_turn(final, count, seconds * (1 - HEATS_SHARE), NULL, error))
        return NULL;
    double giga = workload_flops(&tuned->workload) * 1e-9;
    json_t *peers = json_object();
    for (int i = FIRST_PEER; i < count; i++)
        json_object_set_new(peers, names[i],
                            json_pack("{s:f, s:s}", "gflops", giga / final[i].timing.median, "way",
                                      ((Way *) final[i].context)->name));
    return json_pack("{s:f, s:f, s:f, s:o}", "tuned", giga / final[TUNED].timing.median, "default",
                     giga / final[DEFAULT].timing.median, "peak",
                     peak->flops * 1e-9 / final[PEAK].timing.median, "peers", peers);
}

static bool race_folders(const Folder *tuned, const Folder *untuned, double seconds,
                         GError **error) {
    Peak peak = {0};
    if (json_unpack((json_t *)folder_manifest(tuned), "{s:{s:s}, s:i}", "target", "isa", &peak.isa,
                    "threads", &peak.threads) != 0)
        return fail(error, HONE_INPUT, "the manifest gives no instruction set or thread count");
    size_t index;
    json_t *entry;
    json_array_foreach(folder_list(tuned, "kernels"), index, entry) {
        g_autoptr(DirectKernel) first = direct_kernel_open(tuned, entry, error);
        const json_t *twin = json_array_get(folder_list(untuned, "kernels"), index);
        g_autoptr(DirectKernel) second = first ? direct_kernel_open(untuned, twin, error) : NULL;
        g_autoptr(json_t) row = second ? race(first, second, &peak, seconds, error) : NULL;
        if (!row) {
            g_prefix_error(error, "%s: ", json_string_value(json_object_get(entry, "workload")));
            return false;
        }
        json_object_set(row, "kernel", entry);
        json_dumpf(row, stdout, JSON_COMPACT);
        putchar('\n');
        fflush(stdout);
    }
    return true;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("Usage: peers SECONDS TUNED_FOLDER DEFAULT_FOLDER\n", stderr);
        return 2;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(Folder) tuned = folder_open(argv[2], &error);
    g_autoptr(Folder) untuned = tuned ? folder_open(argv[3], &error) : NULL;
    if (untuned && race_folders(tuned, untuned, g_ascii_strtod(argv[1], NULL), &error))
        return 0;
    fprintf(stderr, "peers: %s\n", error->message);
    return 1;
}
