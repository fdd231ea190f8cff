/* Steps that several requests take with a job. */
#pragma once

#include "negotiator/driver/claim.h"
#include "server/session.h"

/* Ends the builder, and puts the job in the queue under its own id. */
void job_put(Service *service, AdBuilder *job);

/* Leaves any claim as it is. */
void job_hold(Service *service, const Ad *job, const char *reason, int code, int subcode);
void job_set_suspended(Service *service, const Ad *job, bool is_suspended);
/* Takes a job that is marked as removed out of the queue, and over the reference. One that removes others
 * leaves later (other-removals.h). */
void job_retire_removed(Service *service, const Ad *job);
AdBuilder *job_removed(const Service *service, const Ad *job, const char *reason);
/* Adds 1 to an attribute that counts. */
void job_count(AdBuilder *builder, const Ad *job, const Name *name);
/* Under each of the names that policies read it by. 0 is for not measured. */
void job_set_memory_usage(AdBuilder *job, int64_t mebibytes);

/* What only the server sets. */
bool job_attribute_is_fixed(const Name *name);
/* What says whose a job is, and who is charged for it. */
bool job_attribute_is_identity(const Name *name);

/* Whether the session may have a job so named. Replaces *job, which the caller owns, if it spells its group
 * otherwise than the configuration does: another spelling would be another account. */
bool job_check_identity(const Session *session, const Ad **job, GError **error);
