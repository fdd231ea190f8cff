#include "worker/dagman.h"

static const char *const SETTINGS[][2] = {
    /* It has no schedd to talk to, and so runs commands. */
    {"_CONDOR_DAGMAN_USE_DIRECT_SUBMIT", "false"},
    {"_CONDOR_DAGMAN_CHECK_QUEUE_INTERVAL", "0"},
    {"_CONDOR_DAGMAN_HOLD_CLAIM_TIME", "0"},
    /* It dies if this folder is missing. */
    {"_CONDOR_LOG", "."},
    /* It neither calls other machines nor listens to them. */
    {"_CONDOR_COLLECTOR_HOST", ""},
    {"_CONDOR_USE_SHARED_PORT", "false"},
    {"_CONDOR_NETWORK_INTERFACE", "127.0.0.1"},
    {"_CONDOR_ENABLE_IPV6", "false"},
    {"_CONDOR_BIND_ALL_INTERFACES", "false"},
};

/* It does not search PATH for these, and by default takes those that came with it. */
static const char *const COMMANDS[] = {"condor_submit", "condor_rm", NULL};

static void set_default(Launch *launch, const char *name, const char *value)
{
    launch->environment = g_environ_setenv(launch->environment, name, value, FALSE);
}

/* A DAG within a DAG inherits the outer one's links, which may go before it ends. */
static void set_command(Launch *launch, const char *command)
{
    g_autofree char *upper = g_ascii_strup(command, -1);
    g_autofree char *name = g_strconcat("_CONDOR_DAGMAN_", upper, "_EXE", NULL);
    g_autofree char *path = g_build_filename(launch->scratch, command, NULL);
    launch->environment = g_environ_setenv(launch->environment, name, path, TRUE);
}

void dagman_prepare(Launch *launch)
{
    /* condor_submit_dag sets this, also for a wrapper around condor_dagman. */
    if (g_environ_getenv(launch->environment, "_CONDOR_DAGMAN_LOG") == NULL)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(SETTINGS); i++)
        set_default(launch, SETTINGS[i][0], SETTINGS[i][1]);
    for (const char *const *command = COMMANDS; *command != NULL; command++)
        set_command(launch, *command);
    launch->links = COMMANDS;
}
