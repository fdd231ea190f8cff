#include "tools/serve/child-worker.h"

#include "worker/machine.h"
#include "worker/system.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    RESTART_MILLISECONDS = 1000
};

struct Companion {
    GStrv arguments;
    GPid server, worker; /* the second is 0 between two workers */
    guint restart;
    void (*done)(void *data); /* set once it is to stop */
    void *data;
};

static bool spawn_worker(Companion *companion, GError **error);

static void finish(Companion *companion)
{
    g_clear_handle_id(&companion->restart, g_source_remove);
    if (companion->done != NULL)
        companion->done(companion->data);
    g_strfreev(companion->arguments);
    g_free(companion);
}

static gboolean on_restart(void *data)
{
    Companion *companion = data;
    g_autoptr(GError) error = NULL;
    if (!spawn_worker(companion, &error)) {
        g_warning("cannot start the worker: %s", error->message);
        return G_SOURCE_CONTINUE;
    }
    companion->restart = 0;
    return G_SOURCE_REMOVE;
}

static void on_exit_of_worker(GPid worker G_GNUC_UNUSED, int status G_GNUC_UNUSED, void *data)
{
    Companion *companion = data;
    companion->worker = 0;
    if (companion->done != NULL) {
        finish(companion);
        return;
    }
    g_warning("the worker has exited; starting it again");
    companion->restart = g_timeout_add(RESTART_MILLISECONDS, on_restart, companion);
}

/* In the child. A SIGHUP must not end it before it can handle one. */
static void tie_to_server(void *data)
{
    const Companion *companion = data;
    (void)signal(SIGHUP, SIG_IGN);
    (void)signal(SIGTERM, SIG_DFL);
    system_restore_file_limit();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != companion->server)
        _exit(0);
}

static bool spawn_worker(Companion *companion, GError **error)
{
    if (!g_spawn_async(NULL, companion->arguments, NULL,
                       G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO, tie_to_server, companion,
                       &companion->worker, error))
        return false;
    g_child_watch_add(companion->worker, on_exit_of_worker, companion);
    return true;
}

Companion *companion_start(const char *home, const ConfigSources *sources, GError **error)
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
    Companion *companion = g_new(Companion, 1);
    *companion = (Companion){.arguments = g_strv_builder_end(words), .server = getpid()};
    if (spawn_worker(companion, error))
        return companion;
    finish(companion);
    return NULL;
}

void companion_reconfigure(Companion *companion)
{
    if (companion->worker != 0)
        kill(companion->worker, SIGHUP);
}

void companion_stop(Companion *companion, void (*done)(void *data), void *data)
{
    companion->done = done;
    companion->data = data;
    if (companion->worker != 0)
        kill(companion->worker, SIGTERM);
    else
        finish(companion);
}
