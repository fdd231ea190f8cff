#include "worker/cleaner.h"

#include "worker/cgroup.h"
#include "worker/job-tag.h"
#include "worker/scratch.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    RESTART_MILLISECONDS = 1000
};

/* A worker has one. */
static struct {
    char *folder;
    int input; /* never written to: it closes when the worker dies */
} cleaner;

void clean_up_claim(const ClaimFile *file)
{
    ClaimNotes notes = claim_file_read_notes(file);
    g_autoptr(Haggle__Finish) end = claim_file_read_end(file);
    /* A starter writes the end only once every process is gone. */
    if (end == NULL)
        job_tag_kill(notes.tag);
    if (*notes.cgroup != '\0')
        cgroup_remove(notes.cgroup);
    if (*notes.scratch != '\0')
        scratch_remove(notes.scratch, notes.user, notes.group);
}

static gboolean spawn_cleaner(void *data);

static void on_cleaner_exit(GPid process G_GNUC_UNUSED, int status G_GNUC_UNUSED, void *data)
{
    close(cleaner.input);
    g_timeout_add(RESTART_MILLISECONDS, spawn_cleaner, data);
}

/* What kills the worker's process group spares it. */
static void leave_session(void *data G_GNUC_UNUSED)
{
    setsid();
}

static gboolean spawn_cleaner(void *data)
{
    char *arguments[] = {"/proc/self/exe", "haggle", "worker", "--cleaner", cleaner.folder, NULL};
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_CLOEXEC_PIPES;
    g_autoptr(GError) error = NULL;
    GPid process = 0;
    if (g_spawn_async_with_pipes(NULL, arguments, NULL, flags, leave_session, NULL, &process, &cleaner.input,
                                 NULL, NULL, &error)) {
        g_child_watch_add(process, on_cleaner_exit, data);
    } else {
        g_warning("cannot start the cleaner: %s", error->message);
        g_timeout_add(RESTART_MILLISECONDS, spawn_cleaner, data);
    }
    return G_SOURCE_REMOVE;
}

void cleaner_start(const char *folder)
{
    cleaner.folder = g_strdup(folder);
    spawn_cleaner(NULL);
}

/* Files that are locked have a starter, which may take long over its job, so the others come first. */
static void clean_up_folder(const char *folder, bool wait)
{
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    for (const char *name; names != NULL && (name = g_dir_read_name(names)) != NULL;) {
        ClaimFile *file = claim_file_open(folder, name, wait);
        if (file == NULL)
            continue;
        clean_up_claim(file);
        claim_file_close(file, false);
    }
}

void cleaner_run(const char *folder)
{
    prctl(PR_SET_NAME, "haggle-cleaner");
    char nothing = 0;
    while (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &nothing, 1)) > 0)
        continue;
    clean_up_folder(folder, false);
    clean_up_folder(folder, true);
}
