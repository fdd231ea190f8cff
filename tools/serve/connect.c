#include "tools/serve/connect.h"

static char *home;

const GOptionEntry live_options[] = {
    {"home", 0, 0, G_OPTION_ARG_FILENAME, &home, "The pool's state folder (default: HAGGLE_HOME)", "DIR"},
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
