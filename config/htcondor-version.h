#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* For "$CondorVersion: 23.9.6 ...". */
static inline bool htcondor_version_is_since(const char *version, unsigned major, unsigned minor)
{
    char *rest = NULL;
    unsigned long first = strtoul(version + strcspn(version, "0123456789"), &rest, 10);
    return first > major || (first == major && *rest == '.' && strtoul(rest + 1, NULL, 10) >= minor);
}
