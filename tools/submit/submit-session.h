/* Who submits, to which pool, and what the queue will make of their jobs. */
#pragma once

#include "collector/rpc/client.h"
#include "negotiator/ads/defaults.h"

typedef struct {
    Client *client; /* NULL in a dry run with no pool */
    Config *config; /* the pool's */
    Defaults *defaults;
    char *user;
    int64_t now;
} Sender;

/* Unless `needs_pool`, a pool that does not answer leaves the default configuration and the local user. */
bool sender_open(Sender *sender, bool needs_pool, GError **error);
void sender_clear(Sender *sender);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sender, sender_clear)

/* The job with the owner, ids, times and defaults that the queue would give it. */
const Ad *sender_preview(const Sender *sender, const Ad *job, int64_t cluster, int64_t proc, GError **error);
