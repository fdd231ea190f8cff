/* haggle htcondor: the negotiator of an HTCondor pool. */
#include "htcondor/accountant-log.h"
#include "htcondor/negotiator.h"
#include "tools/command/command.h"
#include "tools/command/log.h"

#include <errno.h>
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

static bool run(int argc, char **argv, GError **error)
{
    static Negotiator negotiator = {.sources = {.run_commands = true, .in_htcondor_pool = true}};
    g_autofree char *export_path = NULL;
    gboolean to_terminal = false, foreground = false;
    const GOptionEntry entries[] = {
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &negotiator.sources.path,
         "The pool's configuration, if not where HTCondor finds it", "FILE"},
        {"local-name", 0, 0, G_OPTION_ARG_FILENAME, &negotiator.sources.local_name,
         "Be a further negotiator, and prefer knobs that start with NAME.", "NAME"},
        {"terminal", 't', 0, G_OPTION_ARG_NONE, &to_terminal, "Log to standard error, not to NEGOTIATOR_LOG",
         NULL},
        {"foreground", 'f', 0, G_OPTION_ARG_NONE, &foreground, "Stay in the foreground, as it always does",
         NULL},
        {"export-accounts", 0, 0, G_OPTION_ARG_FILENAME, &export_path,
         "Only write the accounts as an Accountantnew.log for HTCondor's negotiator", "FILE"},
        G_OPTION_ENTRY_NULL,
    };
    const GOptionEntry *const tables[] = {entries, NULL};
    if (!command_parse(&command_htcondor, tables, &argc, &argv, error))
        return false;
    log_start();
    negotiator.log_to_terminal = to_terminal;
    negotiator.started = time(NULL);
    negotiator.clock = pool_clock_take();
    negotiator.issued = issued_claims_new();
    negotiator.driver = driver_new(warn_in_log);
    negotiator.occupied = ad_array_new();
    negotiator.deleted = g_ptr_array_new_with_free_func(g_free);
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
