/* The negotiator's process, as condor_master starts and stops it: its user, its signals and its threads. */
#include "build-config.h"
#include "htcondor/account-edits.h"
#include "htcondor/master.h"

#include <errno.h>
#include <glib-unix.h>
#include <glib/gstdio.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <syslog.h>
#include <unistd.h>

enum {
    MAX_CLIENTS = 256,
    MAX_WAITING_CLIENTS = 256,
    PAUSE_MICROSECONDS = 100000,
};

static bool find_daemon_user(const Config *config, uid_t *user, gid_t *group, GError **error)
{
    g_autofree char *ids = g_strdup(g_getenv("CONDOR_IDS"));
    if (ids == NULL && !config_get_string(config, "CONDOR_IDS", &ids, error))
        return false;
    const struct passwd *condor = ids == NULL ? getpwnam("condor") : NULL;
    g_auto(GStrv) parts = g_strsplit(ids != NULL ? ids : "", ".", 2);
    guint64 numbers[2] = {condor != NULL ? condor->pw_uid : 0, condor != NULL ? condor->pw_gid : 0};
    if (condor == NULL && (g_strv_length(parts) != 2 ||
                           !g_ascii_string_to_unsigned(parts[0], 10, 0, INT32_MAX, &numbers[0], NULL) ||
                           !g_ascii_string_to_unsigned(parts[1], 10, 0, INT32_MAX, &numbers[1], NULL)))
        return CEDAR_REFUSE(error, INVALID,
                            "started as root, Haggle needs a user named condor, or CONDOR_IDS as UID.GID");
    *user = (uid_t)numbers[0];
    *group = (gid_t)numbers[1];
    return true;
}

/* Like HTCondor's daemons, it keeps root as the real user, to read keys and tokens with. */
static bool become_daemon_user(const Config *config, GError **error)
{
    uid_t user = 0;
    gid_t group = 0;
    if (geteuid() != 0)
        return true;
    if (!find_daemon_user(config, &user, &group, error))
        return false;
    const struct passwd *entry = getpwuid(user);
    if ((entry != NULL ? initgroups(entry->pw_name, group) : setgroups(1, &group)) == 0 &&
        setegid(group) == 0 && seteuid(user) == 0)
        return true;
    return CEDAR_REFUSE(error, INVALID, "cannot become user %u: %s", user, g_strerror(errno));
}

/* Other threads may be waiting on peers, so the process ends without them. The lock keeps them from changing
 * the accounts or advertising again. */
static G_GNUC_NORETURN void stop(Negotiator *negotiator, bool graceful)
{
    cedar_listener_unlink(negotiator->listener);
    g_mutex_lock(&negotiator->lock);
    if (graceful)
        negotiator_withdraw_ad(negotiator);
    if (negotiator->pid_file != NULL)
        g_unlink(negotiator->pid_file);
    g_message("Stopped");
    _exit(EXIT_SUCCESS);
}

static gboolean on_signal(int descriptor, G_GNUC_UNUSED GIOCondition condition, gpointer negotiator)
{
    struct signalfd_siginfo received;
    if (read(descriptor, &received, sizeof received) != sizeof received)
        return G_SOURCE_CONTINUE;
    if (received.ssi_signo != SIGHUP)
        stop(negotiator, received.ssi_signo != SIGQUIT);
    negotiator_reconfigure(negotiator);
    return G_SOURCE_CONTINUE;
}

/* Before any thread starts, so that all of them have the signals blocked. */
static void watch_signals(Negotiator *negotiator)
{
    static const int watched[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
        sigaddset(&set, watched[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    g_unix_fd_add(signalfd(-1, &set, SFD_CLOEXEC), G_IO_IN, on_signal, negotiator);
    /* A new master would start a second negotiator beside this one. */
    if (g_getenv("CONDOR_INHERIT") != NULL)
        prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static gboolean on_connection(G_GNUC_UNUSED int descriptor, G_GNUC_UNUSED GIOCondition condition,
                              gpointer data)
{
    GThreadPool *clients = data;
    const Negotiator *negotiator = clients->user_data;
    g_autoptr(GSocket) connection = g_socket_accept(cedar_listener_socket(negotiator->listener), NULL, NULL);
    if (connection == NULL) /* most likely out of descriptors, and the socket stays readable */
        g_usleep(PAUSE_MICROSECONDS);
    else if (g_thread_pool_unprocessed(clients) < MAX_WAITING_CLIENTS)
        g_thread_pool_push(clients, g_steal_pointer(&connection), NULL);
    return G_SOURCE_CONTINUE;
}

static bool announce(Negotiator *negotiator, GError **error)
{
    const Setup *setup = negotiator->setup;
    g_autofree char *address = cedar_listener_address(negotiator->listener);
    g_message("Haggle %s is the negotiator %s at %s, as process %d", PACKAGE_VERSION, setup->name, address,
              (int)getpid());
    g_autofree char *text = g_strconcat(address, "\n" CEDAR_VERSION "\n", NULL);
    g_autofree char *pid = g_strdup_printf("%d\n", (int)getpid());
    return (setup->address_file == NULL || g_file_set_contents(setup->address_file, text, -1, error)) &&
           (negotiator->pid_file == NULL || g_file_set_contents(negotiator->pid_file, pid, -1, error));
}

/* A further negotiator often has a SPOOL of its own, inside the first one's. */
static void make_own_spool(const Negotiator *negotiator)
{
    g_autofree char *spool = config_expand(negotiator->setup->config, "SPOOL", NULL);
    if (negotiator->sources.local_name != NULL && spool != NULL)
        g_mkdir(spool, 0755);
}

static void start_threads(Negotiator *negotiator, const Master *master)
{
    negotiator->monitor = self_monitor_start(steady_clock());
    g_thread_unref(g_thread_new("updates", negotiator_run_updates, negotiator));
    g_thread_unref(g_thread_new("cycles", negotiator_run_cycles, negotiator));
    if (master->address != NULL)
        master_keep_informed(master, negotiator);
}

static bool serve(Negotiator *negotiator, const Master *master, GError **error)
{
    const Setup *setup = negotiator->setup;
    setup_log_warnings(setup);
    make_own_spool(negotiator);
    negotiator->ledger = state_load(setup, negotiator->issued, error);
    if (negotiator->ledger == NULL || !state_save(setup, negotiator->ledger, negotiator->issued, error))
        return false;
    negotiator_watch_leases(negotiator);
    negotiator->listener = cedar_listener_new(setup->security->network, &negotiator->place, error);
    if (negotiator->listener == NULL || !announce(negotiator, error))
        return false;
    g_unix_fd_add(g_socket_get_fd(cedar_listener_socket(negotiator->listener)), G_IO_IN, on_connection,
                  g_thread_pool_new(negotiator_serve, negotiator, MAX_CLIENTS, false, NULL));
    start_threads(negotiator, master);
    for (;;)
        g_main_context_iteration(NULL, true);
}

/* Under the master, standard error goes nowhere, so a failure to start is written where it will be found. */
static void record_failure(const Negotiator *negotiator, const Config *config, const GError *failure)
{
    g_autofree char *path = config != NULL ? config_expand(config, "NEGOTIATOR_LOG", NULL) : NULL;
    int log = negotiator->log_to_terminal ? -1 : log_file_open(path, 0);
    if (log < 0) {
        if (g_getenv("CONDOR_INHERIT") != NULL)
            syslog(LOG_DAEMON | LOG_ERR, "haggle htcondor cannot start: %s", failure->message);
        return;
    }
    dup2(log, STDERR_FILENO);
    close(log);
    g_warning("cannot start: %s", failure->message);
}

static void inherit(Negotiator *negotiator, const Master *master)
{
    /* The master's children take one another to know its session, and try it before any other. */
    negotiator->family = master->session;
    negotiator->place.socket = master->socket;
    if (master->socket_path != NULL)
        negotiator->place.socket_name = master->socket_path;
}

bool negotiator_start(Negotiator *negotiator, GError **error)
{
    const Master *master = master_inherit();
    inherit(negotiator, master);
    int terminal = dup(STDERR_FILENO);
    g_autoptr(Config) config = config_load(&negotiator->sources, error);
    if (config != NULL && become_daemon_user(config, error)) {
        watch_signals(negotiator);
        negotiator->setup = setup_new(&config, negotiator->sources.local_name, error);
    }
    if (negotiator->setup != NULL) {
        negotiator_open_log(negotiator, negotiator->setup);
        serve(negotiator, master, error);
    }
    record_failure(negotiator, negotiator->setup != NULL ? negotiator->setup->config : config, *error);
    dup2(terminal, STDERR_FILENO);
    return false;
}
