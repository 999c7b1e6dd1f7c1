#include "report/selection.h"

void selection_clear(Selection *selection) {
    g_clear_pointer(&selection->db, db_close);
    g_clear_pointer(&selection->filter, json_decref);
    g_clear_pointer(&selection->workloads, g_hash_table_unref);
    g_clear_pointer(&selection->inputs, g_ptr_array_unref);
}

json_t *selection_bests(const Selection *selection, GError **error) {
    return db_list_rows(selection->db, &(Listing){.filter = selection->filter, .limit = -1}, error);
}

static bool find_workload(const Selection *selection, const char *spelling, Workload *workload) {
    const Workload *known =
        selection->workloads ? g_hash_table_lookup(selection->workloads, spelling) : NULL;
    if (known)
        *workload = *known;
    return known || workload_parse(spelling, workload, NULL);
}

bool row_problem(const Selection *selection, const json_t *row, Target *target, Problem *problem) {
    *problem = (Problem){.target = target, .threads = (int)row_integer(row, "threads")};
    return problem->threads &&
           find_workload(selection, row_text(row, "workload"), &problem->workload) &&
           (db_find_target(selection->db, row_text(row, "target"), target, NULL) ||
            target_generic(row_text(row, "target"), target));
}

json_t *row_pick(const json_t *row, const char *const *names) {
    json_t *picked = json_object();
    for (; *names; names++)
        json_object_set(picked, *names, json_object_get(row, *names));
    return picked;
}
