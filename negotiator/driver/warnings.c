#include "negotiator/driver/warnings.h"

enum {
    MOST_LINES = 20,
    /* Past this, those that the latest cycle did not give are forgotten. */
    MOST_REMEMBERED = 10000,
};

void warnings_clear(Warnings *warnings)
{
    g_clear_pointer(&warnings->told, g_hash_table_unref);
}

static void remember(Warnings *warnings, const GPtrArray *of_cycle)
{
    if (g_hash_table_size(warnings->told) > MOST_REMEMBERED)
        g_hash_table_remove_all(warnings->told);
    for (guint i = 0; i < of_cycle->len; i++)
        g_hash_table_add(warnings->told, g_strdup(of_cycle->pdata[i]));
}

void warnings_tell(Warnings *warnings, const GPtrArray *of_cycle, WarnFunc tell)
{
    if (of_cycle == NULL)
        return;
    if (warnings->told == NULL)
        warnings->told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    guint count = 0;
    for (guint i = 0; i < of_cycle->len; i++)
        if (!g_hash_table_contains(warnings->told, of_cycle->pdata[i]) && ++count <= MOST_LINES)
            tell("%s", (const char *)of_cycle->pdata[i]);
    if (count > MOST_LINES)
        tell("and %u more set aside", count - MOST_LINES);
    if (count > 0)
        remember(warnings, of_cycle);
}

void warn_in_log(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_logv(G_LOG_DOMAIN, G_LOG_LEVEL_WARNING, format, arguments);
    va_end(arguments);
}
