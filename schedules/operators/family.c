#include "schedules/operators/family.h"

#include <string.h>

static const Family *const FAMILIES[] = {&USER_KERNELS, &USER_COMMANDS, NULL};

const Family *family_of(const char *spelling) {
    const Family *const *each = FAMILIES;
    while (*each && (!g_str_has_prefix(spelling, (*each)->prefix) ||
                     spelling[strspn(spelling, (*each)->characters)]))
        each++;
    return *each;
}

json_t *workload_define(const Workload *workload, GError **error) {
    return workload->op->define ? workload->op->define(workload, error) : json_null();
}

bool workload_receive(const char *spelling, json_t *definition, Workload *workload,
                      GError **error) {
    const Family *family = family_of(spelling);
    return family ? family->receive(definition, workload, error)
                  : workload_parse(spelling, workload, error);
}
