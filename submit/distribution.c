#include "submit/distribution.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

bool distribution_detect(Distribution *distribution)
{
    g_autofree char *title = g_get_os_info(G_OS_INFO_KEY_NAME);
    g_autofree char *version = g_get_os_info(G_OS_INFO_KEY_VERSION_ID);
    if (title == NULL || version == NULL)
        return false;
    const char *name = g_str_has_prefix(title, "Red Hat") ? "RedHat" : title;
    g_snprintf(distribution->name, sizeof distribution->name, "%.*s", (int)strcspn(name, " "), name);
    char *rest = NULL;
    distribution->major = strtol(version, &rest, 10);
    distribution->version = distribution->major * 100 + (*rest == '.' ? strtol(rest + 1, NULL, 10) : 0);
    g_snprintf(distribution->name_and_major, sizeof distribution->name_and_major, "%s%ld", distribution->name,
               distribution->major);
    return true;
}
