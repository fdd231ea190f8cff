/* The worker that `haggle serve --with-worker` runs as its child, and starts again if it exits. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Companion Companion;

/* `config_path` and `settings` may be NULL. Fails if the worker's knobs are bad. The worker is told to stop
 * if the server dies, so that the next server's worker can take over. */
Companion *companion_start(const char *home, const char *config_path, const char *const *settings,
                           GError **error);
void companion_reconfigure(Companion *companion);
/* The server must go on answering until `done` is called, once the worker has stopped its jobs and gone.
 * That frees the companion. */
void companion_stop(Companion *companion, void (*done)(void *data), void *data);
