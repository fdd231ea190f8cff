#include "tools/command/connect.h"

enum {
    PING_SECONDS = 30
};

static char *home;

const GOptionEntry live_options[] = {
    {"home", 0, 0, G_OPTION_ARG_FILENAME, &home, "The live pool's state folder", "DIR"},
    G_OPTION_ENTRY_NULL,
};

const char *live_home(void)
{
    return home;
}

Haggle__Reply *live_call(const ProtobufCMessage *request, GError **error)
{
    g_autoptr(Client) client = client_connect(home, error);
    return client != NULL ? client_call(client, request, error) : NULL;
}

static Haggle__Reply *ping_once(unsigned seconds, GError **error)
{
    g_autoptr(Client) client = client_connect(home, error);
    if (client == NULL)
        return NULL;
    client_set_timeout(client, seconds);
    Haggle__Ping request = HAGGLE__PING__INIT;
    g_autoptr(Haggle__Reply) reply = client_call(client, &request.base, error);
    if (reply != NULL && reply->identity == NULL) {
        (void)REFUSE(error, INVALID, "what answers is not a Haggle pool");
        return NULL;
    }
    return g_steal_pointer(&reply);
}

Haggle__Reply *live_ping(double patience, GError **error)
{
    g_autoptr(GTimer) timer = g_timer_new();
    for (;;) {
        g_autoptr(GError) failure = NULL;
        double left = patience > 0 ? patience - g_timer_elapsed(timer, NULL) : PING_SECONDS;
        Haggle__Reply *reply = ping_once((unsigned)CLAMP(left + 1, 1, PING_SECONDS), &failure);
        if (reply != NULL)
            return reply;
        if (failure->domain == POOL_ERROR || !(g_timer_elapsed(timer, NULL) < patience)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        g_usleep((gulong)(G_USEC_PER_SEC * CLAMP(g_timer_elapsed(timer, NULL) / 10, 0.002, 0.25)));
    }
}
