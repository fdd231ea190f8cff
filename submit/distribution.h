/* This machine's Linux distribution, as HTCondor names it. */
#pragma once

#include <stdbool.h>

typedef struct {
    char name[64];           /* OpSysName, such as Debian */
    char name_and_major[96]; /* OpSysAndVer, such as Debian12 */
    long major;              /* OpSysMajorVer */
    long version;            /* OpSysVer, such as 2204 for 22.04 */
} Distribution;

/* False if the system does not say. */
bool distribution_detect(Distribution *distribution);
