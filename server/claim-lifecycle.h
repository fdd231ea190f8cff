/* A claim from its start to its end, with what each step does to the job. The caller commits. */
#pragma once

#include "server/claims.h"
#include "server/session.h"

/* Ends the builder from claim_new(), and starts the job, unless it must `wait` for claims whose heir it is.
 */
void claims_open(Service *service, AdBuilder *builder, int64_t number, const Ad *advertised, const Ad *job,
                 bool wait);

/* Its job has begun its command. Logs that, unless it has been logged. */
void claim_note_beginning(Service *service, Claim *claim);
/* For CLAIM_RUN and CLAIM_SUSPEND. */
void claim_set_state(Service *service, Claim *claim, ClaimState state);
/* These two end the claim at once if no executor will confirm the stop. The first is for a job that has been
 * held or removed, and the second for one that is to run again, with a reason as in an Interruption. */
void claim_stop(Service *service, Claim *claim);
void claim_retire(Service *service, Claim *claim, const char *reason, int64_t heir);
/* False for NULL, and for a claim that has been asked to retire or stop already. */
bool claim_may_be_vacated(const Claim *claim);
/* The claim's processes are gone. `usage` may be NULL. */
void claim_finish(Service *service, Claim *claim, const Haggle__Finish *ending, const Ad *usage);

void claims_end_all_on(Service *service, const AdvertisedSlot *slot);
/* Drops the claims that have yet to start, and retires the others if `evict`. */
void claims_drain(Service *service, const AdvertisedSlot *slot, bool evict);

bool session_may_finish(const Session *session, const Claim *claim, GError **error);
