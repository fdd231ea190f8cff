/* Times and lengths of time as people write them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Reads "90", "45s", "10m", "1.5h", "30d", "2w", "1y", "3 days" or "1h30m". Fails with a USAGE_ERROR. */
bool duration_parse(const char *text, int64_t *seconds, GError **error);

typedef struct {
    char text[32];
} DurationText;

/* The two largest units, such as "45s", "12h" or "3d4h". Use as `duration_format(seconds).text` within
 * one statement. */
DurationText duration_format(int64_t seconds);

/* Such as 2024-01-01 00:00 UTC. Free with g_free(). */
char *utc_text(int64_t time);
