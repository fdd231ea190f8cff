/* MUNGE: the client's munged vouches for its user id, under a key that the server's munged shares. */
#include "htcondor/cedar/auth.h"

#include <munge.h>
#include <stdlib.h>

enum {
    /* Before ECDH, HTCondor made its key of the payload. Its server still expects one. */
    PAYLOAD_SIZE = 24,
};

const char *auth_munge_client(Authentication *auth)
{
    uint8_t payload[PAYLOAD_SIZE];
    cedar_random(payload, sizeof payload);
    char *credential = NULL;
    munge_err_t code = munge_encode(&credential, NULL, payload, sizeof payload);
    cedar_put_integer(auth->stream, code == EMUNGE_SUCCESS ? 0 : -1);
    cedar_put_string(auth->stream, code == EMUNGE_SUCCESS ? credential : munge_strerror(code));
    cedar_put_end(auth->stream);
    free(credential);
    if (code != EMUNGE_SUCCESS)
        return auth_failure(auth, "munged: %s", munge_strerror(code));
    bool accepted = cedar_get_lone_integer(auth->stream) == 0 && cedar_check(auth->stream, NULL);
    return accepted ? NULL : "the credential was refused";
}

const char *auth_munge_server(Authentication *auth)
{
    bool offered = cedar_get_integer(auth->stream) == 0;
    g_autofree char *credential = g_strdup(cedar_get_string(auth->stream, NULL));
    if (!cedar_get_end(auth->stream) || !offered)
        return "the peer has no credential";
    uid_t user = 0;
    munge_err_t code = munge_decode(credential, NULL, NULL, NULL, &user, NULL);
    auth->peer->user = code == EMUNGE_SUCCESS ? auth_local_user(auth->security, user) : NULL;
    cedar_put_lone_integer(auth->stream, auth->peer->user != NULL ? 0 : -1);
    if (code != EMUNGE_SUCCESS)
        return auth_failure(auth, "munged: %s", munge_strerror(code));
    return auth->peer->user != NULL ? NULL : auth_failure(auth, "no user has the id %u", user);
}
