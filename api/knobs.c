/* One winner's knobs, spelt for a build of the user's own. */
#include "api/records.h"

#include "db/check.h"
#include "measure/recheck.h"
#include "schedules/operators/family.h"

/* The rows differ in workload or in threads. */
static json_t *choose_winner(const json_t *rows, const Target *host, GError **error) {
    if (!json_array_size(rows))
        return fail_null(error, HONE_INPUT,
                         "no winner is recorded for that input, target and thread count; run "
                         "`hone tune` on it first");
    const json_t *first = json_array_get(rows, 0);
    for (size_t i = 1; i < json_array_size(rows); i++)
        if (!row_same(json_array_get(rows, i), first, "workload"))
            return fail_null(error, HONE_USAGE,
                             "the knobs of one workload can be printed, but several match, such as "
                             "'%s' and '%s'; name one",
                             row_text(first, "workload"),
                             row_text(json_array_get(rows, i), "workload"));
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (row_integer(json_array_get(rows, i), "threads") == host->cores)
            return json_array_get(rows, i);
    if (json_array_size(rows) > 1)
        return fail_null(error, HONE_USAGE,
                         "it was tuned for several thread counts; choose one with --threads");
    return json_array_get(rows, 0);
}

static json_t *refuse_winner(GError **error) {
    return fail_null_within(error, "the stored winner cannot be used, so run `hone tune` again: ");
}

/* Without its template, a winner's knobs must at least be plain. */
static json_t *plain_knobs(hone *h, const json_t *winner, GError **error) {
    json_t *knobs = json_object_get(winner, "knobs");
    if (!check_opaque_knobs(row_text(winner, "workload"), knobs, error))
        return refuse_winner(error);
    const Family *family = family_of(row_text(winner, "workload"));
    if (family)
        observer_say(&h->observer, HONE_EVENT_NOTICE, "%s", family->caution);
    return json_incref(knobs);
}

/* The winner's, or the default's if an edit may have made the winner wrong. */
static json_t *checked_knobs(hone *h, const Selection *selection, const json_t *winner,
                             GError **error) {
    Target target;
    Problem problem;
    Schedule schedule;
    Recheck verdict;
    if (!row_problem(selection, winner, &target, &problem))
        return plain_knobs(h, winner, error);
    if (!schedule_from_record(&problem, row_text(winner, "template"),
                              json_object_get(winner, "knobs"), &schedule, error))
        return refuse_winner(error);
    if (!recheck_winner(&schedule, row_text(winner, "template_version"), false, &h->observer,
                        &verdict, error))
        return NULL;
    g_autofree char *note = verdict.note;
    if (verdict.default_is_barred)
        return fail_null(error, HONE_INPUT,
                         "%s: the default breaks a limit, and %s; run `hone tune` again",
                         row_text(winner, "workload"), note);
    if (note)
        observer_say(&h->observer, HONE_EVENT_NOTICE, "%s: %s%s", row_text(winner, "workload"),
                     verdict.usable ? "" : "these are the default's knobs, because ", note);
    if (!verdict.usable)
        schedule = schedule_default(&problem);
    return schedule_knobs(&schedule);
}

static json_t *spell_knobs(const json_t *winner, json_t *knobs, GError **error) {
    const Family *family = family_of(row_text(winner, "workload"));
    g_autoptr(json_t) macros =
        family ? family->macros(row_text(winner, "workload")) : json_object();
    if (!check_plain_knobs(macros, error))
        return refuse_winner(error);
    json_object_update(macros, knobs);
    g_autoptr(GString) flags = g_string_new(NULL);
    g_autoptr(GString) header = g_string_new(NULL);
    g_autoptr(GString) environment = g_string_new(NULL);
    bool are_plain = !(family && family->any_text) || check_plain_knobs(knobs, NULL);
    const char *name;
    json_t *value;
    json_object_foreach(macros, name, value) {
        g_autofree char *text = json_is_string(value) ? g_strdup(json_string_value(value))
                                                      : json_dumps(value, JSON_ENCODE_ANY);
        g_autofree char *quoted = g_shell_quote(text);
        g_string_append_printf(environment, "%s=%s\n", name, quoted);
        g_string_append(flags, flags->len && *text ? " " : "");
        if (knob_is_flags(value)) {
            g_string_append(flags, text);
        } else {
            g_string_append_printf(flags, "-D%s=%s", name, text);
            g_string_append_printf(header, "#define %s %s\n", name, text);
        }
    }
    return json_pack("{ss ss sI sO ss? ss? ss}", "workload", row_text(winner, "workload"), "target",
                     row_text(winner, "target"), "threads", row_integer(winner, "threads"), "knobs",
                     knobs, "cflags", are_plain ? flags->str : NULL, "header",
                     are_plain ? header->str : NULL, "env", environment->str);
}

static bool has_task(const json_t *rows, const json_t *row) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *other = json_array_get(rows, i);
        if (row_same(other, row, "workload") && row_same(other, row, "threads"))
            return true;
    }
    return false;
}

/* Each task's winner under the first of the target's names that has one. */
static json_t *list_winners(Selection *selection, const Listing *listing, const Target *target,
                            GError **error) {
    g_autoptr(json_t) winners = json_array();
    const char *names[MAX_TARGET_NAMES];
    for (int i = 0, count = target_names(target, names); i < count; i++) {
        json_object_set_new(selection->filter, "target", json_string(names[i]));
        g_autoptr(json_t) rows = db_list_rows(selection->db, listing, error);
        if (!rows)
            return NULL;
        for (size_t at = 0; at < json_array_size(rows); at++)
            if (!has_task(winners, json_array_get(rows, at)))
                json_array_append(winners, json_array_get(rows, at));
    }
    return g_steal_pointer(&winners);
}

static json_t *best_knobs(hone *h, const hone_option *options, GError **error) {
    g_auto(Selection) selection = {0};
    Listing listing = {0};
    Target target;
    if (!read_listing(h, options, &selection, &listing, error) ||
        !option_target(options, selection.db, &target, error))
        return NULL;
    json_object_set_new(selection.filter, "source", json_string("hone"));
    g_autoptr(json_t) rows = list_winners(&selection, &listing, &target, error);
    const json_t *winner = rows ? choose_winner(rows, &target, error) : NULL;
    if (!winner)
        return NULL;
    g_autoptr(json_t) chosen = json_pack("[O]", winner);
    report_doubts(h, &selection, chosen);
    g_autoptr(json_t) knobs = checked_knobs(h, &selection, winner, error);
    return knobs ? spell_knobs(winner, knobs, error) : NULL;
}

hone_status hone_best_knobs(hone *h, const hone_option *options, char **json) {
    return handle_call(h, best_knobs, "best", options, json);
}
