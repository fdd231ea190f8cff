/* No session outlasts its connection, so a change of ALLOW_* or of keys holds from the next command on. */
#include "htcondor/cedar/address.h"
#include "htcondor/cedar/auth.h"
#include "htcondor/cedar/session.h"
#include "htcondor/cedar/token.h"

#include <string.h>

enum {
    REQUEST_BYTES = 1024 * 1024,
};

typedef struct {
    CedarStream *stream;
    const CedarServerRules *rules;
    CedarPeer *peer;
    int64_t command;
    const Clearance *clearance;
    const LevelPolicy *policy;
} ServerHandshake;

static bool look_up_command(ServerHandshake *handshake, int64_t command)
{
    handshake->command = command;
    handshake->clearance = handshake->rules->clearance_of(command);
    if (handshake->clearance == NULL)
        return cedar_fail(handshake->stream, CEDAR_ERROR_INVALID, "Haggle lacks command %" G_GINT64_FORMAT,
                          command);
    handshake->policy = &handshake->rules->security->levels[handshake->clearance->level];
    return true;
}

bool cedar_has_level(const CedarStream *stream, const Security *security, AccessLevel level,
                     const CedarPeer *peer)
{
    const LevelPolicy *policy = &security->levels[level];
    g_autofree char *method =
        peer->method != NULL ? auth_usable_methods(policy->methods, peer->method, NULL) : NULL;
    bool identified = method != NULL ? *method != '\0' : policy->authentication != NEED_REQUIRED;
    return identified && (cedar_is_encrypted(stream) || !level_needs_key(policy)) &&
           access_allows(security, level, peer);
}

static bool is_allowed(const ServerHandshake *handshake)
{
    unsigned levels = 1U << handshake->clearance->level | handshake->clearance->also;
    for (AccessLevel level = 0; level < LEVEL_COUNT; level++)
        if ((levels & 1U << level) &&
            cedar_has_level(handshake->stream, handshake->rules->security, level, handshake->peer))
            return true;
    return false;
}

static bool deny(const ServerHandshake *handshake)
{
    return cedar_fail(handshake->stream, CEDAR_ERROR_SECURITY,
                      "command %" G_GINT64_FORMAT " is refused: it needs %s access", handshake->command,
                      level_name(handshake->clearance->level));
}

static bool admit_plain(ServerHandshake *handshake)
{
    if (handshake->policy->negotiation == NEED_REQUIRED)
        return cedar_fail(handshake->stream, CEDAR_ERROR_SECURITY, "the peer skipped the required security");
    return is_allowed(handshake) || deny(handshake);
}

static bool admit_resumed(ServerHandshake *handshake, const Ad *request)
{
    const SharedSession *family = handshake->rules->family;
    bool known = family != NULL && g_str_equal(literal_text(request, NAME("Sid")), family->id);
    if (literal_number_or(request, NAME("ResumeResponse"), false) != 0) {
        AdBuilder *answer = session_opening_new();
        ad_builder_set_string(answer, NAME("ReturnCode"), known ? "AUTHORIZED" : "SID_NOT_FOUND");
        session_add_nonce(answer);
        cedar_put_last_ad(handshake->stream, answer);
    }
    if (!cedar_flush(handshake->stream) || !known)
        return cedar_fail(handshake->stream, CEDAR_ERROR_SESSION_UNKNOWN, "the peer's session is unknown");
    /* The id is no secret, and a command with no data of its own never shows that the peer has the key. */
    if (!handshake->clearance->open_to_family)
        return deny(handshake);
    cedar_encrypt(handshake->stream, &family->key);
    handshake->peer->user = g_strdup("condor@family");
    return true;
}

/* Fails the stream if one side requires what the other refuses. */
static bool agree(ServerHandshake *handshake, const Ad *request, const Name *feature, SecurityNeed own,
                  bool *required)
{
    SecurityNeed theirs = NEED_NEVER;
    need_from_text(literal_text(request, feature), &theirs);
    bool used = needs_agree_on(own, theirs);
    *required = MAX(own, theirs) == NEED_REQUIRED;
    if (*required && !used)
        cedar_fail(handshake->stream, CEDAR_ERROR_SECURITY, "the two sides disagree on %s", feature->text);
    return used;
}

/* Gives the public half of a new key, or NULL if the connection stays plain. */
static char *agree_on_key(ServerHandshake *handshake, const Ad *request, CedarKey *key)
{
    bool must_encrypt = false, must_sign = false;
    agree(handshake, request, NAME("Encryption"), handshake->policy->encryption, &must_encrypt);
    agree(handshake, request, NAME("Integrity"), handshake->policy->integrity, &must_sign);
    const char *ciphers = literal_text(request, NAME("CryptoMethods"));
    g_autoptr(CedarExchange) exchange = cedar_exchange_new();
    if (strcasestr(ciphers, "AES") != NULL &&
        cedar_exchange_finish(exchange, literal_text(request, NAME("ECDHPublicKey")), key))
        return cedar_exchange_offer(exchange);
    if (must_encrypt || must_sign)
        cedar_fail(handshake->stream, CEDAR_ERROR_SECURITY,
                   "the peer offers %.80s, and Haggle has only AES with ECDH", ciphers);
    return NULL;
}

static AdBuilder *terms_new(const Security *security, const char *methods, const char *key_offer)
{
    AdBuilder *terms = session_opening_new();
    g_autofree char *keys = token_key_names(security);
    ad_builder_set_string(terms, NAME("Enact"), "YES");
    ad_builder_set_string(terms, NAME("SessionDuration"), "0");
    ad_builder_set_string(terms, NAME("AuthMethodsList"), methods);
    ad_builder_set_string(terms, NAME("TrustDomain"), security->trust_domain);
    ad_builder_set_string(terms, NAME("IssuerKeys"), keys);
    ad_builder_set_string(terms, NAME("Encryption"), key_offer != NULL ? "YES" : "NO");
    ad_builder_set_string(terms, NAME("Integrity"), key_offer != NULL ? "YES" : "NO");
    if (key_offer != NULL) {
        ad_builder_set_string(terms, NAME("CryptoMethods"), "AES");
        ad_builder_set_string(terms, NAME("ECDHPublicKey"), key_offer);
    }
    return terms;
}

/* A peer is asked who it is if that could win it another level that the command is open to. */
static SecurityNeed authentication_need(const ServerHandshake *handshake)
{
    SecurityNeed need = handshake->policy->authentication;
    for (AccessLevel level = 0; need == NEED_OPTIONAL && level < LEVEL_COUNT; level++)
        if ((handshake->clearance->also & 1U << level) &&
            handshake->rules->security->levels[level].authentication >= NEED_PREFERRED)
            need = NEED_PREFERRED;
    return need;
}

static bool settle_terms(ServerHandshake *handshake, const Ad *request)
{
    CedarStream *stream = handshake->stream;
    CedarKey key;
    g_autofree char *key_offer = agree_on_key(handshake, request, &key);
    g_autoptr(GString) failures = g_string_new(NULL);
    const char *offered = literal_text(request, NAME("AuthMethods"));
    g_autofree char *methods = auth_usable_methods(handshake->policy->methods, offered, failures);
    const Name *feature = ad_lookup(request, NAME("AuthenticationNew")) != NULL ? NAME("AuthenticationNew")
                                                                                : NAME("Authentication");
    bool required = false;
    bool wanted = agree(handshake, request, feature, authentication_need(handshake), &required);
    wanted = wanted && *methods != '\0';

    AdBuilder *terms = terms_new(handshake->rules->security, methods, key_offer);
    ad_builder_set_string(terms, NAME("Authentication"), wanted || required ? "YES" : "NO");
    ad_builder_set(terms, NAME("AuthRequired"), value_boolean(required));
    cedar_put_last_ad(stream, terms);
    Authentication auth = {
        stream,          handshake->rules->security, NULL, handshake->rules->shared_port_id,
        handshake->peer, .failures = failures};
    if (!(wanted && auth_as_server(&auth, methods)) && required) {
        cedar_flush(stream);
        return cedar_fail(stream, CEDAR_ERROR_SECURITY, "authentication by %.200s failed (%s)", offered,
                          failures->len > 0 ? failures->str : "no method is shared");
    }
    if (key_offer != NULL)
        cedar_encrypt(stream, &key);
    return cedar_check(stream, NULL);
}

static bool admit_negotiated(ServerHandshake *handshake, const Ad *request)
{
    if (!settle_terms(handshake, request))
        return false;
    bool allowed = is_allowed(handshake);
    g_autofree char *id = g_uuid_string_random();
    AdBuilder *verdict = ad_builder_new(NULL);
    ad_builder_set_string(verdict, NAME("ReturnCode"), allowed ? "AUTHORIZED" : "DENIED");
    ad_builder_set_string(verdict, NAME("User"), peer_user(handshake->peer));
    ad_builder_set_string(verdict, NAME("Sid"), id);
    /* The session has expired already, but condor_ping finds it by the command. */
    g_autofree char *command = g_strdup_printf("%" G_GINT64_FORMAT, handshake->command);
    ad_builder_set_string(verdict, NAME("ValidCommands"), command);
    cedar_put_last_ad(handshake->stream, verdict);
    return cedar_flush(handshake->stream) && (allowed || deny(handshake));
}

bool cedar_admit(CedarStream *stream, const CedarServerRules *rules, CedarPeer *peer, int64_t *command)
{
    ServerHandshake handshake = {.stream = stream, .rules = rules, .peer = peer};
    peer->host = cedar_peer_host(stream);
    cedar_set_allowance(stream, REQUEST_BYTES);
    *command = cedar_get_integer(stream);
    if (*command != CEDAR_AUTHENTICATE)
        return cedar_check(stream, NULL) && look_up_command(&handshake, *command) && admit_plain(&handshake);

    g_autoptr(ConstAd) request = cedar_get_last_ad(stream);
    *command = literal_integer_or(request, NAME("Command"), -1);
    /* condor_ping asks whether another command would be allowed. */
    bool only_asks = *command == CEDAR_SECURITY_QUERY;
    if (!look_up_command(&handshake,
                         only_asks ? literal_integer_or(request, NAME("AuthCommand"), -1) : *command))
        return false;
    return g_str_equal(literal_text(request, NAME("UseSession")), "YES")
               ? admit_resumed(&handshake, request)
               : admit_negotiated(&handshake, request);
}
