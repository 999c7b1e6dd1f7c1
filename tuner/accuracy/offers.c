#include "tuner/accuracy/offers.h"

#include "compiler/program_graph.h"
#include "tuner/plan/parts.h"

/* Those that most often pay come first, since a short job may not build them all. */
static const Format FORMATS[] = {FORMAT_W8,  FORMAT_INT8, FORMAT_W8A8,
                                 FORMAT_F16, FORMAT_W4,   FORMAT_W4A8};
enum { NEEDED_FORMATS = 4, MOST_PROBES = 4, FLOPS_OF_A_BYTE = 8 };

/* A format is not worth a build if its layers do less of the work, nor an error if it leaves a
 * layer more of its time. */
static const double LEAST_SHARE = 0.02, SLOWEST_RATIO_THAT_PAYS = 0.95;

/* The most that int8 may take of the time of 8-bit weights that need no calibration. */
static const double CALIBRATED_LEAD = 0.85;

static const RoundableLayer *layer_of(const Program *program, int index) {
    return &g_array_index(program_roundable(program), RoundableLayer, index);
}

json_t *decisions_of_formats(const Program *program, const int32_t *formats, json_t *calibration) {
    json_t *precision = json_object();
    for (int i = 0; i < (int)program_roundable(program)->len; i++)
        if (formats[i] != FORMAT_EXACT)
            json_object_set_new(precision, layer_of(program, i)->name,
                                json_string(format_name((Format)formats[i])));
    return json_pack("{so sO}", "precision", precision, "calibration", calibration);
}

json_t *decisions_of_switches(const Program *program, const GArray *offers, json_t *calibration) {
    json_t *switches = json_object();
    for (guint i = 0; i < offers->len; i++) {
        const Offer *offer = &g_array_index(offers, Offer, i);
        const char *name = layer_of(program, offer->layer)->name;
        if (!json_object_get(switches, name))
            json_object_set_new(switches, name, json_array());
        json_array_append_new(json_object_get(switches, name),
                              json_string(format_name(offer->format)));
    }
    return json_pack("{so sO}", "switches", switches, "calibration", calibration);
}

static void list_work(Node *node, void *work) {
    const Workload *workload = node->tuned ? &node->tuned->workload : NULL;
    double amount =
        workload ? workload_flops(workload) + FLOPS_OF_A_BYTE * workload_bytes(workload) : 0;
    g_array_append_val((GArray *)work, amount);
}

/* Gives the format to every layer that can take it, and returns their share of the work. */
static double fill_formats(const Program *program, Format format, int32_t *formats) {
    g_autoptr(GArray) work = g_array_new(FALSE, FALSE, sizeof(double));
    region_walk(program->graph->main, list_work, work);
    double own = 0, all = 0;
    for (int i = 0; i < (int)program_roundable(program)->len; i++) {
        const RoundableLayer *layer = layer_of(program, i);
        double amount = layer->node >= 0 ? g_array_index(work, double, layer->node) : 0;
        formats[i] = layer->formats & 1U << format ? (int32_t)format : FORMAT_EXACT;
        own += formats[i] ? amount : 0;
        all += amount;
    }
    return all > 0 ? own / all : 0;
}

static void add_plan(json_t *plans, json_t *decisions) {
    json_t *plan = plan_of_decisions(decisions);
    json_object_set_new(plan, "apart", json_true());
    json_array_append_new(plans, plan);
}

static void add_offers(GArray *offers, const Program *program, Format format, const json_t *reply,
                       int plan) {
    for (int i = 0; i < (int)program_roundable(program)->len; i++) {
        g_autofree char *part = layer_part(layer_of(program, i));
        Duel duel = reply_duel(reply, part, plan, 0);
        Offer offer = {i, format, (1 - duel.ratio) * duel.seconds, duel.ratio * duel.seconds, NULL};
        if (layer_of(program, i)->formats & 1U << format && duel.is_faster &&
            duel.ratio < SLOWEST_RATIO_THAT_PAYS)
            g_array_append_val(offers, offer);
    }
}

static bool has_near_rival(const GArray *offers, const Offer *offer) {
    for (guint i = 0; i < offers->len; i++) {
        const Offer *rival = &g_array_index(offers, Offer, i);
        if (rival->layer == offer->layer && offer->seconds > CALIBRATED_LEAD * rival->seconds &&
            (rival->format == FORMAT_W8 || rival->format == FORMAT_W8A8))
            return true;
    }
    return false;
}

/* Calibrated scales saturate on an input unlike the samples, and the other formats cannot. */
static void drop_needless_risks(GArray *offers) {
    for (guint i = offers->len; i-- > 0;) {
        const Offer *offer = &g_array_index(offers, Offer, i);
        if (offer->format == FORMAT_INT8 && has_near_rival(offers, offer))
            g_array_remove_index(offers, i);
    }
}

GArray *offers_time(const Venue *venue, json_t *calibration, double seconds, GError **error) {
    const Program *program = venue->program;
    g_autofree int32_t *formats = g_new0(int32_t, program_roundable(program)->len + 1);
    g_autoptr(json_t) plans = json_array();
    Format raced[1 + G_N_ELEMENTS(FORMATS)];
    add_plan(plans, json_object());
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        if (fill_formats(program, FORMATS[i], formats) < LEAST_SHARE)
            continue;
        raced[json_array_size(plans)] = FORMATS[i];
        add_plan(plans, decisions_of_formats(program, formats, calibration));
    }
    int needed = MIN((int)json_array_size(plans), 1 + NEEDED_FORMATS);
    g_autoptr(json_t) reply = venue_race(venue, plans, needed, seconds, error);
    GArray *offers = reply ? offers_new() : NULL;
    for (int i = 1; i < reply_count(reply); i++)
        add_offers(offers, program, raced[i], reply, i);
    if (offers)
        drop_needless_risks(offers);
    return offers;
}

typedef struct {
    Gauge *gauge;
    Tensor formats;
    const int *samples;
    int probes;
} Scales;

/* Offers that are weighed together share the error equally. */
static bool weigh_together(const Scales *scales, Offer *offers, int count, GError **error) {
    int outputs = gauge_output_count(scales->gauge);
    g_autofree double *errors = g_new(double, outputs);
    int32_t *formats = memset(scales->formats.data, 0, tensor_bytes(&scales->formats));
    for (Offer *offer = offers; offer < offers + count; offer++) {
        formats[offer->layer] = (int32_t)offer->format;
        offer->squares = g_new0(double, outputs);
    }
    for (int probe = 0; probe < scales->probes; probe++) {
        if (!gauge_run(scales->gauge, scales->samples[probe], &scales->formats, errors, error))
            return false;
        for (Offer *offer = offers; offer < offers + count; offer++)
            for (int i = 0; i < outputs; i++)
                offer->squares[i] += errors[i] * errors[i] / (count * scales->probes);
    }
    return true;
}

bool offers_weigh(GArray *offers, Gauge *gauge, int layers, const int *samples, double seconds,
                  GError **error) {
    g_autofree int32_t *formats = g_new(int32_t, layers);
    double runs_for_each = fmax(seconds / gauge_run_seconds(gauge), FORMAT_LIMIT) / offers->len;
    Scales scales = {gauge,
                     {DTYPE_I32, 1, {layers}, formats},
                     samples,
                     (int)CLAMP(runs_for_each, 1, MIN(MOST_PROBES, gauge_open_samples(gauge)))};
    Offer *end = (Offer *)offers->data + offers->len;
    for (Offer *first = (Offer *)offers->data, *next; first < end; first = next) {
        for (next = first + 1; next < end && next->format == first->format &&
                               (double)(next - first) * runs_for_each < 1;)
            next++;
        if (!weigh_together(&scales, first, (int)(next - first), error))
            return false;
    }
    return true;
}
