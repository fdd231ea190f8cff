/* Takes jobs' events from the server, on a connection of its own, and has a child process write them to their
 * logs. It runs in the main loop. */
#pragma once

#include "classad/ad.h"

typedef struct LogWriter LogWriter;

/* `home` is as for client_connect(). */
LogWriter *log_writer_new(const char *home, const Ad *machine, bool hosts_server);
/* What it has not reported, the server hands out again. */
void log_writer_free(LogWriter *writer);
/* Whether the machine is still as the writer told the server. */
bool log_writer_suits(const LogWriter *writer, const Ad *machine, bool hosts_server);
