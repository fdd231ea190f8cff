/* What jobs in a file may lack that only the whole file can supply: their ids, and where they run. */
#pragma once

#include <glib.h>

/* Gives ids to the jobs of an ad_array_new() that lack them, in order and clear of the ids in use. */
void jobs_supply_ids(GPtrArray *jobs);
/* Gives a running job that lacks a RemoteHost the name of the slot whose JobId is its id. */
void jobs_supply_hosts(GPtrArray *jobs, const GPtrArray *slots);
