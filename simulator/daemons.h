/* A model of HTCondor's schedds, startds and condor_defrag, around its negotiator or `haggle htcondor`. With
 * it a match is only a claim id: schedds fill leftovers and reuse claims by themselves, and cycles keep to
 * that negotiator's timers. These are the calls that the rest of the simulator makes. */
#pragma once

#include "simulator/simulation-private.h"

/* Before the policy is read, as it changes the configuration. */
Daemons *daemons_new(Simulation *simulation, Config *config, GError **error);
/* Once the simulation has its policy and machines. */
void daemons_start(Daemons *daemons);
void daemons_free(Daemons *daemons);

/* The ad that a startd with this configuration advertises. Takes over the reference. */
const Ad *daemons_slot_ad(const Daemons *daemons, const Ad *ad);
/* A schedd takes a job, and completes its ad. */
void daemons_accept_job(Daemons *daemons, AdBuilder *ad, const char *submitter);

/* The daemons' timers run for ever, so they are not among the simulation's events. */
int64_t daemons_next_time(const Daemons *daemons);
/* Whether one of them will open a machine that is closed now. */
bool daemons_will_open_machines(const Daemons *daemons);
/* What is due, between this second's arrivals and its cycle. */
void daemons_step(Daemons *daemons);

/* In place of starting every match. */
void daemons_take_matches(Daemons *daemons, const CycleResult *result);
/* Once the result is no longer needed, as it changes the pool. */
void daemons_after_cycle(Daemons *daemons);
/* In place of sim_job_finish(). */
void daemons_finish_job(Daemons *daemons, SimJob *job);
/* For EVENT_CLAIM_ENDS. */
void daemons_end_claim(Daemons *daemons, SimJob *ended);
