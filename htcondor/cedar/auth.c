#include "htcondor/cedar/auth.h"

#include "htcondor/cedar/identity-map.h"
#include "htcondor/cedar/known-hosts.h"

#include <pwd.h>
#include <string.h>

const char *auth_failure(Authentication *auth, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(auth->failure, sizeof auth->failure, format, arguments);
    va_end(arguments);
    return auth->failure;
}

char *auth_local_user(const Security *security, uid_t id)
{
    char buffer[16384];
    struct passwd entry, *found = NULL;
    getpwuid_r(id, &entry, buffer, sizeof buffer, &found);
    return found != NULL ? g_strconcat(found->pw_name, "@", security->uid_domain, NULL) : NULL;
}

static const char *anonymous_client(Authentication *auth)
{
    return cedar_get_lone_integer(auth->stream) == 1 ? NULL : "refused";
}

static const char *anonymous_server(Authentication *auth)
{
    cedar_put_lone_integer(auth->stream, 1);
    auth->peer->user = g_strdup("CONDOR_ANONYMOUS_USER@unmapped");
    return NULL;
}

typedef struct {
    const char *const spellings[5]; /* the first goes on the wire */
    int64_t bit;
    const char *(*client)(Authentication *auth);
    const char *(*server)(Authentication *auth);
    bool gives_login; /* the server learns a login name, which CERTIFICATE_MAPFILE may map */
} Method;

static const Method all_methods[] = {
    {{"FS"}, 4, auth_fs_client, auth_fs_server, true},
    {{"TOKEN", "TOKENS", "IDTOKEN", "IDTOKENS"}, 2048, auth_token_client, auth_token_server, false},
    {{"SSL"}, 256, auth_ssl_client, auth_ssl_server, false},
    {{"PASSWORD"}, 512, auth_password_client, auth_password_server, false},
    {{"KERBEROS"}, 64, auth_kerberos_client, auth_kerberos_server, false},
    {{"MUNGE"}, 1024, auth_munge_client, auth_munge_server, true},
    {{"ANONYMOUS"}, 128, anonymous_client, anonymous_server, true},
};

static const Method *find_method(const char *name)
{
    g_autofree char *upper = g_ascii_strup(name, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(all_methods); i++)
        if (g_strv_contains(all_methods[i].spellings, upper))
            return &all_methods[i];
    return NULL;
}

static int64_t bits_of(const char *methods)
{
    g_auto(GStrv) names = macro_split_list(methods);
    int64_t bits = 0;
    for (char **name = names; *name != NULL; name++) {
        const Method *method = find_method(*name);
        bits |= method != NULL ? method->bit : 0;
    }
    return bits;
}

/* The first in the list whose bit is set. */
static const Method *choose(const char *methods, int64_t bits)
{
    g_auto(GStrv) names = macro_split_list(methods);
    for (char **name = names; *name != NULL; name++) {
        const Method *method = find_method(*name);
        if (method != NULL && (method->bit & bits))
            return method;
    }
    return NULL;
}

static void note_failure(GString *failures, const char *method, const char *why)
{
    if (failures != NULL)
        g_string_append_printf(failures, "%s%.40s: %s", failures->len > 0 ? "; " : "", method, why);
}

char *auth_usable_methods(GStrv configured, const char *offered, GString *failures)
{
    int64_t bits = offered != NULL ? bits_of(offered) : -1;
    GString *usable = g_string_new(NULL);
    for (char **name = configured; *name != NULL; name++) {
        const Method *method = find_method(*name);
        if (method == NULL)
            note_failure(failures, *name, "Haggle lacks this method");
        else if (method->bit & bits)
            g_string_append_printf(usable, "%s%s", usable->len > 0 ? "," : "", method->spellings[0]);
    }
    return g_string_free(usable, false);
}

bool auth_check_methods(const Security *security, AccessLevel level, GError **error)
{
    const LevelPolicy *policy = &security->levels[level];
    g_autoptr(GString) lacking = g_string_new(NULL);
    g_autofree char *usable = auth_usable_methods(policy->methods, NULL, lacking);
    if (*usable != '\0' || policy->authentication != NEED_REQUIRED)
        return true;
    return CEDAR_REFUSE(error, SECURITY,
                        "%s authentication is required (%s); add one that Haggle has, such as IDTOKENS",
                        level_name(level), lacking->str);
}

static void map_identity(Authentication *auth, const Method *method)
{
    char **user = &auth->peer->user;
    if (method->gives_login && *user != NULL && auth->name_to_map == NULL)
        auth->name_to_map = g_strndup(*user, (size_t)(strrchr(*user, '@') - *user));
    char *mapped = auth->name_to_map != NULL
                       ? identity_map_apply(auth->security, method->spellings[0], auth->name_to_map)
                       : NULL;
    if (mapped != NULL) {
        g_free(*user);
        *user = mapped;
    }
}

static bool attempt(Authentication *auth, const Method *method, bool as_client)
{
    const char *failure = as_client ? method->client(auth) : method->server(auth);
    if (failure != NULL)
        note_failure(auth->failures, method->spellings[0], failure);
    else
        map_identity(auth, method);
    g_clear_pointer(&auth->name_to_map, g_free);
    if (failure == NULL && as_client)
        known_hosts_note(&auth->security->tls, auth->server_name, method->spellings[0],
                         peer_user(auth->peer));
    return failure == NULL;
}

bool auth_as_client(Authentication *auth, const char *methods)
{
    for (int64_t left = bits_of(methods);;) {
        cedar_put_lone_integer(auth->stream, left);
        const Method *method = choose(methods, cedar_get_lone_integer(auth->stream) & left);
        if (method == NULL)
            return false;
        if (attempt(auth, method, true))
            break;
        left &= ~method->bit;
    }
    return cedar_get_lone_integer(auth->stream) == 0 ||
           cedar_fail(auth->stream, CEDAR_ERROR_SECURITY, "the key exchange predates HTCondor 9.9");
}

bool auth_as_server(Authentication *auth, const char *methods)
{
    for (int64_t left = -1;;) {
        const Method *method = choose(methods, cedar_get_lone_integer(auth->stream) & left);
        cedar_put_lone_integer(auth->stream, method != NULL ? method->bit : 0);
        if (method == NULL)
            return false;
        if (attempt(auth, method, false)) {
            auth->peer->method = method->spellings[0];
            break;
        }
        left &= ~method->bit;
    }
    cedar_put_lone_integer(auth->stream, 0); /* no key follows: ECDH gives it */
    return true;
}
