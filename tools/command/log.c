#include "tools/command/log.h"

#include <glib.h>
#include <stdio.h>
#include <syslog.h>
#include <unistd.h>

static void write_line(G_GNUC_UNUSED const char *domain, GLogLevelFlags level, const char *message,
                       G_GNUC_UNUSED void *data)
{
    if (level & (G_LOG_LEVEL_DEBUG | G_LOG_LEVEL_INFO))
        return;
    gboolean routine = (level & G_LOG_LEVEL_MESSAGE) != 0;
    g_autofree char *line = g_strescape(message, "\"\\");
    if (g_log_writer_is_journald(STDERR_FILENO)) {
        fprintf(stderr, "<%d>%s\n", routine ? LOG_INFO : LOG_WARNING, line);
        return;
    }
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *time = g_date_time_format(now, "%F %T");
    fprintf(stderr, "%s %s%s\n", time, routine ? "" : "warning: ", line);
}

void log_start(void)
{
    g_log_set_default_handler(write_line, NULL);
}
