/* A job's requests for custom resources: any but Cpus, Memory and Disk, such as RequestGPUs. */
#pragma once

#include "classad/ad.h"

/* Whether a word of MachineResources, or what follows Request, names something to hand out. */
bool is_resource_name(const char *word);

/* Adds the names of the resources, in alphabetical order. They are borrowed from the job. */
void requests_add_custom(GPtrArray *custom, const Ad *job);

/* A slot's Requirements test only what it has, so nothing but the job's own keep it from a slot that lacks a
 * resource. This adds that clause for each request that has none, as submit does, and leaves a job without
 * Requirements to the defaults. Returns whether it replaced *job, which the caller owns. */
bool requests_enforce(const Ad **job);
