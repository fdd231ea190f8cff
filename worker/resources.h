/* GPUs and other resources that the configuration declares with MACHINE_RESOURCE_<name>. */
#pragma once

#include "classad/ad.h"
#include "config/config.h"

/* Sets each resource and its ids, MachineResources, and the totals, those of Cpus, Memory and Disk too. */
bool resources_describe(AdBuilder *slot, const Config *config, GError **error);
