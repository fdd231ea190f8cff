/* The start of a job's first process. */
#pragma once

#include "worker/become-job.h"

typedef struct Spawn Spawn;

/* Returns as soon as the child exists. It leads a new session, in the cgroup if that is not NULL, and dies
 * with the calling process. The launch must last until spawn_end(). One thread calls this, for one child at a
 * time, and has blocked the signals that it wants for itself. */
Spawn *spawn_begin(const Launch *launch, JobStep step, const char *cgroup, GPid *child, GError **error);
/* Whether the child has yet to run the command or fail. Until then, its memory is not the job's. */
bool spawn_is_pending(const Spawn *spawn);
/* Whether it has run the command, or was killed before that. */
bool spawn_has_succeeded(const Spawn *spawn);
/* For when the child is gone: frees the spawn, and says whether the child told of no failure. */
bool spawn_end(Spawn *spawn, ChildFailure *failure, GError **error);
