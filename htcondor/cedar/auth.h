/* Authentication: the two sides try methods until one succeeds. */
#pragma once

#include "classad/ad.h"
#include "htcondor/cedar/access.h"
#include "htcondor/cedar/stream.h"

typedef struct {
    CedarStream *stream;
    const Security *security;
    const Ad *terms;            /* the server's answer to the client's first message */
    const char *shared_port_id; /* the server's, or NULL */
    CedarPeer *peer;            /* receives what the method learns of the other side */
    GString *failures;          /* receives why each method failed */
    const char *server_name;    /* on a client, the host that it means to reach */
    char *name_to_map;          /* a method may leave the peer's name for CERTIFICATE_MAPFILE here */
    char failure[512];          /* for auth_failure() */
} Authentication;

/* Words a method's failure. The text lasts until the next call. */
const char *auth_failure(Authentication *auth, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* login@UID_DOMAIN, or NULL if no user has the id. Free with g_free(). */
char *auth_local_user(const Security *security, uid_t id);

/* Both fail without failing the stream when no method succeeds, as the session may then go on. */
bool auth_as_client(Authentication *auth, const char *methods);
bool auth_as_server(Authentication *auth, const char *methods);

/* Those of the configured methods that Haggle has and the peer offers (any, if NULL), as HTCondor spells
 * them. Adds to `failures`, if any, the names of those that it lacks. Free with g_free(). */
char *auth_usable_methods(GStrv configured, const char *offered, GString *failures);
/* Fails if the level requires authentication by methods that Haggle lacks. */
bool auth_check_methods(const Security *security, AccessLevel level, GError **error);

/* One side of one method. Each gives NULL on success, or why not. */
const char *auth_fs_client(Authentication *auth);
const char *auth_fs_server(Authentication *auth);
const char *auth_kerberos_client(Authentication *auth);
const char *auth_kerberos_server(Authentication *auth);
const char *auth_munge_client(Authentication *auth);
const char *auth_munge_server(Authentication *auth);
const char *auth_password_client(Authentication *auth);
const char *auth_password_server(Authentication *auth);
const char *auth_ssl_client(Authentication *auth);
const char *auth_ssl_server(Authentication *auth);
const char *auth_token_client(Authentication *auth);
const char *auth_token_server(Authentication *auth);
