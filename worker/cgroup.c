#include "worker/cgroup.h"

#include "config/macros.h"
#include "worker/system.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define CGROUP_TOP "/sys/fs/cgroup"
#define DAEMONS "haggle-daemons"

static bool write_control(const char *path, const char *control, const char *text, GError **error)
{
    g_autofree char *file = g_build_filename(path, control, NULL);
    return system_write_text(file, text) || system_failure(error, "cannot write %s", file);
}

static bool make_folder(const char *path, GError **error)
{
    return mkdir(path, 0755) == 0 || errno == EEXIST || system_failure(error, "cannot make %s", path);
}

/* The cgroup that the worker was started in. */
static char *own_cgroup(void)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/proc/self/cgroup", &text, NULL, NULL) || !g_str_has_prefix(text, "0::"))
        return NULL;
    if (g_str_has_suffix(g_strchomp(text), "/" DAEMONS))
        *strrchr(text, '/') = '\0';
    return g_strconcat(CGROUP_TOP, text + strlen("0::"), NULL);
}

static bool is_delegated(const char *path)
{
    return getxattr(path, "user.delegate", NULL, 0) > 0 || getxattr(path, "trusted.delegate", NULL, 0) > 0;
}

static bool runs_this_program(const char *process)
{
    g_autofree char *link = g_strconcat("/proc/", process, "/exe", NULL);
    g_autofree char *theirs = g_file_read_link(link, NULL);
    g_autofree char *ours = g_file_read_link("/proc/self/exe", NULL);
    return theirs != NULL && g_strcmp0(theirs, ours) == 0;
}

/* A cgroup that limits its children may hold no process itself. Other programs are not the worker's to move,
 * so a cgroup that has any stays unusable. */
static void move_processes_to_leaf(const char *path)
{
    g_autofree char *leaf = g_build_filename(path, DAEMONS, NULL);
    g_autofree char *list = cgroup_members_file(path);
    g_autofree char *text = NULL;
    if (!make_folder(leaf, NULL) || !g_file_get_contents(list, &text, NULL, NULL))
        return;
    g_auto(GStrv) processes = macro_split_list(text);
    for (GStrv process = processes; *process != NULL; process++)
        if (runs_this_program(*process))
            write_control(leaf, "cgroup.procs", *process, NULL);
}

char *cgroup_find_base(void)
{
    g_autofree char *base = own_cgroup();
    if (base == NULL || access(CGROUP_TOP "/cgroup.controllers", F_OK) != 0)
        return NULL;
    if (is_delegated(base)) {
        move_processes_to_leaf(base);
    } else {
        g_free(base);
        base = g_strdup(CGROUP_TOP "/haggle");
    }
    bool usable = make_folder(base, NULL) && write_control(base, "cgroup.subtree_control", "+memory", NULL);
    return usable ? g_steal_pointer(&base) : NULL;
}

bool cgroup_create(const char *path, gint64 memory_limit, GError **error)
{
    g_autofree char *limit = g_strdup_printf("%" G_GINT64_FORMAT, memory_limit);
    if (!make_folder(path, error) || !write_control(path, "memory.max", limit, error))
        return false;
    /* A kernel that does not account swap lacks this control. */
    write_control(path, "memory.swap.max", "0", NULL);
    return write_control(path, "memory.oom.group", "1", error);
}

char *cgroup_members_file(const char *path)
{
    return g_build_filename(path, "cgroup.procs", NULL);
}

void cgroup_remove(const char *path)
{
    write_control(path, "cgroup.kill", "1", NULL);
    rmdir(path);
}

bool cgroup_ran_out_of_memory(const char *path)
{
    g_autofree char *events = g_build_filename(path, "memory.events", NULL);
    return system_read_figure(events, "oom_kill ") > 0;
}
