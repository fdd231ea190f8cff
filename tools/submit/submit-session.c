#include "tools/submit/submit-session.h"

#include "tools/command/connect.h"

static bool meet_pool(Sender *sender, GError **error)
{
    Haggle__Ping ping = HAGGLE__PING__INIT;
    Haggle__GetConfiguration ask = HAGGLE__GET_CONFIGURATION__INIT;
    g_autoptr(Haggle__Reply) greeting = client_call(sender->client, &ping.base, error);
    g_autoptr(Haggle__Reply) knobs = greeting != NULL ? client_call(sender->client, &ask.base, error) : NULL;
    if (knobs == NULL)
        return false;
    if (greeting->identity != NULL)
        sender->user = g_strdup(greeting->identity->user);
    sender->now = knobs->now;
    return config_read_text(sender->config, "the pool's configuration", knobs->text, error) &&
           config_apply_settings(sender->config, NULL, error);
}

bool sender_open(Sender *sender, bool needs_pool, GError **error)
{
    *sender = (Sender){.config = config_new(), .now = time(NULL)};
    sender->client = client_connect(live_home(), needs_pool ? error : NULL);
    if (sender->client != NULL ? !meet_pool(sender, error) : needs_pool)
        return false;
    if (sender->user == NULL)
        sender->user = g_strdup(g_get_user_name());
    sender->defaults = defaults_new(sender->config, error);
    return sender->defaults != NULL;
}

void sender_clear(Sender *sender)
{
    g_clear_pointer(&sender->client, client_free);
    g_clear_pointer(&sender->config, config_free);
    defaults_free(sender->defaults);
    g_free(sender->user);
}

const Ad *sender_preview(const Sender *sender, const Ad *job, int64_t cluster, int64_t proc, GError **error)
{
    AdBuilder *builder = ad_builder_new(job);
    if (ad_lookup(job, NAME("Owner")) == NULL && ad_lookup(job, NAME("User")) == NULL)
        ad_builder_set_string(builder, NAME("Owner"), sender->user);
    ad_builder_set(builder, NAME("ClusterId"), value_integer(cluster));
    ad_builder_set(builder, NAME("ProcId"), value_integer(proc));
    ad_builder_set(builder, NAME("QDate"), value_integer(sender->now));
    ad_builder_set(builder, NAME("EnteredCurrentStatus"), value_integer(sender->now));
    g_autoptr(ConstAd) queued = ad_builder_end(builder);
    return defaults_complete_job(sender->defaults, &queued, error) ? g_steal_pointer(&queued) : NULL;
}
