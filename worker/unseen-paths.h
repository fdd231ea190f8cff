/* Paths that jobs needed and this machine turned out not to have, although it is in their FileSystemDomain.
 *
 * Either the path is gone, and the job should be held, or this machine lacks a mount, and must not take and
 * hold one job after another. So the worker gives the job back, and for a while takes none of that user's
 * under the path. Only the last machine to try holds a job. */
#pragma once

#include "collector/rpc/client.h"

typedef struct UnseenPaths UnseenPaths;

UnseenPaths *unseen_new(void);
void unseen_free(UnseenPaths *unseen);

/* The empty path stands for all of the user's jobs. */
void unseen_add(UnseenPaths *unseen, const char *user, const char *path);
/* Seconds until the machine will next try a path again; infinite if there is none. */
double unseen_next_try(const UnseenPaths *unseen);

/* Adds the attributes that say what the machine now refuses, and returns the Requirements, which it takes
 * over, with a clause for them. */
const Expr *unseen_publish(const UnseenPaths *unseen, AdBuilder *slot, const Expr *requirements);

/* Asks the pool whether the path is the job's fault: no other machine of the domain is left to try, and
 * either some have tried or this one is the server's or the domain's own host. */
bool unseen_everywhere(Client *client, const Ad *machine, bool hosts_server, const char *user,
                       const char *path, bool *everywhere, GError **error);
