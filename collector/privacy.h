/* Keeps each job's environment, where people put tokens and passwords, from other users. */
#pragma once

#include "classad/ad.h"

/* The job without its environment, for evaluating what others wrote. Its base may still hold one. */
const Ad *job_hide_environment(const Ad *job);

/* Replaces the jobs of an ad_array_new() by ads that can be sent to this user: neither they nor their bases
 * hold another's environment. */
void jobs_censor(GPtrArray *jobs, const char *user);
