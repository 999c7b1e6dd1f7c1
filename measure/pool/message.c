#include "measure/pool/message.h"

#include "base/embedded.h"
#include "schedules/operators/family.h"

#include <string.h>

/* Raise it with any change to the messages, the subjects or the way that orders are measured. */
static const char PROTOCOL[] = "5";

char *message_version(void) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA1);
    g_checksum_update(checksum, (const guchar *)PROTOCOL, -1);
    for (const EmbeddedFile *file = EMBEDDED_FILES; file->path; file++)
        g_checksum_update(checksum, (const guchar *)file->text, -1);
    return g_strdup_printf("%s+%.8s", HONE_VERSION, g_checksum_get_string(checksum));
}

static json_t *write_schedules(const Order *order) {
    json_t *schedules = json_array();
    g_autofree char *version = NULL;
    for (const Schedule *each = order->schedules; each < order->schedules + order->count; each++) {
        if (!version || each->template != each[-1].template) {
            g_free(version);
            version = template_version(each->template, &each->problem);
        }
        json_array_append_new(schedules,
                              json_pack("{ss ss so}", "template", template_name(each->template),
                                        "version", version, "knobs", schedule_knobs(each)));
    }
    return schedules;
}

json_t *message_write_order(const Order *order, GError **error) {
    const Problem *problem = &order->baseline.problem;
    const RacePlan *plan = &order->plan;
    g_autofree char *workload = workload_format(&problem->workload);
    g_autoptr(json_t) message =
        json_pack("{si ss so si sb sb sf s[iiff] s{ss so} so}", "kind", order->kind, "workload",
                  workload, "target", target_to_json(problem->target), "threads", problem->threads,
                  "cold", order->cold, "wants_peaks", order->wants_peaks, "best", order->best,
                  "plan", plan->least_rounds, plan->most_rounds, plan->seconds, plan->cutoff,
                  "baseline", "template", template_name(order->baseline.template), "knobs",
                  schedule_knobs(&order->baseline), "schedules", write_schedules(order));
    if (order->anchor_cost > 0)
        json_object_set_new(message, "anchor",
                            json_pack("{ss so sf}", "template",
                                      template_name(order->anchor.template), "knobs",
                                      schedule_knobs(&order->anchor), "cost", order->anchor_cost));
    json_t *definition = workload_define(&problem->workload, error);
    if (!definition)
        return NULL;
    json_object_set_new(message, "definition", definition);
    return g_steal_pointer(&message);
}

static bool read_schedule(const Problem *problem, json_t *json, Schedule *schedule,
                          GError **error) {
    const char *template = row_text(json, "template");
    return schedule_from_record(problem, template ? template : "", json_object_get(json, "knobs"),
                                schedule, error);
}

static bool is_sound(const Order *order, int threads) {
    const RacePlan *plan = &order->plan;
    if (order->kind >= ORDER_KIND_LIMIT || threads < 1)
        return false;
    if (order->kind == ORDER_DEFAULT || order->kind == ORDER_TRIALS)
        return order->count <= LARGEST_ORDER;
    return order->count < MAX_CONTESTANTS && plan->least_rounds >= 1 &&
           plan->least_rounds <= plan->most_rounds && plan->most_rounds <= MAX_ROUNDS;
}

Received *message_read_order(json_t *message, GError **error) {
    g_autoptr(Received) received = g_new0(Received, 1);
    Order *order = &received->order;
    RacePlan *plan = &order->plan;
    Problem problem = {.target = &received->target};
    const char *workload;
    json_t *target, *baseline, *schedules, *definition;
    int kind, cold, wants_peaks;
    if (json_unpack(message, "{si ss so si sb sb sF s[iiFF] so so so}", "kind", &kind, "workload",
                    &workload, "target", &target, "threads", &problem.threads, "cold", &cold,
                    "wants_peaks", &wants_peaks, "best", &order->best, "plan", &plan->least_rounds,
                    &plan->most_rounds, &plan->seconds, &plan->cutoff, "baseline", &baseline,
                    "schedules", &schedules, "definition", &definition) != 0)
        return fail_null(error, HONE_INPUT, "the batch is malformed");
    order->kind = (OrderKind)kind;
    order->cold = cold;
    order->wants_peaks = wants_peaks;
    order->count = (int)json_array_size(schedules);
    if (!is_sound(order, problem.threads))
        return fail_null(error, HONE_INPUT, "the batch is malformed");
    if (!target_from_json(target, &received->target, error) ||
        !workload_receive(workload, definition, &received->workload, error))
        return NULL;
    problem.workload = received->workload;
    if (!read_schedule(&problem, baseline, &order->baseline, error))
        return NULL;
    json_t *anchor = json_object_get(message, "anchor");
    order->anchor_cost = MAX(json_number_value(json_object_get(anchor, "cost")), 0);
    if (order->anchor_cost > 0 && !read_schedule(&problem, anchor, &order->anchor, error))
        return NULL;
    for (int i = 0; i < order->count; i++)
        if (!read_schedule(&problem, json_array_get(schedules, i), &order->schedules[i], error))
            return NULL;
    return g_steal_pointer(&received);
}

void received_free(Received *received) {
    if (!received)
        return;
    workload_close(&received->workload);
    g_free(received);
}

json_t *message_write_contest(const json_t *request, const Target *target, json_t *label) {
    g_autofree char *name =
        g_path_get_basename(row_text(json_object_get(request, "source"), "path"));
    g_autofree char *title = g_strconcat("plans of ", name, NULL);
    return json_pack("{so so sI si}", "workload", text_or_null(title), "contest", label, "threads",
                     row_integer(request, "threads"), "cores", target->cores);
}

json_t *message_read_reply(const json_t *answer, GError **error) {
    json_t *reply = json_object_get(answer, "reply");
    if (reply)
        return json_incref(reply);
    if (json_object_get(answer, "abandoned"))
        return fail_null(error, HONE_FAILED,
                         "the model was given to %d workers, and each died or fell silent; they "
                         "may lack the memory to compile it",
                         (int)row_integer(answer, "abandoned"));
    json_int_t status = row_integer(answer, "status");
    if (!row_text(answer, "failure") || status <= HONE_OK || status > HONE_INTERRUPTED)
        return fail_null(error, HONE_INPUT, "a worker's answer is malformed");
    return fail_null(error, (int)status, "%.4000s", row_text(answer, "failure"));
}

bool message_read_stray(json_t *message, Stray *stray) {
    int kind;
    json_t *schedules;
    if (json_unpack(message, "{si ss s{ss} si sb so}", "kind", &kind, "workload", &stray->workload,
                    "target", "name", &stray->target, "threads", &stray->threads, "cold",
                    &stray->cold, "schedules", &schedules) != 0 ||
        kind != ORDER_TRIALS || json_array_size(schedules) > LARGEST_ORDER)
        return false;
    stray->count = (int)json_array_size(schedules);
    for (int i = 0; i < stray->count; i++)
        if (json_unpack(json_array_get(schedules, i), "{ss ss so}", "template",
                        &stray->schedules[i].template, "version", &stray->schedules[i].version,
                        "knobs", &stray->schedules[i].knobs) != 0)
            return false;
    return true;
}
