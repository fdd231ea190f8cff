/* The interface that the cycle gives to rules: all that a rule may ask of the cycle that calls it.
 *
 * It is declared here and defined in negotiator/cycle/, as a plug-in's host is, so that rules need no header
 * of the cycle's. Each service says in which hooks of rule.h it may be called. */
#pragma once

#include "negotiator/rules/rule.h"

/* A submitter's or a group's figures as they now stand. */
const SubmitterRecord *cycle_submitter(const Cycle *cycle, const Submitter *submitter);
const GroupRecord *cycle_group(const Cycle *cycle, const Group *group);
/* How many of a run's jobs are matched. They are always its first. */
uint32_t cycle_matched(const Cycle *cycle, const JobRun *run);
/* If not, no one reads more of a reason than its name. */
bool cycle_words_reasons(const Cycle *cycle);

/* In begin(): adds to the result's warnings, taking over the text. */
void cycle_warn(Cycle *cycle, char *text);

/* From prepare() on: what another rule's begin() returned. */
void *cycle_rule_state(const Cycle *cycle, const Rule *rule);
/* From prepare() on: whether the ceiling, the group caps and admit_job() let the job start at this cost. */
bool cycle_may_start(Cycle *cycle, const Job *job, double cost);
/* From prepare() on: how many jobs like this one, up to `most`, the rules but for `asker` may let take a free
 * offer. With the slot's `emptied` ad, they may first wait for its jobs to end. A rule may raise the cut. */
uint32_t cycle_places_on(Cycle *cycle, const Rule *asker, const Job *job, Offer *offer, const Ad *emptied,
                         uint32_t most);
/* From prepare() on: whether a rule other than `asker` lets no job start on a free slot. */
bool cycle_closes_slot(const Cycle *cycle, const Rule *asker, const Slot *slot);

/* In place(): the least that any rule's places() gives. */
double cycle_places(Cycle *cycle, const Job *job, const GArray *rooms);

/* In begin(), record() or finish(): adds to a submitter's usage, or takes from it, beyond slot weights. */
void cycle_surcharge(Cycle *cycle, const Submitter *submitter, double weight);
/* In finish(): the match that was made at this cycle_mark() also stops the jobs on these slots, unless
 * another match does. */
void cycle_evict(Cycle *cycle, uint32_t mark, const GPtrArray *slots);

/* In place(): matches the next job of one of the submitter's runs, under every bound and rule. All the jobs
 * of one place() count as one for the round-up. */
bool turn_place(Turn *turn, const JobRun *run);
/* The same for a copy of that job, which itself stays idle. */
bool turn_place_copy(Turn *turn, const JobRun *run);
/* In place(): whether a job that the submitter cannot afford would still make a difference to its turn. If
 * not, an attempt that is rolled back leaves no trace at all. */
bool turn_minds_price(const Turn *turn);
/* In place(): the undo log. A rollback leaves no trace of the matches since the mark in slots, shares or
 * rules, nor of the services that record() used. */
uint32_t cycle_mark(const Cycle *cycle);
void turn_rollback(Turn *turn, uint32_t mark);

/* In explain_no_slot(): the job's best offer as the slots now stand, whatever the limits and rules. */
bool cycle_best_offer(Cycle *cycle, const Job *job, Offer *offer);
/* In explain_no_slot(): gives the wait this reason, which is filled in as for a refusal. */
void cycle_blame(Cycle *cycle, const Rule *rule, Wait *wait, Obstacle *why);
