/* haggle htcondor: the negotiator of an HTCondor pool. */
#include "htcondor/accountant-log.h"
#include "htcondor/negotiator.h"
#include "tools/command/command.h"
#include "tools/command/log.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

/* HTCondor's negotiator has to write the file too. */
static bool give_to_folders_owner(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    struct stat place;
    if (geteuid() != 0 || (stat(folder, &place) == 0 && lchown(path, place.st_uid, place.st_gid) == 0))
        return true;
    return CEDAR_REFUSE(
        error, INVALID,
        "%s is written, but cannot be given to the owner of its folder: %s. Let HTCondor's user "
        "write it before its negotiator starts",
        path, g_strerror(errno));
}

static bool export_accounts(Negotiator *negotiator, const char *path, GError **error)
{
    g_autoptr(Config) config = config_load(&negotiator->sources, error);
    g_autoptr(Setup) setup =
        config != NULL ? setup_new(&config, negotiator->sources.local_name, error) : NULL;
    if (setup == NULL)
        return false;
    if (!state_is_stored(setup)) {
        g_set_error(error, CEDAR_ERROR, CEDAR_ERROR_INVALID, "there are no accounts in %s",
                    account_files_current(&setup->accounts));
        return false;
    }
    g_autoptr(Ledger) ledger = state_load(setup, negotiator->issued, error);
    if (ledger == NULL)
        return false;
    g_autoptr(GString) log = accountant_log_new(ledger, true);
    if (g_str_equal(path, "-")) {
        output_drain(log);
        return true;
    }
    return g_file_set_contents(path, log->str, (gssize)log->len, error) && give_to_folders_owner(path, error);
}

/* The arguments of HTCondor's daemons that are not simply a member of the negotiator. */
typedef struct {
    char *name, *log_folder, *log_ending, *socket_name;
    int port, minutes;
} DaemonArguments;

static void add_setting(GStrvBuilder *settings, const Negotiator *negotiator, const char *start,
                        const char *value)
{
    /* With the strongest prefix, so that no line of the configuration comes first. */
    const char *local_name = negotiator->sources.local_name;
    g_autofree char *line =
        g_strconcat(local_name != NULL ? local_name : "NEGOTIATOR", ".", start, value, NULL);
    if (value != NULL)
        g_strv_builder_add(settings, line);
}

static gboolean end_run(G_GNUC_UNUSED gpointer unused)
{
    kill(getpid(), SIGTERM);
    return G_SOURCE_REMOVE;
}

static bool apply_arguments(Negotiator *negotiator, const DaemonArguments *given, GError **error)
{
    if (given->port < 0 || given->port > UINT16_MAX)
        return usage_error(error, "--port takes a number up to %d", UINT16_MAX);
    if (given->socket_name != NULL &&
        !g_regex_match_simple("^\\w[\\w.-]*\\z", given->socket_name, G_REGEX_RAW, 0))
        return usage_error(error, "--sock takes a name of letters, digits, '_', '-' and '.'");
    negotiator->place = (ListenerPlace){.socket_name = given->socket_name, .port = (uint16_t)given->port};
    g_autoptr(GStrvBuilder) settings = g_strv_builder_new();
    add_setting(settings, negotiator, "NEGOTIATOR_NAME = ", given->name);
    add_setting(settings, negotiator, "LOG = ", given->log_folder);
    add_setting(settings, negotiator, "NEGOTIATOR_LOG = $(NEGOTIATOR_LOG).", given->log_ending);
    negotiator->sources.settings = (const char *const *)g_strv_builder_end(settings);
    if (given->minutes > 0)
        g_timeout_add_seconds(60 * (guint)MIN(given->minutes, G_MAXINT / 60000), end_run, NULL);
    return true;
}

static bool run(int argc, char **argv, GError **error)
{
    static Negotiator negotiator = {.sources = {.run_commands = true, .in_htcondor_pool = true}};
    static DaemonArguments given;
    g_autofree char *export_path = NULL;
    gboolean to_terminal = false, ignored = false;
    const GOptionEntry entries[] = {
        {"config", 'c', 0, G_OPTION_ARG_FILENAME, &negotiator.sources.path,
         "The pool's configuration, if not where HTCondor finds it", "FILE"},
        {"local-name", 0, 0, G_OPTION_ARG_FILENAME, &negotiator.sources.local_name,
         "Be a further negotiator, and prefer knobs that start with NAME.", "NAME"},
        {"name", 'n', 0, G_OPTION_ARG_FILENAME, &given.name, "In place of NEGOTIATOR_NAME", "NAME"},
        {"sock", 0, 0, G_OPTION_ARG_FILENAME, &given.socket_name, "The name behind the shared port", "NAME"},
        {"port", 'p', 0, G_OPTION_ARG_INT, &given.port, "Listen on this port, and not behind the shared one",
         "PORT"},
        {"log", 'l', 0, G_OPTION_ARG_FILENAME, &given.log_folder, "In place of LOG", "DIR"},
        {"append", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &given.log_ending, NULL, "TEXT"},
        {"log-ending", 'a', 0, G_OPTION_ARG_FILENAME, &given.log_ending,
         "Add a dot and this to the log's name", "TEXT"},
        {"terminal", 't', 0, G_OPTION_ARG_NONE, &to_terminal, "Log to standard error, not to NEGOTIATOR_LOG",
         NULL},
        {"pidfile", 0, 0, G_OPTION_ARG_FILENAME, &negotiator.pid_file, "Keep the process id in this file",
         "FILE"},
        {"runfor", 'r', 0, G_OPTION_ARG_INT, &given.minutes, "Stop after this time", "MINUTES"},
        {"foreground", 'f', 0, G_OPTION_ARG_NONE, &ignored, "Stay in the foreground, as it always does",
         NULL},
        {"quiet", 'q', G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &ignored, NULL, NULL},
        {"export-accounts", 0, 0, G_OPTION_ARG_FILENAME, &export_path,
         "Only write the accounts as an Accountantnew.log for HTCondor's negotiator", "FILE"},
        G_OPTION_ENTRY_NULL,
    };
    const GOptionEntry *const tables[] = {entries, NULL};
    if (!command_parse(&command_htcondor, tables, &argc, &argv, error) ||
        !apply_arguments(&negotiator, &given, error))
        return false;
    log_start();
    negotiator.log_to_terminal = to_terminal;
    negotiator.started = time(NULL);
    negotiator.clock = pool_clock_take();
    negotiator.issued = issued_claims_new();
    negotiator.driver = driver_new(warn_in_log);
    negotiator.occupied = ad_array_new();
    negotiator.deleted = g_ptr_array_new_with_free_func(g_free);
    negotiator.slot_news = ad_array_new();
    negotiator.update_wanted = true;
    return export_path != NULL ? export_accounts(&negotiator, export_path, error)
                               : negotiator_start(&negotiator, error);
}

const Command command_htcondor = {
    .name = "htcondor",
    .arguments = "[OPTION...]",
    .summary = "Be the negotiator of an HTCondor pool",
    .example = "CONDOR_CONFIG=/etc/condor/condor_config haggle htcondor -t",
    .run = run,
};
