#include "worker/starter-process.h"

#include "worker/cleaner.h"
#include "worker/starter.h"
#include "worker/system.h"

#include <gio/gunixoutputstream.h>
#include <glib-unix.h>
#include <sys/socket.h>
#include <unistd.h>

struct StarterProcess {
    const StarterSetup *setup;
    const ClaimFile *file;
    GPid id; /* 0 once it has been reaped */
    GOutputStream *orders;
    guint watch; /* of the same socket; 0 once the starter has closed it */
    bool busy, has_begun;
};

static void end_run(StarterProcess *starter)
{
    starter->busy = false;
    starter->setup->on_end(starter->setup->data);
}

static void clean_up_in_thread(GTask *task, void *source G_GNUC_UNUSED, void *file,
                               GCancellable *cancel G_GNUC_UNUSED)
{
    clean_up_claim(file);
    g_task_return_boolean(task, TRUE);
}

static void on_swept(GObject *source G_GNUC_UNUSED, GAsyncResult *result G_GNUC_UNUSED, void *starter)
{
    end_run(starter);
}

static void on_exit_while_busy(GPid id G_GNUC_UNUSED, int status, void *data)
{
    StarterProcess *starter = data;
    starter->id = 0;
    if (status == 0) {
        end_run(starter);
        return;
    }
    /* Cleaning up may take long, and the other jobs' lease must be renewed meanwhile. */
    g_autoptr(GTask) task = g_task_new(NULL, NULL, on_swept, starter);
    g_task_set_task_data(task, (void *)starter->file, NULL);
    g_task_run_in_thread(task, clean_up_in_thread);
}

static gboolean on_answer(int socket, GIOCondition condition G_GNUC_UNUSED, void *data)
{
    StarterProcess *starter = data;
    char news = 0;
    if (TEMP_FAILURE_RETRY(read(socket, &news, 1)) == 1) {
        starter->has_begun = news == STARTER_JOB_HAS_BEGUN;
        if (starter->has_begun)
            starter->setup->on_beginning(starter->setup->data);
        else
            end_run(starter);
        return G_SOURCE_CONTINUE;
    }
    starter->watch = 0;
    if (starter->busy)
        g_child_watch_add(starter->id, on_exit_while_busy, starter);
    return G_SOURCE_REMOVE;
}

static void prepare_starter(void *data G_GNUC_UNUSED)
{
    system_restore_file_limit();
}

StarterProcess *starter_process_new(const StarterSetup *setup, const ClaimFile *file, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        system_failure(error, "cannot make a socket");
        return NULL;
    }
    g_autoptr(GOutputStream) orders = g_unix_output_stream_new(ends[0], TRUE);
    const char *arguments[] = {"/proc/self/exe",    "haggle",           "worker", "--starter",
                               setup->scratch_base, setup->cgroup_base, NULL};
    const int sources[] = {ends[1], file->descriptor, setup->lease};
    const int targets[] = {STARTER_ORDERS, STARTER_CLAIM_FILE, STARTER_LEASE};
    GPid id = 0;
    bool spawned = g_spawn_async_with_pipes_and_fds(
        NULL, arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO, prepare_starter, NULL,
        -1, -1, -1, sources, targets, G_N_ELEMENTS(sources), &id, NULL, NULL, NULL, error);
    close(ends[1]);
    if (!spawned)
        return NULL;
    StarterProcess *starter = g_new(StarterProcess, 1);
    *starter = (StarterProcess){.setup = setup, .file = file, .id = id, .orders = g_steal_pointer(&orders)};
    starter->watch = g_unix_fd_add(ends[0], G_IO_IN, on_answer, starter);
    return starter;
}

static void on_exit_while_idle(GPid id G_GNUC_UNUSED, int status G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
}

void starter_process_free(StarterProcess *starter)
{
    g_assert(!starter->busy);
    g_clear_handle_id(&starter->watch, g_source_remove);
    g_object_unref(starter->orders);
    if (starter->id != 0)
        g_child_watch_add(starter->id, on_exit_while_idle, NULL);
    g_free(starter);
}

bool starter_process_is_ready(const StarterProcess *starter)
{
    return starter->watch != 0 && !starter->busy;
}

bool starter_process_is_busy(const StarterProcess *starter)
{
    return starter->busy;
}

bool starter_process_has_begun(const StarterProcess *starter)
{
    return starter->has_begun;
}

/* If a write fails, on_answer() is about to find the socket closed. */
void starter_process_run(StarterProcess *starter, const Haggle__Claim *claim)
{
    g_assert(starter_process_is_ready(starter));
    starter->busy = true;
    message_write(starter->orders, &claim->base, NULL);
}

void starter_process_order(StarterProcess *starter, Haggle__Claim__State state, const char *signal)
{
    Haggle__Claim message = HAGGLE__CLAIM__INIT;
    message.state = state;
    message.signal = (char *)signal;
    if (starter->busy)
        message_write(starter->orders, &message.base, NULL);
}
