#include "compiler/emit/variants.h"

#include "schedules/operators/operator.h"

/* Code reaches its data by offsets of 32 bits, and the weights may lie between them. */
enum { MOST_EMBEDDED_MEGABYTES = 2000 };

/* A CPU that is none of the targets takes the first that it can run, so a generic one leads. */
static int best_first(const void *a, const void *b) {
    const Plan *first = ((const PlannedProgram *)a)->plan;
    const Plan *second = ((const PlannedProgram *)b)->plan;
    if (first->target->isa != second->target->isa)
        return first->target->isa < second->target->isa ? -1 : 1;
    return (target_is_generic(second->target) - target_is_generic(first->target))
               ?: strcmp(first->target->name, second->target->name)
                      ?: second->threads - first->threads;
}

/* A handle keeps its caches and its random numbers when it changes variants. */
static bool check_alike(const Emitter *first, const Emitter *other, GError **error) {
    guint count = first->caches->len;
    if (first->draw_count == other->draw_count && count == other->caches->len &&
        (!count ||
         memcmp(first->caches->data, other->caches->data, count * sizeof(CacheInfo)) == 0))
        return true;
    return fail(error, HONE_UNSUPPORTED,
                "the plan for %s at --threads %d keeps other caches or random numbers than the "
                "rest; compile it into a library of its own",
                other->plan->target->name, other->plan->threads);
}

static bool add_variant(Variants *variants, const PlannedProgram *planned, int count,
                        Weights *weights, GError **error) {
    const CompileOptions *options = variants->options;
    Emitter *emitter = emitter_run(planned->program, planned->plan, options, weights, error);
    if (!emitter)
        return false;
    emitter->position = (int)variants->emitters->len;
    if (emitter->position > 0)
        emitter->first_step =
            variants_last(variants)->first_step + (int)variants_last(variants)->steps->len;
    emitter->prefix = count > 1 ? g_strdup_printf("%s_variant%d", options->name, emitter->position)
                                : g_strdup(options->name);
    g_ptr_array_add(variants->emitters, emitter);
    return check_alike(variants_first(variants), emitter, error);
}

Variants *variants_emit(const PlannedProgram *planned, int count, const CompileOptions *options,
                        const char *weights_path, GError **error) {
    g_autoptr(Weights) weights = weights_create(weights_path, error);
    if (!weights)
        return NULL;
    g_autofree PlannedProgram *sorted = g_memdup2(planned, count * sizeof *planned);
    qsort(sorted, count, sizeof *sorted, best_first);
    g_autoptr(Variants) variants = g_new0(Variants, 1);
    variants->options = options;
    variants->emitters = g_ptr_array_new_with_free_func((GDestroyNotify)emitter_free);
    for (int i = 0; i < count; i++)
        if (!add_variant(variants, &sorted[i], count, weights, error))
            return NULL;
    if (!weights_finish(weights, &variants->weights, error))
        return NULL;
    double megabytes = 1e-6 * (double)variants->weights.bytes;
    if (options->embeds_weights && megabytes > MOST_EMBEDDED_MEGABYTES)
        return fail_null(error, HONE_UNSUPPORTED,
                         "a library holds at most %d MB of weights, and these take %.0f MB; leave "
                         "out --embed-weights",
                         MOST_EMBEDDED_MEGABYTES, megabytes);
    return g_steal_pointer(&variants);
}

void variants_free(Variants *variants) {
    g_ptr_array_unref(variants->emitters);
    g_free(variants);
}

bool emitter_needs_openmp(const Emitter *emitter) {
    for (guint i = 0; i < emitter->kernels->len && emitter->plan->threads > 1; i++)
        if (g_array_index(emitter->kernels, Kernel, i).schedule->problem.workload.op->own_threads)
            return true;
    return false;
}
