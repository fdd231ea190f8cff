/* The worker that `haggle serve --with-worker` runs as its child, and starts again if it exits. */
#pragma once

#include "config/config.h"

typedef struct ChildWorker ChildWorker;

/* Fails if the worker's knobs are bad. The worker is told to stop if the server dies, so that the next
 * server's worker can take over. */
ChildWorker *child_worker_start(const char *home, const ConfigSources *sources, GError **error);
void child_worker_reconfigure(ChildWorker *child);
/* The server must go on answering until `done` is called, once the worker has stopped its jobs and gone.
 * That frees the child worker. */
void child_worker_stop(ChildWorker *child, void (*done)(void *data), void *data);
