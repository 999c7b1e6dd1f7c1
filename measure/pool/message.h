/* Orders as JSON. An answer is its order, without the definition and with one of "report",
 * "abandoned" (how many workers it was lost with) and "returned" (the worker is leaving).
 *
 * A contest's order has "contest", the label of its parcel (measure/pool/parcel.h), and its answer
 * "reply", or "failure" with "status". Meanwhile its worker puts questions in the mailbox: {"id",
 * "inbox", "part", "offset"}. The tuner sends the piece straight to that inbox, so the server
 * stores no model; or nothing, if it no longer waits. */
#pragma once

#include "measure/order.h"

enum { MESSAGE_BYTES = 24 << 20 };

/* The part that a worker asks for last: the microseconds until the deadline, in decimal. */
enum { TIME_LEFT = -1 };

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

/* Takes the label. */
json_t *message_write_contest(const json_t *request, const Target *target, json_t *label);

/* The reply that a contest's answer has, or else its error. */
json_t *message_read_reply(const json_t *answer, GError **error);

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
