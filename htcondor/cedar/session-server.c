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
    const Gate *gate;
    Peer *peer;
    int64_t command;
    const Clearance *clearance;
    const LevelPolicy *policy;
} Admission;

static bool look_up_command(Admission *admission, int64_t command)
{
    admission->command = command;
    admission->clearance = admission->gate->clearance_of(command);
    if (admission->clearance == NULL)
        return cedar_fail(admission->stream, CEDAR_ERROR_INVALID, "Haggle lacks command %" G_GINT64_FORMAT,
                          command);
    admission->policy = &admission->gate->security->levels[admission->clearance->level];
    return true;
}

bool cedar_has_level(const CedarStream *stream, const Security *security, AccessLevel level, const Peer *peer)
{
    const LevelPolicy *policy = &security->levels[level];
    g_autofree char *method =
        peer->method != NULL ? auth_usable_methods(policy->methods, peer->method, NULL) : NULL;
    bool identified = method != NULL ? *method != '\0' : policy->authentication != NEED_REQUIRED;
    return identified && (cedar_is_encrypted(stream) || !level_needs_key(policy)) &&
           access_allows(security, level, peer);
}

static bool is_allowed(const Admission *admission)
{
    unsigned levels = 1U << admission->clearance->level | admission->clearance->also;
    for (AccessLevel level = 0; level < LEVEL_COUNT; level++)
        if ((levels & 1U << level) &&
            cedar_has_level(admission->stream, admission->gate->security, level, admission->peer))
            return true;
    return false;
}

static bool deny(const Admission *admission)
{
    return cedar_fail(admission->stream, CEDAR_ERROR_SECURITY,
                      "command %" G_GINT64_FORMAT " is refused: it needs %s access", admission->command,
                      level_name(admission->clearance->level));
}

static bool admit_plain(Admission *admission)
{
    if (admission->policy->negotiation == NEED_REQUIRED)
        return cedar_fail(admission->stream, CEDAR_ERROR_SECURITY, "the peer skipped the required security");
    return is_allowed(admission) || deny(admission);
}

static bool admit_resumed(Admission *admission, const Ad *request)
{
    const SharedSession *family = admission->gate->family;
    bool known = family != NULL && g_str_equal(literal_text(request, NAME("Sid")), family->id);
    if (cedar_ad_number(request, NAME("ResumeResponse"), false) != 0) {
        AdBuilder *answer = session_opening_new();
        ad_builder_set_string(answer, NAME("ReturnCode"), known ? "AUTHORIZED" : "SID_NOT_FOUND");
        session_add_nonce(answer);
        cedar_put_last_ad(admission->stream, answer);
    }
    if (!cedar_flush(admission->stream) || !known)
        return cedar_fail(admission->stream, CEDAR_ERROR_SESSION_UNKNOWN, "the peer's session is unknown");
    /* The id is no secret, and a command with no data of its own never shows that the peer has the key. */
    if (!admission->clearance->open_to_family)
        return deny(admission);
    cedar_encrypt(admission->stream, &family->key);
    admission->peer->user = g_strdup("condor@family");
    return true;
}

/* Fails the stream if one side requires what the other refuses. */
static bool agree(Admission *admission, const Ad *request, const Name *feature, Need own, bool *required)
{
    Need theirs = NEED_NEVER;
    need_from_text(literal_text(request, feature), &theirs);
    bool used = needs_agree_on(own, theirs);
    *required = MAX(own, theirs) == NEED_REQUIRED;
    if (*required && !used)
        cedar_fail(admission->stream, CEDAR_ERROR_SECURITY, "the two sides disagree on %s", feature->text);
    return used;
}

/* Gives the public half of a new key, or NULL if the connection stays plain. */
static char *agree_on_key(Admission *admission, const Ad *request, CedarKey *key)
{
    bool must_encrypt = false, must_sign = false;
    agree(admission, request, NAME("Encryption"), admission->policy->encryption, &must_encrypt);
    agree(admission, request, NAME("Integrity"), admission->policy->integrity, &must_sign);
    const char *ciphers = literal_text(request, NAME("CryptoMethods"));
    g_autoptr(CedarExchange) exchange = cedar_exchange_new();
    if (strcasestr(ciphers, "AES") != NULL &&
        cedar_exchange_finish(exchange, literal_text(request, NAME("ECDHPublicKey")), key))
        return cedar_exchange_offer(exchange);
    if (must_encrypt || must_sign)
        cedar_fail(admission->stream, CEDAR_ERROR_SECURITY,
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
static Need authentication_need(const Admission *admission)
{
    Need need = admission->policy->authentication;
    for (AccessLevel level = 0; need == NEED_OPTIONAL && level < LEVEL_COUNT; level++)
        if ((admission->clearance->also & 1U << level) &&
            admission->gate->security->levels[level].authentication >= NEED_PREFERRED)
            need = NEED_PREFERRED;
    return need;
}

static bool settle_terms(Admission *admission, const Ad *request)
{
    CedarStream *stream = admission->stream;
    CedarKey key;
    g_autofree char *key_offer = agree_on_key(admission, request, &key);
    g_autoptr(GString) failures = g_string_new(NULL);
    const char *offered = literal_text(request, NAME("AuthMethods"));
    g_autofree char *methods = auth_usable_methods(admission->policy->methods, offered, failures);
    const Name *feature = ad_lookup(request, NAME("AuthenticationNew")) != NULL ? NAME("AuthenticationNew")
                                                                                : NAME("Authentication");
    bool required = false;
    bool wanted = agree(admission, request, feature, authentication_need(admission), &required);
    wanted = wanted && *methods != '\0';

    AdBuilder *terms = terms_new(admission->gate->security, methods, key_offer);
    ad_builder_set_string(terms, NAME("Authentication"), wanted || required ? "YES" : "NO");
    ad_builder_set(terms, NAME("AuthRequired"), value_boolean(required));
    cedar_put_last_ad(stream, terms);
    Authentication auth = {
        stream, admission->gate->security, NULL, admission->gate->shared_port_id, admission->peer, failures};
    if (!(wanted && auth_as_server(&auth, methods)) && required) {
        cedar_flush(stream);
        return cedar_fail(stream, CEDAR_ERROR_SECURITY, "authentication by %.200s failed (%s)", offered,
                          failures->len > 0 ? failures->str : "no method is shared");
    }
    if (key_offer != NULL)
        cedar_encrypt(stream, &key);
    return cedar_check(stream, NULL);
}

static bool admit_negotiated(Admission *admission, const Ad *request)
{
    if (!settle_terms(admission, request))
        return false;
    bool allowed = is_allowed(admission);
    g_autofree char *id = g_uuid_string_random();
    AdBuilder *verdict = ad_builder_new(NULL);
    ad_builder_set_string(verdict, NAME("ReturnCode"), allowed ? "AUTHORIZED" : "DENIED");
    ad_builder_set_string(verdict, NAME("User"), peer_user(admission->peer));
    ad_builder_set_string(verdict, NAME("Sid"), id);
    /* The session has expired already, but condor_ping finds it by the command. */
    g_autofree char *command = g_strdup_printf("%" G_GINT64_FORMAT, admission->command);
    ad_builder_set_string(verdict, NAME("ValidCommands"), command);
    cedar_put_last_ad(admission->stream, verdict);
    return cedar_flush(admission->stream) && (allowed || deny(admission));
}

bool cedar_admit(CedarStream *stream, const Gate *gate, Peer *peer, int64_t *command)
{
    Admission admission = {.stream = stream, .gate = gate, .peer = peer};
    peer->host = cedar_peer_host(stream);
    cedar_set_allowance(stream, REQUEST_BYTES);
    *command = cedar_get_integer(stream);
    if (*command != CEDAR_AUTHENTICATE)
        return cedar_check(stream, NULL) && look_up_command(&admission, *command) && admit_plain(&admission);

    g_autoptr(ConstAd) request = cedar_get_last_ad(stream);
    *command = cedar_ad_integer(request, NAME("Command"), -1);
    /* condor_ping asks whether another command would be allowed. */
    bool only_asks = *command == CEDAR_SECURITY_QUERY;
    if (!look_up_command(&admission,
                         only_asks ? cedar_ad_integer(request, NAME("AuthCommand"), -1) : *command))
        return false;
    return g_str_equal(literal_text(request, NAME("UseSession")), "YES")
               ? admit_resumed(&admission, request)
               : admit_negotiated(&admission, request);
}
