#include "htcondor/account-files.h"

static bool read_own_file(AccountFiles *files, const Config *config, const char *local_name, GError **error)
{
    g_autofree char *spool = config_expand(config, "SPOOL", error);
    if (spool == NULL || !config_get_string(config, "NEGOTIATOR_ACCOUNTS_FILE", &files->own_file, error))
        return false;
    /* condor_preen empties SPOOL of every name that it does not know. It knows these two. */
    if (files->own_file == NULL && local_name == NULL)
        files->own_file = g_build_filename(spool, "Accountant.log", NULL);
    else if (files->own_file == NULL)
        files->own_file = g_strconcat(spool, "/job_queue.log.accounts-", local_name, NULL);
    return true;
}

static bool read_standby(AccountFiles *files, const Config *config, GError **error)
{
    bool replicates = false;
    g_autofree char *controller = NULL;
    g_auto(GStrv) locked = NULL;
    if (!config_get_boolean(config, "HAD_USE_REPLICATION", &replicates, error) ||
        !config_get_string(config, "MASTER_NEGOTIATOR_CONTROLLER", &controller, error) ||
        !config_get_list(config, "MASTER_HA_LIST", &locked, error))
        return false;
    files->has_standby = replicates || controller != NULL;
    for (char **daemon = locked; daemon != NULL && *daemon != NULL; daemon++)
        files->has_standby |= macro_name_equal(*daemon, "NEGOTIATOR");
    const char *knob =
        config_is_set(config, "REPLICATION.STATE_FILE") ? "REPLICATION.STATE_FILE" : "STATE_FILE";
    return !replicates || config_get_string(config, knob, &files->replicated_file, error);
}

/* Otherwise a further negotiator would write over the first one's accounts. */
static bool has_log_to_itself(const Config *config, const char *local_name)
{
    if (local_name == NULL)
        return true;
    g_autofree char *spool = g_strconcat(local_name, ".SPOOL", NULL);
    g_autofree char *log = g_strconcat(local_name, ".ACCOUNTANT_DATABASE_FILE", NULL);
    return config_is_set(config, log) ||
           (config_is_set(config, spool) && !config_is_set(config, "ACCOUNTANT_DATABASE_FILE"));
}

bool account_files_read(AccountFiles *files, const Config *config, const char *local_name, GError **error)
{
    g_autofree char *chosen = NULL;
    if (!read_own_file(files, config, local_name, error) || !read_standby(files, config, error) ||
        !config_get_string(config, "NEGOTIATOR_ACCOUNTS_FILE", &chosen, error) ||
        !config_get_string(config, "ACCOUNTANT_DATABASE_FILE", &files->accountant_log, error))
        return false;
    files->log_is_anothers = files->has_standby && !has_log_to_itself(config, local_name);
    files->writes_log = files->has_standby && chosen == NULL && files->accountant_log != NULL &&
                        !files->log_is_anothers && !account_files_are_replicated(files);
    return true;
}

void account_files_clear(AccountFiles *files)
{
    g_free(files->replicated_file);
    g_free(files->own_file);
    g_free(files->accountant_log);
}

const char *account_files_current(const AccountFiles *files)
{
    return files->writes_log ? files->accountant_log : files->own_file;
}

bool account_files_are_replicated(const AccountFiles *files)
{
    if (files->replicated_file == NULL)
        return false;
    g_autofree char *copied = g_canonicalize_filename(files->replicated_file, NULL);
    g_autofree char *written = g_canonicalize_filename(account_files_current(files), NULL);
    return g_str_equal(copied, written);
}
