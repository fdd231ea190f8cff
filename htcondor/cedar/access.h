/* Who a peer is, and what ALLOW_* and DENY_* let it do. */
#pragma once

#include "htcondor/cedar/security.h"

#define UNAUTHENTICATED_USER "unauthenticated@unmapped"

typedef struct {
    char *user;         /* name@domain; NULL if not authenticated */
    GInetAddress *host; /* NULL if not on an Internet socket */
    const char *method; /* by which a client authenticated; NULL if by none */
    unsigned barred;    /* a bit for each level that its token does not grant */
} Peer;

void peer_clear(Peer *peer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Peer, peer_clear)

const char *peer_user(const Peer *peer);
/* "user from address". Free with g_free(). */
char *peer_describe(const Peer *peer);

/* May look up host names. */
bool access_allows(const Security *security, AccessLevel level, const Peer *peer);
