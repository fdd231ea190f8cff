/* How long jobs may go on without word from the server. The worker renews the lease, and starters read it
 * from shared memory, so that jobs stop in time even if the worker hangs. */
#pragma once

#include <glib.h>

/* Times on system_clock(). */
typedef struct {
    _Atomic double stop_at; /* SIGTERM */
    _Atomic double kill_at; /* SIGKILL */
} Lease;

/* An expired lease, and a descriptor to pass on to lease_open(). It lasts as long as the process. */
Lease *lease_new(int *descriptor, GError **error);
Lease *lease_open(int descriptor, GError **error);

/* The server acknowledged an ad of this lifetime, which was sent at `sent`. */
void lease_renew(Lease *lease, double sent, double lifetime);
