/* Finds a job's processes after its starter has died, when they are no longer anyone's descendants.
 *
 * Each job has a random number, its mark, as its hard limit on file locks (RLIMIT_LOCKS). Linux does not
 * enforce that limit, shows it to everyone in /proc, and passes it on through fork(), exec() and setsid(),
 * whatever becomes of the environment and the descriptors. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* 0 if this process's own limit is too low to leave room for one. */
guint64 mark_new(void);
/* Marks the calling process. */
void mark_take(guint64 mark);
/* Kills every process that has the mark, with its descendants, and returns once they are gone. */
void mark_kill(guint64 mark);
