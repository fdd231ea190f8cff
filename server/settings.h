/* One reading of the server's configuration. It never changes, so any thread may hold and read it. */
#pragma once

#include "collector/rpc/server.h"
#include "negotiator/driver/local-universes.h"
#include "negotiator/driver/restart.h"
#include "negotiator/driver/schedule.h"
#include "negotiator/policy/policy.h"
#include "server/job-policy.h"

typedef struct {
    gint refs;
    Config *config;
    Policy *policy;
    Schedule schedule;
    RestartPolicy restarts;
    LocalPolicy local_policy;
    JobPolicy *job_policy;
    ServerLimits limits;
    char *listen;                /* NULL for the Unix socket only */
    TlsCredentials *credentials; /* likewise */
    char *domain;
    double lifetime;
    unsigned history_jobs, usage_days, jobs_per_owner;
    GStrv administrators, machines; /* NULL for none */
    GPtrArray *group_users;         /* of GStrv or NULL, by Group.index */
} Settings;

Settings *settings_load(const ConfigSources *sources, GError **error);
Settings *settings_ref(Settings *settings);
void settings_unref(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_unref)

/* What the configuration sets, expanded, as a configuration file. Names that are no knobs of Haggle's may
 * hold anything, so they come only if asked for. Free with g_free(). */
char *settings_text(const Settings *settings, bool other_names);
