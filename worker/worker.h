/* The worker's process: its settings, its folder and its signals. */
#pragma once

#include "config/config.h"

typedef struct {
    ConfigSources sources;
    const char *home; /* as for client_connect() */
    const char *name; /* of the machine; NULL for the configuration's */
    bool beside_server;
} WorkerOptions;

/* Returns when a signal has stopped it, or the server refuses it. Once in a process. */
bool worker_run(const WorkerOptions *options, GError **error);
