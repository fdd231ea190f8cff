#include "tools/submit/submit-session.h"

#include "tools/command/connect.h"

static bool meet_pool(SubmitSession *session, GError **error)
{
    Haggle__Ping ping = HAGGLE__PING__INIT;
    Haggle__GetConfiguration ask = HAGGLE__GET_CONFIGURATION__INIT;
    g_autoptr(Haggle__Reply) greeting = client_call(session->client, &ping.base, error);
    g_autoptr(Haggle__Reply) knobs = greeting != NULL ? client_call(session->client, &ask.base, error) : NULL;
    if (knobs == NULL)
        return false;
    if (greeting->identity != NULL)
        session->user = g_strdup(greeting->identity->user);
    session->now = knobs->now;
    return config_read_text(session->config, "the pool's configuration", knobs->text, error) &&
           config_apply_settings(session->config, NULL, error);
}

bool submit_session_open(SubmitSession *session, bool needs_pool, GError **error)
{
    *session = (SubmitSession){.config = config_new(), .now = time(NULL)};
    session->client = client_connect(live_home(), needs_pool ? error : NULL);
    if (session->client != NULL ? !meet_pool(session, error) : needs_pool)
        return false;
    if (session->user == NULL)
        session->user = g_strdup(g_get_user_name());
    session->defaults = defaults_new(session->config, error);
    return session->defaults != NULL;
}

void submit_session_clear(SubmitSession *session)
{
    g_clear_pointer(&session->client, client_free);
    g_clear_pointer(&session->config, config_free);
    defaults_free(session->defaults);
    g_free(session->user);
}

const Ad *submit_session_preview(const SubmitSession *session, const Ad *job, int64_t cluster, int64_t proc,
                                 GError **error)
{
    AdBuilder *builder = ad_builder_new(job);
    if (ad_lookup(job, NAME("Owner")) == NULL && ad_lookup(job, NAME("User")) == NULL)
        ad_builder_set_string(builder, NAME("Owner"), session->user);
    ad_builder_set(builder, NAME("ClusterId"), value_integer(cluster));
    ad_builder_set(builder, NAME("ProcId"), value_integer(proc));
    ad_builder_set(builder, NAME("QDate"), value_integer(session->now));
    ad_builder_set(builder, NAME("EnteredCurrentStatus"), value_integer(session->now));
    g_autoptr(ConstAd) queued = ad_builder_end(builder);
    return defaults_complete_job(session->defaults, &queued, error) ? g_steal_pointer(&queued) : NULL;
}
