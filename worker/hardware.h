/* The processors and memory that the worker may use, from hwloc. */
#pragma once

#include "classad/ad.h"
#include "config/config.h"

/* Sets Cpus, CpuTopology, Memory, Disk and what was detected. */
bool hardware_describe(AdBuilder *slot, const Config *config, GError **error);
