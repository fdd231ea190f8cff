/* Finds a job's processes after its starter has died, when they are no longer anyone's descendants.
 *
 * Each job has a random number, its tag, as its hard limit on file locks (RLIMIT_LOCKS). Linux does not
 * enforce that limit, shows it to everyone in /proc, and passes it on through fork(), exec() and setsid(),
 * whatever becomes of the environment and the descriptors. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* 0 if this process's own limit is too low to leave room for one. */
guint64 job_tag_new(void);
/* Tags the calling process. */
void job_tag_take(guint64 tag);
/* Kills every process that has the tag, with its descendants, and returns once they are gone. */
void job_tag_kill(guint64 tag);
