/* A tuner's side of a pool. */
#pragma once

#include "base/observer.h"
#include "measure/workers.h"

typedef struct Client Client;

/* Connects with a tuner's file, and finds out who is there. */
Client *client_open(const char *path, const Observer *observer, GError **error);
void client_close(Client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_close)

/* What `hone pool status` prints. */
json_t *client_status(Client *client, GError **error);

/* Both wait a few seconds for a first worker, of any target or of that one, and fail without. */
char **client_targets(Client *client, GError **error);
bool client_find_target(Client *client, const char *name, Target *target, GError **error);

/* Opens the mailbox of `identity`, where the answers to an earlier job of that identity wait. The
 * workers lasts as long as the client, and serves the targets that were found. */
Workers *client_begin(Client *client, const char *identity, GError **error);
