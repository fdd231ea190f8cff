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
} SubmitSession;

/* Unless `needs_pool`, a pool that does not answer leaves the default configuration and the local user. */
bool submit_session_open(SubmitSession *session, bool needs_pool, GError **error);
void submit_session_clear(SubmitSession *session);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SubmitSession, submit_session_clear)

/* The job with the owner, ids, times and defaults that the queue would give it. */
const Ad *submit_session_preview(const SubmitSession *session, const Ad *job, int64_t cluster, int64_t proc,
                                 GError **error);
