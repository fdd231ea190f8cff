/* What HTCondor's condor_dagman needs in order to run in a pool that has none of HTCondor's daemons. */
#pragma once

#include "worker/launch.h"

/* Adds to the job's environment and links. Does nothing for any other job. */
void dagman_prepare(Launch *launch);
