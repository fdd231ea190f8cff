/* In an HTCondor pool a schedd runs job after job on a claim, without the negotiator, until the claim is
 * older than its startd's CLAIM_WORKLIFE. This is how long that can keep a waiting job from a machine. */
#pragma once

#include "negotiator/explain/empty-machines.h"
#include "tools/source/inquiry.h"

typedef struct {
    /* On the machines that fit the job: claims that it cannot run on, and whose submitters have idle jobs. */
    uint32_t claims;
    /* The rest is about the machine whose oldest claims make room soonest. */
    const Slot *machine;
    uint32_t needed;  /* how many of its claims must end */
    int64_t worklife; /* negative if claims last for ever */
    bool assumed;     /* the startd did not say, so that is the central manager's value or the default */
    int64_t seconds;  /* until the last of those takes no further job; negative if never */
    bool unreserved;  /* several must end, and nothing keeps smaller jobs from what the first ones free */
} ClaimReuse;

/* After the cycle of an inquiry into an HTCondor pool. `fitting` has the places, as uint32_t, of the machines
 * that would run the job if empty. The result has no `claims` unless the job waits behind some. May ask a few
 * startds for the knob. */
ClaimReuse claim_reuse_find(const Inquiry *inquiry, const Job *job, const EmptyMachines *machines,
                            const GArray *fitting);
/* Appends sentences, without the last full stop. */
void claim_reuse_describe(const ClaimReuse *reuse, GString *out);
/* As a member of the open object, if there are any claims. */
void claim_reuse_print_json(const ClaimReuse *reuse, Json *json);
