/* What a match does to ads, for the server, the simulator and rebalancing. advertised-slots.h keeps the
 * books.
 *
 * A claim is a small ad: what a slot shows, on top of what its machine advertises, while a job holds it. Its
 * Name is the slot's if it takes the slot whole, and otherwise that of a dynamic slot. Since the machine's
 * own ad is never changed, it can be advertised again at any time, and the rest derived anew.
 *
 * For a resource X with ids (GPUs, or Cpus under a topology), a claim's AssignedX names its own, and a
 * remainder's ClaimedX all that are taken, each as a comma-separated string. A partitionable slot's AssignedX
 * stays the ids that it has, taken or not, and its AvailableX, if any, lists the free ones, as in HTCondor.
 */
#pragma once

#include "classad/job-status.h"
#include "negotiator/result/result.h"

/* The claim that a match makes on `slot`, which is the matched slot as it now stands: the remainder after
 * earlier matches, if it is partitionable, and `number` then numbers the dynamic slot. Taking over a dynamic
 * slot keeps its name and resources. Ids that no rule assigned are the first free ones. A builder, so that
 * the caller can add its own attributes. */
AdBuilder *claim_new(Evaluator *evaluator, const Match *match, const Ad *slot, uint32_t number, int64_t now);
/* Whether the match is still good for a slot that has changed since the cycle saw it. */
bool claim_fits(Evaluator *evaluator, const Match *match, const Ad *slot);

/* The claimed slot, from the ad that the machine advertises. */
const Ad *claim_slot_ad(Evaluator *evaluator, const Ad *advertised, const Ad *claim);
/* What is left of a partitionable slot. It may itself be a remainder, so claims can come one at a time. */
const Ad *claim_remainder(Evaluator *evaluator, const Ad *slot, const Ad *const *claims, size_t count);

/* How much of a resource an ad has or asks for, as usage counts it: 0 unless it is finite and positive. */
double usage_amount(Evaluator *evaluator, const Ad *ad, const Name *name);

AdBuilder *job_in_status(const Ad *job, JobStatus status, int64_t now);
/* The job as it runs on that claimed slot. */
const Ad *claim_start_job(Evaluator *evaluator, const Ad *job, const Ad *claimed, int64_t now);
/* The job once it has left the slot, idle, with its run time added up. */
const Ad *claim_stop_job(Evaluator *evaluator, const Ad *job, int64_t now);
