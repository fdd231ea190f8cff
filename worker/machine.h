/* The ad in which the worker offers its machine: one partitionable slot. */
#pragma once

#include "classad/ad.h"
#include "config/config.h"
#include "worker/unseen-paths.h"

/* What the hardware and the configuration say. `name` may be NULL. */
const Ad *machine_describe(const Config *config, const char *name, GError **error);

/* The ad to send now. Its Requirements leave out the jobs of the `refused` users, or all jobs if `closed`. */
const Ad *machine_offer(const Ad *machine, GList *refused, const UnseenPaths *unseen, bool closed);
