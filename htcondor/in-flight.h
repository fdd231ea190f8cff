/* Counts each issued claim in the pool until the collector shows what became of it. */
#pragma once

#include "htcondor/collector-slots.h"
#include "htcondor/issued-claims.h"
#include "htcondor/schedds.h"

typedef struct {
    IssuedClaims *issued;
    CycleDriver *driver;
    CollectorSlots *slots;
    Schedds *schedds;
    uint32_t stand_ins; /* made so far, to name them by */
} InFlight;

/* Ends the issued claims that are over, and brings the pool's slots up to date. True if they have changed. */
bool in_flight_review(InFlight *in_flight);
/* The claim's id has gone to its schedd, or with `sent` false never will. */
void in_flight_note_answer(InFlight *in_flight, const char *digest, bool sent);

/* Starts the ad of a slot that only stands in for a claim: it makes no offers, and adds nothing to the pool's
 * size. `like` is the ad of the slot that is claimed, or NULL. */
AdBuilder *stand_in_new(const Ad *like, const char *name, double weight, const char *schedd_name);
