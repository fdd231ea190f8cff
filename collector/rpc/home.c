#include "collector/rpc/home.h"

#include <gio/gunixsocketaddress.h>

const char *home_named(const char *option)
{
    const char *home = option != NULL ? option : g_getenv("HAGGLE_HOME");
    return home != NULL && *home != '\0' ? home : NULL;
}

char *home_of_user(void)
{
    return g_build_filename(g_get_user_state_dir(), "haggle", NULL);
}

GSocketAddress *home_socket_address(int folder)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/" HOME_SOCKET, folder);
    return g_unix_socket_address_new(path);
}
