#include "htcondor/cedar/auth.h"
#include "htcondor/cedar/connect.h"
#include "htcondor/cedar/session-cache.h"
#include "htcondor/cedar/session.h"
#include "negotiator/driver/pool-clock.h"

#include <string.h>

/* A server answers with those that it shares, so offering them too lets an error name what it wanted. */
#define LACKING_METHODS "SCITOKENS,FS_REMOTE,CLAIMTOBE"

enum {
    HANDSHAKE_BYTES = 1024 * 1024,
    MAX_SESSION_ID = 1024,
};

static AdBuilder *begin_request(CedarStream *stream, CedarCommand command)
{
    cedar_put_integer(stream, CEDAR_AUTHENTICATE);
    AdBuilder *request = session_opening_new();
    ad_builder_set(request, NAME("Command"), value_integer(command));
    ad_builder_set_string(request, NAME("CryptoMethods"), "AES");
    return request;
}

static bool check_verdict(CedarStream *stream, const Ad *answer)
{
    const char *verdict = literal_text(answer, NAME("ReturnCode"));
    const char *user = literal_text(answer, NAME("User"));
    if (g_str_equal(verdict, "AUTHORIZED"))
        return true;
    return cedar_fail(stream, CEDAR_ERROR_SECURITY, "its ALLOW and DENY settings refuse %.200s",
                      *user != '\0' ? user : UNAUTHENTICATED_USER);
}

static void resume(CedarStream *stream, const Session *session, CedarCommand command, CedarPeer *server)
{
    AdBuilder *request = begin_request(stream, command);
    ad_builder_set_string(request, NAME("UseSession"), "YES");
    ad_builder_set_string(request, NAME("Sid"), session->id);
    ad_builder_set(request, NAME("ResumeResponse"), value_boolean(true));
    session_add_nonce(request);
    cedar_put_last_ad(stream, request);
    g_autoptr(ConstAd) answer = cedar_get_last_ad(stream);
    if (g_str_equal(literal_text(answer, NAME("ReturnCode")), "AUTHORIZED"))
        cedar_encrypt(stream, &session->key);
    else
        cedar_fail(stream, CEDAR_ERROR_SESSION_UNKNOWN, "it does not accept the session");
    peer_copy_identity(server, &session->peer);
}

static void propose(CedarStream *stream, const LevelPolicy *policy, CedarCommand command, const char *methods,
                    CedarExchange *exchange)
{
    AdBuilder *request = begin_request(stream, command);
    g_autofree char *offer = cedar_exchange_offer(exchange);
    g_autofree char *all_methods = g_strconcat(methods, "," LACKING_METHODS, NULL);
    ad_builder_set_string(request, NAME("AuthMethods"), all_methods);
    ad_builder_set_string(request, NAME("ECDHPublicKey"), offer);
    ad_builder_set_string(request, NAME("OutgoingNegotiation"), need_name(policy->negotiation));
    ad_builder_set_string(request, NAME("Authentication"), need_name(policy->authentication));
    ad_builder_set_string(request, NAME("AuthenticationNew"), need_name(policy->authentication));
    ad_builder_set_string(request, NAME("Encryption"), need_name(policy->encryption));
    ad_builder_set_string(request, NAME("Integrity"), need_name(policy->integrity));
    ad_builder_set_string(request, NAME("Enact"), "NO");
    ad_builder_set_string(request, NAME("NewSession"), "YES");
    session_add_lifetime(request, policy->session);
    ad_builder_set_string(request, NAME("Subsystem"), "NEGOTIATOR");
    cedar_put_last_ad(stream, request);
}

static bool says_yes(const Ad *terms, const Name *name)
{
    return g_str_equal(literal_text(terms, name), "YES");
}

static bool authenticate(Authentication *auth, const LevelPolicy *policy)
{
    bool wanted = says_yes(auth->terms, NAME("Authentication"));
    bool required = policy->authentication == NEED_REQUIRED ||
                    (wanted && literal_number_or(auth->terms, NAME("AuthRequired"), true) != 0);
    const char *theirs = literal_text(auth->terms, NAME("AuthMethodsList"));
    g_autofree char *shared = auth_usable_methods(policy->methods, theirs, NULL);
    if ((wanted && (*shared != '\0' || !required) && auth_as_client(auth, shared)) || !required)
        return cedar_check(auth->stream, NULL);
    g_auto(GStrv) their_methods = macro_split_list(theirs);
    g_free(auth_usable_methods(their_methods, NULL, auth->failures));
    return cedar_fail(auth->stream, CEDAR_ERROR_SECURITY, "authentication failed (%s)",
                      auth->failures->len > 0 ? auth->failures->str : "it accepts none of Haggle's methods");
}

static bool agree_on_key(CedarStream *stream, const LevelPolicy *policy, const Ad *terms,
                         CedarExchange *exchange, CedarKey *key)
{
    if (g_str_equal(literal_text(terms, NAME("CryptoMethods")), "AES") &&
        cedar_exchange_finish(exchange, literal_text(terms, NAME("ECDHPublicKey")), key)) {
        cedar_encrypt(stream, key);
        return true;
    }
    return !(level_needs_key(policy) || says_yes(terms, NAME("Encryption")) ||
             says_yes(terms, NAME("Integrity"))) ||
           cedar_fail(stream, CEDAR_ERROR_SECURITY, "it offers no AES, and Haggle lacks BLOWFISH and 3DES");
}

static void keep_session(const Authentication *auth, const char *address, const CedarKey *key,
                         const Ad *verdict)
{
    const char *id = literal_text(verdict, NAME("Sid"));
    if (*id == '\0' || strlen(id) > MAX_SESSION_ID)
        return;
    g_autoptr(Session) session =
        session_new(id, key, auth->peer, literal_text(verdict, NAME("ValidCommands")));
    session->address = g_strdup(address);
    SessionLifetime own = auth->security->levels[LEVEL_CLIENT].session;
    session_cache_add(auth->security->client_sessions, session, session_agree_on_lifetime(own, auth->terms),
                      steady_clock());
}

static void negotiate(Authentication *auth, const char *address, CedarCommand command)
{
    const LevelPolicy *policy = &auth->security->levels[LEVEL_CLIENT];
    g_autoptr(GString) failures = g_string_new(NULL);
    g_autofree char *methods = auth_usable_methods(policy->methods, NULL, NULL);
    g_autoptr(CedarExchange) exchange = cedar_exchange_new();
    propose(auth->stream, policy, command, methods, exchange);
    g_autoptr(ConstAd) terms = cedar_get_last_ad(auth->stream);
    auth->terms = terms;
    auth->failures = failures;
    CedarKey key;
    if (!cedar_check(auth->stream, NULL) || !authenticate(auth, policy) ||
        !agree_on_key(auth->stream, policy, terms, exchange, &key))
        return;
    g_autoptr(ConstAd) verdict = cedar_get_last_ad(auth->stream);
    if (check_verdict(auth->stream, verdict) && cedar_is_encrypted(auth->stream))
        keep_session(auth, address, &key, verdict);
}

static CedarStream *call(const Security *security, const Callee *callee, const Session *session,
                         CedarCommand command, GError **error)
{
    if (!auth_check_methods(security, LEVEL_CLIENT, error))
        return NULL;
    g_autoptr(CedarAddress) address = cedar_address_parse(callee->address, CEDAR_DEFAULT_PORT, error);
    g_autoptr(CedarStream) stream = address ? cedar_connect(security, address, callee->timeout, error) : NULL;
    if (stream == NULL)
        return NULL;
    g_auto(CedarPeer) server = {.host = cedar_peer_host(stream)};
    cedar_set_allowance(stream, HANDSHAKE_BYTES);
    if (session != NULL)
        resume(stream, session, command, &server);
    else if (security->levels[LEVEL_CLIENT].negotiation >= NEED_PREFERRED)
        negotiate(&(Authentication){stream, security, .shared_port_id = address->shared_port_id, &server,
                                    .server_name = address->host_name},
                  callee->address, command);
    else
        cedar_put_integer(stream, command);
    bool is_family = session != NULL && session->address == NULL && g_strcmp0(server.user, FAMILY_USER) == 0;
    if (cedar_check(stream, NULL) && !is_family && !access_allows(security, LEVEL_CLIENT, &server))
        cedar_fail(stream, CEDAR_ERROR_SECURITY, "ALLOW_CLIENT and DENY_CLIENT refuse it");
    cedar_set_allowance(stream, SIZE_MAX);
    return cedar_check(stream, error) ? g_steal_pointer(&stream) : NULL;
}

static Session *match_session(const Security *security, const Callee *callee)
{
    g_autoptr(SharedSession) shared = callee->capability != NULL && security->match_sessions
                                          ? shared_session_parse(callee->capability)
                                          : NULL;
    char user[] = "submit-side@matchsession";
    return shared != NULL ? session_new(shared->id, &shared->key, &(CedarPeer){.user = user}, "") : NULL;
}

typedef struct {
    SessionCache *cache;
    char *address;
} Resumption;

/* A server that no longer allows a session's command hangs up without a word. A new handshake may give it
 * another identity, and otherwise gets the reason. */
static void forget_if_refused(const CedarStream *stream, gpointer data)
{
    g_autofree Resumption *resumption = data;
    if (!cedar_peer_has_key(stream) && !cedar_stream_is_idle(stream))
        session_cache_remove_address(resumption->cache, resumption->address);
    session_cache_unref(resumption->cache);
    g_free(resumption->address);
}

/* False if the server does not accept the session, as after its restart. Otherwise gives the call's outcome.
 */
static bool call_in_session(const Security *security, const Callee *callee, const Session *session,
                            CedarCommand command, CedarStream **stream, GError **error)
{
    g_autoptr(GError) failure = NULL;
    *stream = call(security, callee, session, command, &failure);
    if (g_error_matches(failure, CEDAR_ERROR, CEDAR_ERROR_SESSION_UNKNOWN))
        return false;
    if (*stream == NULL)
        g_propagate_error(error, g_steal_pointer(&failure));
    return true;
}

CedarStream *cedar_call(const Security *security, const Callee *callee, CedarCommand command, GError **error)
{
    CedarStream *stream = NULL;
    g_autoptr(Session) match = match_session(security, callee);
    if (match != NULL && call_in_session(security, callee, match, command, &stream, error))
        return stream;

    SessionCache *cache = security->client_sessions;
    g_autoptr(Session) kept = session_cache_find_for_call(cache, callee->address, command, steady_clock());
    if (kept == NULL)
        return call(security, callee, NULL, command, error);
    bool known = call_in_session(security, callee, kept, command, &stream, error);
    if (stream == NULL) {
        session_cache_remove_address(cache, callee->address);
        return known ? NULL : call(security, callee, NULL, command, error);
    }
    Resumption resumption = {session_cache_ref(cache), g_strdup(callee->address)};
    cedar_set_closing_hook(stream, forget_if_refused, g_memdup2(&resumption, sizeof resumption));
    return stream;
}

CedarStream *cedar_call_family(const Security *security, const Callee *callee, const SharedSession *family,
                               CedarCommand command, GError **error)
{
    char user[] = FAMILY_USER;
    g_autoptr(Session) session =
        family != NULL ? session_new(family->id, &family->key, &(CedarPeer){.user = user}, "") : NULL;
    CedarStream *stream = NULL;
    if (session != NULL && call_in_session(security, callee, session, command, &stream, error))
        return stream;
    return cedar_call(security, callee, command, error);
}
