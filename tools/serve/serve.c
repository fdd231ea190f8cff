#include "collector/rpc/home.h"
#include "server/daemon.h"
#include "tools/command/command.h"
#include "tools/command/config-options.h"
#include "tools/command/connect.h"
#include "tools/command/log.h"
#include "tools/serve/child-worker.h"
#include "worker/system.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/stat.h>

static gboolean with_worker;

static const GOptionEntry options[] = {
    {"with-worker", 0, 0, G_OPTION_ARG_NONE, &with_worker, "Also run jobs on this machine", NULL},
    G_OPTION_ENTRY_NULL,
};

/* Other users reach the socket through the folder, which is closed to them only if it is the user's own. */
static char *make_home(GError **error)
{
    const char *named = home_named(live_home());
    bool is_own = named == NULL && geteuid() != 0;
    g_autofree char *home = is_own ? home_of_user() : g_canonicalize_filename(named ?: SYSTEM_HOME, NULL);
    int mode = is_own ? 0700 : 0755;
    if (g_file_test(home, G_FILE_TEST_IS_DIR) ||
        (g_mkdir_with_parents(home, mode) == 0 && chmod(home, mode) == 0))
        return g_steal_pointer(&home);
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno), "%s: %s", home, g_strerror(errno));
    return NULL;
}

static void prepare_process(void)
{
    /* Each connection takes two descriptors. */
    system_raise_file_limit();
    /* A write that fails is an error to report, whatever its cause. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    log_start();
}

static gboolean on_hangup(void *daemon)
{
    daemon_reconfigure(*(Daemon **)daemon, NULL);
    return G_SOURCE_CONTINUE;
}

typedef struct {
    GMainLoop *loop;
    ChildWorker *child; /* NULL without a worker, and once it is stopping */
} Serving;

static void pass_on_reconfiguration(void *data)
{
    const Serving *serving = data;
    if (serving->child != NULL)
        child_worker_reconfigure(serving->child);
}

static void on_reconfigured(void *serving)
{
    g_idle_add_once(pass_on_reconfiguration, serving);
}

/* The worker needs the server to give its jobs back to. A second signal does not wait for that. */
static gboolean on_termination(void *data)
{
    Serving *serving = data;
    if (serving->child != NULL)
        child_worker_stop(g_steal_pointer(&serving->child), (GSourceOnceFunc)g_main_loop_quit, serving->loop);
    else
        g_main_loop_quit(serving->loop);
    return G_SOURCE_CONTINUE;
}

static bool run(int argc, char **argv, GError **error)
{
    if (!command_parse(&command_serve, (const GOptionEntry *[]){config_options, options, live_options, NULL},
                       &argc, &argv, error))
        return false;
    g_autofree char *home = make_home(error);
    if (home == NULL)
        return false;
    prepare_process();
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
    Serving serving = {.loop = loop};
    g_autoptr(Daemon) daemon = NULL;
    g_unix_signal_add(SIGHUP, on_hangup, &daemon);
    g_unix_signal_add(SIGTERM, on_termination, &serving);
    g_unix_signal_add(SIGINT, on_termination, &serving);
    ConfigSources config = config_options_given();
    daemon = daemon_start(&(DaemonOptions){home, config, on_reconfigured, &serving}, error);
    if (daemon == NULL || (with_worker && (serving.child = child_worker_start(home, &config, error)) == NULL))
        return false;
    g_main_loop_run(loop);
    g_message("stopping");
    return true;
}

const Command command_serve = {
    .name = "serve",
    .arguments = "[OPTION...]",
    .summary = "Run a live pool: its collector, job queue and negotiator",
    .example = "haggle serve --with-worker",
    .run = run,
};
