/* A service and the server that answers for it. */
#pragma once

#include "server/service.h"

typedef struct Daemon Daemon;

typedef struct {
    const char *home;
    ConfigSources config;
    /* Optional. Runs after each reconfiguration, on whichever thread made it. */
    void (*reconfigured)(void *data);
    void *data;
} DaemonOptions;

/* What the options point to outlives the daemon. Clients are accepted from the default main context. */
Daemon *daemon_start(const DaemonOptions *options, GError **error);
void daemon_free(Daemon *daemon);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Daemon, daemon_free)

/* Reads the configuration again, and keeps the old one if it is bad. Any thread may call this. */
bool daemon_reconfigure(Daemon *daemon, GError **error);
