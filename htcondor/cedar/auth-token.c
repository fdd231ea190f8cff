/* IDTOKENS and PASSWORD: each side proves that it knows a secret, which is never sent. That is the token's
 * signature, or the pool's password. */
#include "config/htcondor-version.h"
#include "htcondor/cedar/ads.h"
#include "htcondor/cedar/auth.h"
#include "htcondor/cedar/secret-files.h"
#include "htcondor/cedar/token.h"

#include <openssl/crypto.h>
#include <string.h>

/* Whoever has the pool's password or key, as HTCondor names it from 23.9 on, and before. */
#define POOL_USER "condor@password"
#define OLD_POOL_USER "condor_pool@"
#define NO_PASSWORD "SEC_PASSWORD_FILE is unreadable, empty or open to other users"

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
    bool has_key;
    CedarKey key;
} Dialogue;

static void dialogue_clear(Dialogue *dialogue)
{
    g_free(dialogue->client);
    g_free(dialogue->server);
    g_bytes_unref(dialogue->client_nonce);
    g_bytes_unref(dialogue->server_nonce);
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

static GString *salt_new(void)
{
    size_t size = 0;
    g_autofree char *salt = (char *)g_base64_decode(salt_text, &size);
    return g_string_new_len(salt, (gssize)size);
}

static void key_from_token(Dialogue *dialogue, const Token *token)
{
    size_t size = 0;
    g_autoptr(GString) salt = g_string_append(salt_new(), token->text);
    const void *signature = g_bytes_get_data(token->signature, &size);
    dialogue->key = cedar_derive(signature, size, salt->str, salt->len, "master ka");
    dialogue->has_key = true;
}

static void key_from_password(Dialogue *dialogue, const Security *security)
{
    g_autoptr(GString) password =
        security->password_file != NULL ? secret_file_read_key(security->password_file, true) : NULL;
    if (password == NULL)
        return;
    g_autoptr(GString) salt = salt_new();
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA1, (const uint8_t *)salt->str, salt->len);
    for (int times = 0; times < 2; times++)
        g_hmac_update(hmac, (const uint8_t *)password->str, (gssize)password->len);
    /* The digest leaves the key's last bytes zero, which is how HMAC pads a key anyway. */
    dialogue->key = (CedarKey){0};
    g_hmac_get_digest(hmac, dialogue->key.bytes, &(gsize){sizeof dialogue->key.bytes});
    dialogue->has_key = true;
}

static GBytes *proof(const Dialogue *dialogue, bool of_server)
{
    g_autoptr(GString) message = g_string_new(dialogue->client);
    if (of_server)
        g_string_append_printf(message, " %s", dialogue->server);
    g_string_append_c(message, '\0');
    if (of_server)
        append_blob(message, dialogue->client_nonce);
    append_blob(message, dialogue->server_nonce);
    return cedar_hmac(G_CHECKSUM_SHA1, &dialogue->key, message->str, message->len);
}

static bool get_valid_proof(CedarStream *stream, const Dialogue *dialogue, bool of_server)
{
    g_autoptr(GBytes) given = get_blob(stream);
    if (!cedar_get_end(stream) || !dialogue->has_key)
        return false;
    g_autoptr(GBytes) expected = proof(dialogue, of_server);
    size_t size = g_bytes_get_size(expected);
    return g_bytes_get_size(given) == size &&
           CRYPTO_memcmp(g_bytes_get_data(given, NULL), g_bytes_get_data(expected, NULL), size) == 0;
}

/* `token_text` is NULL for a password. */
static bool prove_as_client(Authentication *auth, Dialogue *dialogue, const char *token_text)
{
    CedarStream *stream = auth->stream;
    dialogue->client_nonce = dialogue->has_key ? new_nonce() : NULL;
    cedar_put_integer(stream, dialogue->has_key ? STATUS_GOOD : STATUS_BAD);
    put_name(stream, dialogue->has_key ? dialogue->client : NULL);
    if (token_text != NULL)
        cedar_put_string(stream, token_text);
    put_blob(stream, dialogue->client_nonce);
    cedar_put_end(stream);

    /* The server repeats the client's name and nonce. Its proof is checked against the originals. */
    bool good = cedar_get_integer(stream) == STATUS_GOOD;
    g_free(get_name(stream));
    dialogue->server = get_name(stream);
    g_bytes_unref(get_blob(stream));
    dialogue->server_nonce = get_blob(stream);
    good = get_valid_proof(stream, dialogue, true) && good &&
           g_bytes_get_size(dialogue->server_nonce) == NONCE_SIZE;

    g_autoptr(GBytes) own_proof = good ? proof(dialogue, false) : NULL;
    cedar_put_integer(stream, good ? STATUS_GOOD : STATUS_BAD);
    put_name(stream, good ? dialogue->client : NULL);
    put_blob(stream, good ? dialogue->server_nonce : NULL);
    put_blob(stream, own_proof);
    cedar_put_end(stream);
    if (good)
        auth->peer->user = g_steal_pointer(&dialogue->server);
    return good;
}

static bool server_is_modern(const Authentication *auth)
{
    return htcondor_version_is_since(literal_text(auth->terms, NAME("RemoteVersion")), 23, 9);
}

const char *auth_token_client(Authentication *auth)
{
    g_auto(Dialogue) dialogue = {0};
    g_autoptr(Token) token = token_for_server(auth->security, literal_text(auth->terms, NAME("TrustDomain")),
                                              literal_text(auth->terms, NAME("IssuerKeys")),
                                              server_is_modern(auth) ? POOL_USER : OLD_POOL_USER);
    if (token != NULL) {
        dialogue.client = g_strdup(token_subject(token));
        key_from_token(&dialogue, token);
    }
    if (prove_as_client(auth, &dialogue, token != NULL ? token->text : ""))
        return NULL;
    return token != NULL ? "the token was refused" : "no token is for this pool";
}

static char *pool_user(const Security *security, bool modern)
{
    return modern ? g_strdup(POOL_USER) : g_strconcat(OLD_POOL_USER, security->uid_domain, NULL);
}

const char *auth_password_client(Authentication *auth)
{
    g_auto(Dialogue) dialogue = {.client = pool_user(auth->security, server_is_modern(auth))};
    key_from_password(&dialogue, auth->security);
    if (prove_as_client(auth, &dialogue, NULL))
        return NULL;
    return dialogue.has_key ? "the server has another password, or none" : NO_PASSWORD;
}

/* False if the client has no secret. `token_text` is NULL for a password. */
static bool get_offer(CedarStream *stream, Dialogue *dialogue, char **token_text)
{
    bool offered = cedar_get_integer(stream) == STATUS_GOOD;
    dialogue->client = get_name(stream);
    if (token_text != NULL)
        *token_text = g_strdup(cedar_get_string(stream, NULL));
    dialogue->client_nonce = get_blob(stream);
    return cedar_get_end(stream) && offered && g_bytes_get_size(dialogue->client_nonce) == NONCE_SIZE;
}

/* Without a key, this only tells the client so. */
static bool prove_as_server(CedarStream *stream, Dialogue *dialogue)
{
    bool good = dialogue->has_key;
    dialogue->server_nonce = new_nonce();
    g_autoptr(GBytes) own_proof = good ? proof(dialogue, true) : NULL;
    cedar_put_integer(stream, good ? STATUS_GOOD : STATUS_BAD);
    put_name(stream, good ? dialogue->client : NULL);
    put_name(stream, good ? dialogue->server : NULL);
    put_blob(stream, good ? dialogue->client_nonce : NULL);
    put_blob(stream, good ? dialogue->server_nonce : NULL);
    put_blob(stream, own_proof);
    cedar_put_end(stream);

    bool agreed = cedar_get_integer(stream) == STATUS_GOOD;
    g_free(get_name(stream));
    g_bytes_unref(get_blob(stream));
    return get_valid_proof(stream, dialogue, false) && agreed;
}

const char *auth_token_server(Authentication *auth)
{
    g_auto(Dialogue) dialogue = {.server = g_strdup(POOL_USER)};
    g_autofree char *text = NULL;
    bool offered = get_offer(auth->stream, &dialogue, &text);
    g_autoptr(Token) token = token_from_client(auth->security, text);
    const char *objection = !offered        ? "the peer has no token"
                            : token == NULL ? "no key here signed the token"
                                            : token_objection(auth->security, token, time(NULL));
    if (objection == NULL)
        key_from_token(&dialogue, token);
    if (!prove_as_server(auth->stream, &dialogue) || objection != NULL)
        return objection != NULL ? objection : "the token's signature is wrong";
    const char *subject = token_subject(token);
    auth->peer->user =
        g_strconcat(subject, strchr(subject, '@') == NULL ? "@" : NULL, auth->security->uid_domain, NULL);
    auth->peer->barred = token_barred_levels(token);
    auth->peer->expiry = token_expiry(auth->security, token);
    return NULL;
}

/* The password makes a client the pool's own user, whatever it calls itself. */
const char *auth_password_server(Authentication *auth)
{
    g_auto(Dialogue) dialogue = {0};
    bool offered = get_offer(auth->stream, &dialogue, NULL);
    dialogue.server = pool_user(auth->security, !g_str_has_prefix(dialogue.client, OLD_POOL_USER));
    if (offered)
        key_from_password(&dialogue, auth->security);
    if (!prove_as_server(auth->stream, &dialogue))
        return !offered           ? "the peer has no password"
               : dialogue.has_key ? "the peer has another password, or none"
                                  : NO_PASSWORD;
    auth->peer->user = g_steal_pointer(&dialogue.server);
    return NULL;
}
