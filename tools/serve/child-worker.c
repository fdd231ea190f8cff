#include "tools/serve/child-worker.h"

#include "worker/machine.h"
#include "worker/system.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    RESTART_MILLISECONDS = 1000
};

struct ChildWorker {
    GStrv arguments;
    GPid server, worker; /* the second is 0 between two workers */
    guint restart;
    void (*done)(void *data); /* set once it is to stop */
    void *data;
};

static bool spawn_worker(ChildWorker *child, GError **error);

static void finish(ChildWorker *child)
{
    g_clear_handle_id(&child->restart, g_source_remove);
    if (child->done != NULL)
        child->done(child->data);
    g_strfreev(child->arguments);
    g_free(child);
}

static gboolean on_restart(void *data)
{
    ChildWorker *child = data;
    g_autoptr(GError) error = NULL;
    if (!spawn_worker(child, &error)) {
        g_warning("cannot start the worker: %s", error->message);
        return G_SOURCE_CONTINUE;
    }
    child->restart = 0;
    return G_SOURCE_REMOVE;
}

static void on_exit_of_worker(GPid worker G_GNUC_UNUSED, int status G_GNUC_UNUSED, void *data)
{
    ChildWorker *child = data;
    child->worker = 0;
    if (child->done != NULL) {
        finish(child);
        return;
    }
    g_warning("the worker has exited; starting it again");
    child->restart = g_timeout_add(RESTART_MILLISECONDS, on_restart, child);
}

/* In the child. A SIGHUP must not end it before it can handle one. */
static void tie_to_server(void *data)
{
    const ChildWorker *child = data;
    (void)signal(SIGHUP, SIG_IGN);
    (void)signal(SIGTERM, SIG_DFL);
    system_restore_file_limit();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != child->server)
        _exit(0);
}

static bool spawn_worker(ChildWorker *child, GError **error)
{
    if (!g_spawn_async(NULL, child->arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO,
                       tie_to_server, child, &child->worker, error))
        return false;
    g_child_watch_add(child->worker, on_exit_of_worker, child);
    return true;
}

ChildWorker *child_worker_start(const char *home, const ConfigSources *sources, GError **error)
{
    g_autoptr(Config) config = config_load(sources, error);
    g_autoptr(ConstAd) machine = config != NULL ? machine_describe(config, NULL, error) : NULL;
    if (machine == NULL)
        return NULL;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "/proc/self/exe", "haggle", "worker", "--beside-server", "--home", home,
                            NULL);
    if (sources->path != NULL)
        g_strv_builder_add_many(words, "--config", sources->path, NULL);
    if (sources->run_commands)
        g_strv_builder_add(words, "--run-config-commands");
    for (const char *const *setting = sources->settings; setting != NULL && *setting != NULL; setting++)
        g_strv_builder_add_many(words, "--set", *setting, NULL);
    ChildWorker *child = g_new(ChildWorker, 1);
    *child = (ChildWorker){.arguments = g_strv_builder_end(words), .server = getpid()};
    if (spawn_worker(child, error))
        return child;
    finish(child);
    return NULL;
}

void child_worker_reconfigure(ChildWorker *child)
{
    if (child->worker != 0)
        kill(child->worker, SIGHUP);
}

void child_worker_stop(ChildWorker *child, void (*done)(void *data), void *data)
{
    child->done = done;
    child->data = data;
    if (child->worker != 0)
        kill(child->worker, SIGTERM);
    else
        finish(child);
}
