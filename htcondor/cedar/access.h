/* Who a peer is, and what ALLOW_* and DENY_* let it do. */
#pragma once

#include "htcondor/cedar/security.h"

#define UNAUTHENTICATED_USER "unauthenticated@unmapped"

typedef struct {
    char *user;         /* name@domain; NULL if not authenticated */
    GInetAddress *host; /* NULL if not on an Internet socket */
    const char *method; /* by which a client authenticated; NULL if by none */
    unsigned barred;    /* a bit for each level that its token does not grant */
    int64_t expiry;     /* when its token or ticket runs out; 0 for never */
} CedarPeer;

void peer_clear(CedarPeer *peer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CedarPeer, peer_clear)

/* All but the host, which belongs to a connection. */
void peer_copy_identity(CedarPeer *to, const CedarPeer *from);
const char *peer_user(const CedarPeer *peer);
/* "user from address". Free with g_free(). */
char *peer_describe(const CedarPeer *peer);

/* May look up host names. */
bool access_allows(const Security *security, AccessLevel level, const CedarPeer *peer);
