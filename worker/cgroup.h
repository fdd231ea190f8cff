/* Memory limits through version 2 of Linux's control groups. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A folder in which the worker may make memory cgroups, or NULL: its own cgroup if systemd delegated that,
 * else a new one at the top if it is root. Free with g_free(). */
char *cgroup_find_base(void);

bool cgroup_create(const char *path, gint64 memory_limit, GError **error);
/* The file in which a process writes 0 to move there. Free with g_free(). */
char *cgroup_members_file(const char *path);
/* Kills what is left in it. */
void cgroup_remove(const char *path);

/* Whether the kernel killed a process of the cgroup for want of memory. */
bool cgroup_ran_out_of_memory(const char *path);
