/* Measuring or appending to one event log, as its owner. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    uid_t uid;
    gid_t gid;
    GArray *groups; /* of gid_t; NULL to stay the same user */
    const char *path;
    const char *text; /* NULL only to measure */
    off_t size;       /* that the file had before the text was first tried; or, as a result, that it has */
    bool has_begun, has_ended;
    int failure; /* an errno, or 0 */
} LogTask;

/* For a child of the worker: it changes the effective user, and allocates nothing. Text that is in the file
 * already is not written again. */
void log_task_run(LogTask *task);
