#include "worker/job-tag.h"

#include "worker/system.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <unistd.h>

/* No limit that a person sets is as large as this. */
static const guint64 LEAST_MARK = G_GUINT64_CONSTANT(1) << 48;

enum {
    /* On a busy machine, some process ends during every search. */
    MAX_DOUBTFUL_SEARCHES = 1000
};

guint64 job_tag_new(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_LOCKS, &limit) != 0 || limit.rlim_max <= 2 * LEAST_MARK)
        return 0;
    return LEAST_MARK + system_random() % (MIN(limit.rlim_max, G_MAXINT64) - LEAST_MARK);
}

void job_tag_take(guint64 tag)
{
    if (tag != 0)
        setrlimit(RLIMIT_LOCKS, &(struct rlimit){tag, tag});
}

/* Processes are held by pidfd, so that no signal reaches another that has taken over an id. */
typedef struct {
    char *column;      /* the tag, as the hard limit's column shows it */
    GHashTable *found; /* from an id to its pidfd */
    GHashTable *ended; /* ids of the job's processes that wait only to be reaped */
    /* Ids that are not the job's, as far as `found` goes. Passing over them makes a repeated search quick
     * enough to catch a process that keeps moving to a new id. */
    GHashTable *others;
} TaggedProcesses;

static bool has_ended(int process, int milliseconds)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, milliseconds)) != 0;
}

static bool has_found_parent(const TaggedProcesses *search, GPid id)
{
    if (g_hash_table_size(search->found) == 0)
        return false;
    g_autofree char *path = g_strdup_printf("/proc/%d/status", id);
    void *parent = GINT_TO_POINTER(system_read_figure(path, "\nPPid:")), *process = NULL;
    return g_hash_table_lookup_extended(search->found, parent, NULL, &process) &&
           !has_ended(GPOINTER_TO_INT(process), 0);
}

/* Stops the process if it is the job's, which keeps its children attached to it. Returns whether it may have
 * made one that this search has not listed. */
static bool examine(TaggedProcesses *search, GPid id)
{
    int process = pidfd_open(id, 0);
    if (process < 0)
        return errno == ESRCH;
    g_autofree char *path = g_strdup_printf("/proc/%d/limits", id);
    g_autofree char *limits = NULL;
    bool vanished = !g_file_get_contents(path, &limits, NULL, NULL) || *limits == '\0';
    bool is_ours = !vanished && (strstr(limits, search->column) != NULL || has_found_parent(search, id));
    if (is_ours && !has_ended(process, 0) && pidfd_send_signal(process, SIGSTOP, NULL, 0) == 0) {
        g_hash_table_insert(search->found, GINT_TO_POINTER(id), GINT_TO_POINTER(process));
        g_hash_table_remove_all(search->others);
        return true;
    }
    close(process);
    if (!vanished && !is_ours)
        g_hash_table_add(search->others, GINT_TO_POINTER(id));
    return vanished || (is_ours && g_hash_table_add(search->ended, GINT_TO_POINTER(id)));
}

/* Returns whether it must be done again. */
static bool search_once(TaggedProcesses *search)
{
    bool doubtful = false;
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    for (const char *name; processes != NULL && (name = g_dir_read_name(processes)) != NULL;) {
        GPid id = (GPid)strtol(name, NULL, 10);
        if (id > 1 && !g_hash_table_contains(search->found, GINT_TO_POINTER(id)) &&
            !g_hash_table_contains(search->others, GINT_TO_POINTER(id)))
            doubtful |= examine(search, id);
    }
    return doubtful;
}

static void kill_process(void *id G_GNUC_UNUSED, void *process, void *data G_GNUC_UNUSED)
{
    pidfd_send_signal(GPOINTER_TO_INT(process), SIGKILL, NULL, 0);
}

static gboolean await_process(void *id G_GNUC_UNUSED, void *process, void *data G_GNUC_UNUSED)
{
    has_ended(GPOINTER_TO_INT(process), -1);
    close(GPOINTER_TO_INT(process));
    return TRUE;
}

void job_tag_kill(guint64 tag)
{
    if (tag == 0)
        return;
    g_autofree char *column = g_strdup_printf(" %-20" G_GUINT64_FORMAT " locks", tag);
    g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) ended = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) others = g_hash_table_new(NULL, NULL);
    TaggedProcesses search = {column, found, ended, others};
    do {
        for (int i = 0; i < MAX_DOUBTFUL_SEARCHES && search_once(&search); i++)
            continue;
        g_hash_table_foreach(found, kill_process, NULL);
    } while (g_hash_table_foreach_remove(found, await_process, NULL) > 0);
}
