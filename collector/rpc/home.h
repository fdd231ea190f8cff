/* Where a pool keeps its state and its socket. */
#pragma once

#include <gio/gio.h>

#define SYSTEM_HOME "/var/lib/haggle"
#define HOME_SOCKET "socket"

/* `option` if not NULL, else HAGGLE_HOME, else NULL. */
const char *home_named(const char *option);
/* The user's own pool. Free with g_free(). */
char *home_of_user(void);

/* The socket in the folder that is open as `folder`, which must stay open while the address is in use. Going
 * through the descriptor lifts the 107-byte limit on a socket's path. */
GSocketAddress *home_socket_address(int folder);
