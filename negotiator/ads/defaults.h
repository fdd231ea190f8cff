/* What HTCondor's startd and submit would have put in an ad that a person wrote. An ad that came from
 * HTCondor is left alone, at the cost of a few lookups. */
#pragma once

#include "classad/ad.h"
#include "config/config.h"

typedef struct Defaults Defaults;

/* One thread uses it at a time. */
Defaults *defaults_new(const Config *config, GError **error);
void defaults_free(Defaults *defaults);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Defaults, defaults_free)

/* What follows the @ of a User that names no domain. Borrowed. */
const char *defaults_domain(const Defaults *defaults);

/* Each replaces *ad, which the caller owns, if it lacks something. They fail, and leave it, on a slot with
 * no Name or Machine, on a job with no Owner or User, and on a typed ad that would be misread. */
bool defaults_complete_slot(Defaults *defaults, const Ad **ad, GError **error);
/* All but ClusterId and ProcId. */
bool defaults_complete_job(Defaults *defaults, const Ad **ad, GError **error);

/* Whether the slot, before it is completed, is partitionable and does not say what it is cut by. */
bool defaults_must_list_resources(Defaults *defaults, const Ad *slot);
/* Has such slots, once completed, also cut by each X that they have and that a job has a RequestX for.
 * `places` holds their uint32_t places in `slots`. */
void defaults_list_requested(Defaults *defaults, GPtrArray *slots, const GArray *places,
                             const GPtrArray *jobs);
