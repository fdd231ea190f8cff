/* The machine's NVIDIA GPUs, as their driver's management library (NVML) tells of them. */
#pragma once

#include "classad/ad.h"

/* An ad for each GPU that this process may use, with the Id and properties that HTCondor gives it. Empty on a
 * machine without the driver. A GPU that does not answer is left out, and logged. */
GPtrArray *nvml_find_gpus(void);
