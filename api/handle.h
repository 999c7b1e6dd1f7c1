/* What the public functions share: the handle, and the way from internal results to theirs. */
#pragma once

#include "base/json.h"
#include "base/observer.h"

struct hone {
    Observer observer;
    char *error;
};

/* Takes the error, which may be NULL, keeps its message in the handle and returns its status. */
hone_status handle_finish(hone *h, GError *error);

typedef json_t *JsonCall(hone *h, const hone_option *options, GError **error);

/* The body of a public function that answers in JSON, whose options are those of the entry `name`
 * of COMMANDS. A call may return a document together with an error, as an interrupted job does. */
hone_status handle_call(hone *h, JsonCall *call, const char *name, const hone_option *given,
                        char **json);
