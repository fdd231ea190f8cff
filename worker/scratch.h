/* The private folder that a job has for as long as it runs. */
#pragma once

#include "classad/ad.h"

#include <sys/types.h>

/* The files in it that hold the job's ad and its slot's. */
#define SCRATCH_JOB_AD ".job.ad"
#define SCRATCH_MACHINE_AD ".machine.ad"

/* Makes the folder and the two files, for that user alone. `links` is NULL, or has the names of links to this
 * program to make in it. Returns a descriptor to keep open while the job runs, or -1. */
int scratch_create(const char *path, uid_t user, gid_t group, const Ad *job, const Ad *slot,
                   const char *const *links, GError **error);

/* Removes the folder, if it is there, with no more than the user's rights. It follows no link and enters no
 * mount; what it cannot remove stays, and is logged. */
void scratch_remove(const char *path, uid_t user, gid_t group);
