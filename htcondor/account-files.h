/* Where the accounts are kept. That depends on how a standby negotiator, if the pool has one, gets them. */
#pragma once

#include "config/config.h"

typedef struct {
    bool has_standby;
    char *replicated_file; /* what condor_replication copies to the standby; NULL if it does not run */
    char *own_file;        /* Haggle's file of accounts */
    char *accountant_log;  /* HTCondor's; may be NULL */
    bool writes_log;       /* Haggle keeps its accounts in HTCondor's file, and not in its own */
    bool log_is_anothers;  /* the first negotiator keeps its accounts there, and this is a further one */
} AccountFiles;

bool account_files_read(AccountFiles *files, const Config *config, const char *local_name, GError **error);
void account_files_clear(AccountFiles *files);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AccountFiles, account_files_clear)

/* The one that Haggle writes. */
const char *account_files_current(const AccountFiles *files);
bool account_files_are_replicated(const AccountFiles *files);
