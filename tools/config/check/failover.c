/* Whether a standby negotiator would get Haggle's accounts. */
#include "htcondor/account-files.h"
#include "tools/config/check/check.h"

void check_failover(ConfigCheck *check)
{
    g_auto(AccountFiles) files = {0};
    /* check_values() reports a knob that cannot be read. */
    if (!check->for_htcondor || check->is_further_negotiator ||
        !account_files_read(&files, check->config, NULL, NULL) || !files.has_standby)
        return;
    const char *current = account_files_current(&files);
    if (account_files_are_replicated(&files))
        check_report(check,
                     (Finding){SEVERITY_NOTE, KIND_FAILOVER, "HAD_USE_REPLICATION",
                               files.writes_log
                                   ? "Nothing more is needed. Switch the central managers in any order."
                                   : "Every central manager must run Haggle."},
                     "a standby negotiator gets the accounts from %s, which Haggle will write", current);
    else if (files.replicated_file != NULL && !files.writes_log)
        check_report(check,
                     (Finding){SEVERITY_WARNING, KIND_FAILOVER, "NEGOTIATOR_ACCOUNTS_FILE",
                               "Remove NEGOTIATOR_ACCOUNTS_FILE, or set STATE_FILE to the same file."},
                     "a standby negotiator would lose the accounts: condor_replication copies %s, and Haggle "
                     "writes %s",
                     files.replicated_file, current);
    else
        check_report(check,
                     (Finding){SEVERITY_NOTE, KIND_FAILOVER, NULL,
                               "Keep it on a shared file system, or set HAD_USE_REPLICATION and make it the "
                               "STATE_FILE."},
                     "condor_replication does not copy the accounts, in %s, to a standby negotiator",
                     current);
}
