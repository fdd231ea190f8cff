/* The log of a command that runs as a daemon. */
#pragma once

/* Makes g_message() and g_warning() write one line each to standard error, with control characters escaped:
 * after the time, or after the priority if that is the journal, which has its own clock. */
void log_start(void);
