/* A session keeps who a client is. What it may do is decided for each command, by the settings of the time.
 */
#include "htcondor/cedar/address.h"
#include "htcondor/cedar/auth.h"
#include "htcondor/cedar/session-cache.h"
#include "htcondor/cedar/session.h"
#include "htcondor/cedar/token.h"
#include "negotiator/driver/pool-clock.h"

#include <string.h>

enum {
    REQUEST_BYTES = 1024 * 1024,
    /* A session is kept a little longer than its client was told, which may use it at the last moment. */
    GRACE_SECONDS = 20,
};

typedef struct {
    CedarStream *stream;
    const CedarServerRules *rules;
    CedarPeer *peer;
    int64_t command;
    const Clearance *clearance;
    const LevelPolicy *policy;
    bool only_asks; /* whether the command would be allowed, as condor_ping does */
    bool has_key;
    CedarKey key;
    SessionLifetime lifetime; /* of a new session */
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

static bool has_level(bool encrypted, const Security *security, AccessLevel level, const CedarPeer *peer)
{
    const LevelPolicy *policy = &security->levels[level];
    g_autofree char *method =
        peer->method != NULL ? auth_usable_methods(policy->methods, peer->method, NULL) : NULL;
    bool identified = method != NULL ? *method != '\0' : policy->authentication != NEED_REQUIRED;
    return identified && (encrypted || !level_needs_key(policy)) && access_allows(security, level, peer);
}

bool cedar_has_level(const CedarStream *stream, const Security *security, AccessLevel level,
                     const CedarPeer *peer)
{
    return has_level(cedar_is_encrypted(stream), security, level, peer);
}

static bool is_allowed(const ServerHandshake *handshake)
{
    unsigned levels = 1U << handshake->clearance->level | handshake->clearance->also;
    for (AccessLevel level = 0; level < LEVEL_COUNT; level++)
        if ((levels & 1U << level) &&
            has_level(handshake->has_key, handshake->rules->security, level, handshake->peer))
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

/* A client that sets ResumeResponse to false gets no answer, and so no nonce. */
static bool wants_answer(const Ad *request)
{
    return literal_number_or(request, NAME("ResumeResponse"), false) != 0;
}

static bool answer_resumption(CedarStream *stream, const Ad *request, const char *verdict)
{
    if (wants_answer(request)) {
        AdBuilder *answer = session_opening_new();
        ad_builder_set_string(answer, NAME("ReturnCode"), verdict);
        session_add_nonce(answer);
        cedar_put_last_ad(stream, answer);
    }
    return cedar_flush(stream);
}

/* A session's id is no secret, and only a message of the client's shows that it has the key. That is not
 * needed for a command that is harmless, or that does no more than send an encrypted answer. */
static bool needs_proof_of_key(const Clearance *clearance)
{
    return clearance->level != LEVEL_READ && !clearance->open_to_family;
}

static bool suits_session(const Clearance *clearance)
{
    return clearance->has_data || !needs_proof_of_key(clearance);
}

static bool admit_family(ServerHandshake *handshake, const Ad *request)
{
    if (!answer_resumption(handshake->stream, request, "AUTHORIZED") || !handshake->clearance->open_to_family)
        return deny(handshake);
    cedar_encrypt(handshake->stream, &handshake->rules->family->key);
    handshake->peer->user = g_strdup(FAMILY_USER);
    return true;
}

static bool admit_resumed(ServerHandshake *handshake, const Ad *request)
{
    CedarStream *stream = handshake->stream;
    const char *id = literal_text(request, NAME("Sid"));
    if (handshake->rules->family != NULL && g_str_equal(id, handshake->rules->family->id))
        return admit_family(handshake, request);
    g_autoptr(Session) session =
        session_cache_find_by_id(handshake->rules->security->server_sessions, id, steady_clock());
    if (session == NULL || !session_covers(session, handshake->command)) {
        answer_resumption(stream, request, "SID_NOT_FOUND");
        return cedar_fail(stream, CEDAR_ERROR_SESSION_UNKNOWN, "the peer's session is unknown");
    }
    peer_copy_identity(handshake->peer, &session->peer);
    handshake->has_key = true;
    bool allowed = is_allowed(handshake);
    if (!answer_resumption(stream, request, allowed ? "AUTHORIZED" : "DENIED") || !allowed)
        return deny(handshake);
    cedar_encrypt(stream, &session->key);
    if (handshake->only_asks || !needs_proof_of_key(handshake->clearance))
        return true;
    if (!wants_answer(request))
        return cedar_fail(stream, CEDAR_ERROR_SECURITY,
                          "the command could be a recording, as SEC_ENABLE_RESUME_SERVER_RESPONSE is off");
    cedar_has_more(stream);
    return cedar_peer_has_key(stream);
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
    g_autofree char *key_offer = agree_on_key(handshake, request, &handshake->key);
    handshake->has_key = key_offer != NULL;
    if (handshake->has_key && suits_session(handshake->clearance))
        handshake->lifetime = session_agree_on_lifetime(handshake->policy->session, request);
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
    session_add_lifetime(terms, handshake->lifetime);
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
        cedar_encrypt(stream, &handshake->key);
    return cedar_check(stream, NULL);
}

/* Those for which a handshake would go as this one did, and that a session can safely carry. */
static char *session_commands(const ServerHandshake *handshake)
{
    GString *list = g_string_new(NULL);
    int64_t command = 0;
    for (size_t place = 0; (command = handshake->rules->command_at(place)) >= 0; place++) {
        const Clearance *clearance = handshake->rules->clearance_of(command);
        if (clearance->level == handshake->clearance->level &&
            clearance->also == handshake->clearance->also && suits_session(clearance))
            g_string_append_printf(list, "%s%" G_GINT64_FORMAT, list->len > 0 ? "," : "", command);
    }
    return g_string_free(list, false);
}

static void keep_session(const ServerHandshake *handshake, const char *id, const char *commands)
{
    SessionLifetime lifetime = handshake->lifetime;
    lifetime.duration += GRACE_SECONDS;
    lifetime.lease += lifetime.lease > 0 ? GRACE_SECONDS : 0;
    if (handshake->peer->expiry != 0)
        lifetime.duration = MIN(lifetime.duration, (double)(handshake->peer->expiry - time(NULL)));
    g_autoptr(Session) session = session_new(id, &handshake->key, handshake->peer, commands);
    session_cache_add(handshake->rules->security->server_sessions, session, lifetime, steady_clock());
}

static bool admit_negotiated(ServerHandshake *handshake, const Ad *request)
{
    if (!settle_terms(handshake, request))
        return false;
    bool allowed = is_allowed(handshake), lasts = handshake->lifetime.duration > 0;
    g_autofree char *id = g_uuid_string_random();
    /* Even a session that has expired already needs a command, by which condor_ping finds it. */
    g_autofree char *commands =
        lasts ? session_commands(handshake) : g_strdup_printf("%" G_GINT64_FORMAT, handshake->command);
    if (allowed && lasts)
        keep_session(handshake, id, commands);
    AdBuilder *verdict = ad_builder_new(NULL);
    ad_builder_set_string(verdict, NAME("ReturnCode"), allowed ? "AUTHORIZED" : "DENIED");
    ad_builder_set_string(verdict, NAME("User"), peer_user(handshake->peer));
    ad_builder_set_string(verdict, NAME("Sid"), id);
    ad_builder_set_string(verdict, NAME("ValidCommands"), commands);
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
    handshake.only_asks = *command == CEDAR_SECURITY_QUERY;
    if (!look_up_command(&handshake, handshake.only_asks
                                         ? literal_integer_or(request, NAME("AuthCommand"), -1)
                                         : *command))
        return false;
    return g_str_equal(literal_text(request, NAME("UseSession")), "YES")
               ? admit_resumed(&handshake, request)
               : admit_negotiated(&handshake, request);
}
