/* The start of a job's first process. */
#pragma once

#include "worker/launch.h"

typedef struct Spawn Spawn;

/* Returns as soon as the child exists. It leads a new session, in the cgroup if that is not NULL, and dies
 * with the calling process. The launch must last until spawn_end(). One thread calls this, for one child at a
 * time, and has blocked the signals that it wants for itself. */
Spawn *spawn_begin(const Launch *launch, const char *cgroup, GPid *child, GError **error);
/* Whether the child has yet to run the command or fail. Until then, its memory is not the job's. */
bool spawn_is_pending(const Spawn *spawn);
/* For when the child is gone: frees the spawn, and says whether it got as far as running the command. If it
 * could not reach the job's folder, or a command that submit saw, *unseen is the shortest start of that path
 * which it could not. */
bool spawn_end(Spawn *spawn, char **unseen, GError **error);
