/* The accounts that jobs run under. A directory may be slow to ask, so an answer is used for a second. One
 * thread uses these. */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct {
    char *name, *home;
    uid_t uid;
    gid_t gid;
    GArray *groups; /* private */
} JobUser;

/* NULL if this process cannot run jobs as that user. Borrowed until the next call. */
JobUser *user_find(const char *name);
/* Of gid_t; borrowed from the user. */
GArray *user_groups(JobUser *user);
