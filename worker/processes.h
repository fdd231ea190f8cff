/* A job's processes, as /proc shows them. Its starter is their subreaper, so they are the starter's
 * descendants even after they leave the job's process group or their parent dies. */
#pragma once

#include <glib.h>
#include <stdbool.h>

void descendants_signal(int signal, GPid except_group);

/* Bytes of memory that no file backs. Pages that they share count once if the sum is over `limit`. */
gint64 descendants_memory(gint64 limit);
/* Adds the seconds that they have used, with those of the children that they have reaped. */
void descendants_add_cpu(double *user, double *system);
