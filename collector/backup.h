/* A copy of a pool's state, read from its files, so that their permissions decide who may have one. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Copies the state as of one moment, whether or not a server runs. `target` is replaced in one step, or left
 * as it was, and only the caller can read the copy at any time. */
bool backup_write(const char *home, const char *target, GError **error);
