/* IDTOKENS: each side proves that it knows the token's signature, which is never sent. */
#include "htcondor/cedar/ads.h"
#include "htcondor/cedar/auth.h"
#include "htcondor/cedar/token.h"

#include <openssl/crypto.h>
#include <string.h>

enum {
    NONCE_SIZE = 256,
    STATUS_GOOD = 0,
    STATUS_BAD = -1,
};

/* The protocol's fixed salt, in base64. */
static const char salt_text[] =
    "PkpQIEfV9OXcfGm7UhDLthZ63YCE992e860synHSg90RSk+7ex7pCt+oYsRDBN5Uc6MXL3NcLLtud1tdQNOfrO"
    "hzGCUj+SUrYjvg1LFno6gEDKz+6e49oCwKu/TZ2LEfiQBMlDkjzl2VCLs/BLxmo/ogoTpBbF5vTg0xh9Rfx4M1"
    "xeSF2yxaNxeXDMJue2udGWW0emffd6MfIvCKbAulcJeiGpynxgQk9yc5q1y5FaQYW9EJgo415CEIq4UcCKPf/e"
    "DjsG89OTjNrW3275pvbcLLdPAihRLrej1oIwEGhLAVwSrDAUxPn5OOOE2tHjvXRf+MFB/XC0ZbqK9dG5i0sQ==";

/* What both sides know once the server has spoken. */
typedef struct {
    char *client, *server;
    GBytes *client_nonce, *server_nonce;
    Token *token;
} Dialogue;

static void dialogue_clear(Dialogue *dialogue)
{
    g_free(dialogue->client);
    g_free(dialogue->server);
    g_bytes_unref(dialogue->client_nonce);
    g_bytes_unref(dialogue->server_nonce);
    g_clear_pointer(&dialogue->token, token_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dialogue, dialogue_clear)

static GBytes *new_nonce(void)
{
    uint8_t nonce[NONCE_SIZE];
    cedar_random(nonce, sizeof nonce);
    return g_bytes_new(nonce, sizeof nonce);
}

static void put_name(CedarStream *stream, const char *name)
{
    cedar_put_integer(stream, name != NULL ? (int64_t)strlen(name) : 0);
    cedar_put_string(stream, name != NULL ? name : "");
}

static char *get_name(CedarStream *stream)
{
    cedar_get_integer(stream);
    return g_strdup(cedar_get_string(stream, NULL));
}

static void put_blob(CedarStream *stream, GBytes *blob)
{
    size_t size = 0;
    const void *bytes = blob != NULL ? g_bytes_get_data(blob, &size) : NULL;
    cedar_put_integer(stream, (int64_t)size);
    cedar_put_bytes(stream, bytes, size);
}

static GBytes *get_blob(CedarStream *stream)
{
    size_t size = (size_t)cedar_get_integer(stream);
    const uint8_t *bytes = cedar_get_bytes(stream, size);
    return g_bytes_new(bytes, bytes != NULL ? size : 0);
}

static void append_blob(GString *out, GBytes *blob)
{
    g_string_append_len(out, g_bytes_get_data(blob, NULL), (gssize)g_bytes_get_size(blob));
}

static GBytes *proof(const Dialogue *dialogue, bool of_server)
{
    size_t size = 0;
    g_autofree char *fixed = (char *)g_base64_decode(salt_text, &size);
    g_autoptr(GString) salt = g_string_append(g_string_new_len(fixed, (gssize)size), dialogue->token->text);
    const void *signature = g_bytes_get_data(dialogue->token->signature, &size);
    CedarKey key = cedar_derive(signature, size, salt->str, salt->len, "master ka");

    g_autoptr(GString) message = g_string_new(dialogue->client);
    if (of_server)
        g_string_append_printf(message, " %s", dialogue->server);
    g_string_append_c(message, '\0');
    if (of_server)
        append_blob(message, dialogue->client_nonce);
    append_blob(message, dialogue->server_nonce);
    return cedar_hmac(G_CHECKSUM_SHA1, &key, message->str, message->len);
}

static bool get_valid_proof(CedarStream *stream, const Dialogue *dialogue, bool of_server)
{
    g_autoptr(GBytes) given = get_blob(stream);
    if (!cedar_get_end(stream) || dialogue->token == NULL)
        return false;
    g_autoptr(GBytes) expected = proof(dialogue, of_server);
    size_t size = g_bytes_get_size(expected);
    return g_bytes_get_size(given) == size &&
           CRYPTO_memcmp(g_bytes_get_data(given, NULL), g_bytes_get_data(expected, NULL), size) == 0;
}

const char *auth_token_client(Authentication *auth)
{
    CedarStream *stream = auth->stream;
    bool modern = cedar_version_is_since(literal_text(auth->terms, NAME("RemoteVersion")), 23, 9);
    g_auto(Dialogue) dialogue = {0};
    dialogue.token = token_for_server(auth->security, literal_text(auth->terms, NAME("TrustDomain")),
                                      literal_text(auth->terms, NAME("IssuerKeys")),
                                      modern ? "condor@password" : "condor_pool@");
    if (dialogue.token != NULL) {
        dialogue.client = g_strdup(token_subject(dialogue.token));
        dialogue.client_nonce = new_nonce();
    }
    cedar_put_integer(stream, dialogue.token != NULL ? STATUS_GOOD : STATUS_BAD);
    put_name(stream, dialogue.client);
    cedar_put_string(stream, dialogue.token != NULL ? dialogue.token->text : "");
    put_blob(stream, dialogue.client_nonce);
    cedar_put_end(stream);

    /* The server repeats the client's name and nonce. Its proof is checked against the originals. */
    bool good = cedar_get_integer(stream) == STATUS_GOOD;
    g_free(get_name(stream));
    dialogue.server = get_name(stream);
    g_bytes_unref(get_blob(stream));
    dialogue.server_nonce = get_blob(stream);
    good = get_valid_proof(stream, &dialogue, true) && good &&
           g_bytes_get_size(dialogue.server_nonce) == NONCE_SIZE;

    g_autoptr(GBytes) own_proof = good ? proof(&dialogue, false) : NULL;
    cedar_put_integer(stream, good ? STATUS_GOOD : STATUS_BAD);
    put_name(stream, good ? dialogue.client : NULL);
    put_blob(stream, good ? dialogue.server_nonce : NULL);
    put_blob(stream, own_proof);
    cedar_put_end(stream);
    if (!good)
        return dialogue.token != NULL ? "the token was refused" : "no token is for this pool";
    auth->peer->user = g_steal_pointer(&dialogue.server);
    return NULL;
}

static const char *read_offer(Authentication *auth, Dialogue *dialogue)
{
    bool offered = cedar_get_integer(auth->stream) == STATUS_GOOD;
    dialogue->client = get_name(auth->stream);
    dialogue->token = token_from_client(auth->security, cedar_get_string(auth->stream, NULL));
    dialogue->client_nonce = get_blob(auth->stream);
    if (!cedar_get_end(auth->stream) || !offered || g_bytes_get_size(dialogue->client_nonce) != NONCE_SIZE)
        return "the peer has no token";
    if (dialogue->token == NULL)
        return "no key here signed the token";
    return token_objection(auth->security, dialogue->token, time(NULL));
}

const char *auth_token_server(Authentication *auth)
{
    CedarStream *stream = auth->stream;
    g_auto(Dialogue) dialogue = {.server = g_strdup("condor@password"), .server_nonce = new_nonce()};
    const char *objection = read_offer(auth, &dialogue);
    bool good = objection == NULL;

    g_autoptr(GBytes) own_proof = good ? proof(&dialogue, true) : NULL;
    cedar_put_integer(stream, good ? STATUS_GOOD : STATUS_BAD);
    put_name(stream, good ? dialogue.client : NULL);
    put_name(stream, good ? dialogue.server : NULL);
    put_blob(stream, good ? dialogue.client_nonce : NULL);
    put_blob(stream, good ? dialogue.server_nonce : NULL);
    put_blob(stream, own_proof);
    cedar_put_end(stream);

    bool agreed = cedar_get_integer(stream) == STATUS_GOOD;
    g_free(get_name(stream));
    g_bytes_unref(get_blob(stream));
    if (!get_valid_proof(stream, &dialogue, false) || !agreed || !good)
        return good ? "the token's signature is wrong" : objection;
    const char *subject = token_subject(dialogue.token);
    auth->peer->user =
        g_strconcat(subject, strchr(subject, '@') == NULL ? "@" : NULL, auth->security->uid_domain, NULL);
    auth->peer->barred = token_barred_levels(dialogue.token);
    return NULL;
}
