#include "server/session.h"

#include "collector/projection.h"
#include "collector/rpc/ad-list.h"

static bool is_listed(GStrv names, const char *user)
{
    return names != NULL && g_strv_contains((const char *const *)names, user);
}

void session_renew(Session *session, Settings *settings)
{
    settings_ref(settings);
    settings_unref(session->settings);
    session->settings = settings;
    session->is_administrator =
        connection_peer(session->connection)->owner || is_listed(settings->administrators, session->user);
    session->is_machine = session->is_administrator || is_listed(settings->machines, session->user);
}

bool session_is_welcome(const Session *session, GError **error)
{
    if (!connection_peer(session->connection)->remote)
        return true;
    if (session->settings->listen == NULL)
        return REFUSE(error, DENIED, "this pool no longer takes requests over TCP");
    /* Their jobs would run with an administrator's rights. */
    bool privileged = g_str_equal(session->user, "root") || g_str_equal(session->user, g_get_user_name());
    return !privileged ||
           session_administers(session, "show a certificate in the name of root or the server's user", error);
}

bool session_administers(const Session *session, const char *deed, GError **error)
{
    return session->is_administrator ||
           REFUSE(error, DENIED, "only an administrator may %s, and %s is not one (POOL_ADMINISTRATORS)",
                  deed, session->user);
}

bool session_is_machine(const Session *session, const char *deed, GError **error)
{
    return session->is_machine ||
           REFUSE(error, DENIED,
                  "only administrators and listed machines may %s, and %s is neither (POOL_MACHINES)", deed,
                  session->user);
}

bool session_speaks_for(const Session *session, const Ad *advertised)
{
    return session->is_administrator ||
           g_strcmp0(literal_string(advertised, NAME("AuthenticatedIdentity")), session->user) == 0;
}

Selector *session_selector(const Session *session, const Haggle__Selection *selection, GError **error)
{
    Selector *selector = selector_new(selection, error);
    if (selector != NULL)
        evaluator_set_user_maps(selector->evaluator, config_user_maps(session->settings->config));
    return selector;
}

bool session_send_ads(const Session *session, const Haggle__Query *query, const GPtrArray *ads,
                      Haggle__Reply part, GError **error)
{
    if (ads->len == 0)
        return true;
    g_autoptr(GPtrArray) names = projection_names(query->projection, query->n_projection, ads);
    g_autoptr(Haggle__AdList) list = ad_list_pack_some((const Ad *const *)ads->pdata, ads->len, names);
    part.ads = list;
    part.more = true;
    return connection_reply(session->connection, &part, error);
}

bool session_sleep(const Session *session, double seconds, GError **error)
{
    service_unlock(session->service);
    bool present = connection_sleep(session->connection, seconds, error);
    service_lock(session->service);
    return present;
}
