/* Orders as JSON. An answer is its order, without the definition and with one of "report",
 * "abandoned" (how many workers it was lost with) and "returned" (the worker is leaving). */
#pragma once

#include "measure/order.h"

enum { MESSAGE_BYTES = 24 << 20 };

/* hone's version and a checksum of all that tuners and workers must agree on. */
char *message_version(void);

json_t *message_write_order(const Order *order, GError **error);

/* An order as a worker has it, with what it points to. */
typedef struct {
    Order order;
    Target target;
    Workload workload;
} Received;

Received *message_read_order(json_t *message, GError **error);
void received_free(Received *received);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Received, received_free)

json_t *message_write_report(const Report *report);

/* Fills in the report of the order that was answered. Nothing in the answer is taken on trust. */
bool message_read_report(json_t *answer, Order *order, GError **error);

/* What an answer says of its trials. It points into the answer. */
typedef struct {
    const char *workload, *target;
    int threads, cold, count;
    struct {
        const char *template, *version;
        json_t *knobs;
    } schedules[LARGEST_ORDER];
} Stray;

/* False unless it is an order of trials, or the answer to one. */
bool message_read_stray(json_t *message, Stray *stray);
