#include "tools/source/snapshot-live.h"

#include "collector/rpc/client.h"

static bool fetch(Client *client, Haggle__Query__Source source, const LiveFilter *filter, GPtrArray *ads,
                  int64_t *now, GError **error)
{
    Haggle__Selection selection = HAGGLE__SELECTION__INIT;
    Haggle__Query query = HAGGLE__QUERY__INIT;
    query.source = source;
    query.selection = &selection;
    if (filter != NULL && filter->constraint != NULL)
        selection.constraint = (char *)filter->constraint;
    if (filter != NULL && filter->projection != NULL) {
        query.projection = (char **)filter->projection;
        query.n_projection = g_strv_length(query.projection);
    }
    return client_query(client, &query, ads, now, error);
}

GPtrArray *live_query(const char *home, Haggle__Query__Source source, const LiveFilter *filter, int64_t *now,
                      GError **error)
{
    g_autoptr(Client) client = client_connect(home, error);
    if (client == NULL)
        return NULL;
    client_set_timeout(client, filter != NULL ? filter->timeout : 0);
    g_autoptr(GPtrArray) ads = ad_array_new();
    return fetch(client, source, filter, ads, now, error) ? g_steal_pointer(&ads) : NULL;
}

static bool fetch_config(Client *client, Snapshot *snapshot, GError **error)
{
    Haggle__GetConfiguration request = HAGGLE__GET_CONFIGURATION__INIT;
    g_autoptr(Haggle__Reply) reply = client_call(client, &request.base, error);
    if (reply == NULL)
        return false;
    snapshot->now = reply->now;
    return config_read_text(snapshot->config, "the pool's configuration", reply->text, error);
}

bool snapshot_load_live(Snapshot *snapshot, SnapshotParts parts, const char *home, const LiveFilter *filter,
                        GError **error)
{
    g_autoptr(Client) client = client_connect(home, error);
    if (client == NULL)
        return false;
    snapshot->live = parts;
    snapshot->home = home;
    int64_t *now = &snapshot->now;
    if ((parts & SNAPSHOT_CONFIG) && !fetch_config(client, snapshot, error))
        return false;
    if ((parts & SNAPSHOT_SLOTS) &&
        !fetch(client, HAGGLE__QUERY__SOURCE__SLOTS, filter, snapshot->slots, now, error))
        return false;
    if ((parts & SNAPSHOT_JOBS) &&
        !fetch(client, HAGGLE__QUERY__SOURCE__JOBS, filter, snapshot->jobs, now, error))
        return false;
    return !(parts & SNAPSHOT_ACCOUNTS) ||
           (fetch(client, HAGGLE__QUERY__SOURCE__ACCOUNTS, NULL, snapshot->accounts, now, error) &&
            fetch(client, HAGGLE__QUERY__SOURCE__RULE_MEMORY, NULL, snapshot->accounts, now, error));
}
