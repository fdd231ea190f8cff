/* The worker that `haggle serve --with-worker` runs as its child, and starts again if it exits. */
#pragma once

#include "config/config.h"

typedef struct Companion Companion;

/* Fails if the worker's knobs are bad. The worker is told to stop
 * if the server dies, so that the next server's worker can take over. */
Companion *companion_start(const char *home, const ConfigSources *sources, GError **error);
void companion_reconfigure(Companion *companion);
/* The server must go on answering until `done` is called, once the worker has stopped its jobs and gone.
 * That frees the companion. */
void companion_stop(Companion *companion, void (*done)(void *data), void *data);
