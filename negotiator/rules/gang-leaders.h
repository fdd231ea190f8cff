/* Finding a place for a gang whose members' Affinity keeps them together.
 *
 * The first member to be matched that another one wants is that one's leader: where the leader goes, its
 * followers must. If they find no room, the leader's domain is ruled out for it and the gang is tried again.
 * Each failure rules out one more domain for one member, so the tries end. */
#pragma once

#include "negotiator/rules/affinity.h"
#include "negotiator/rules/gang-members.h"

typedef struct GangLeaders GangLeaders;

GangLeaders *leaders_new(const RuleContext *context, Affinity *affinity);

/* Forgets what has been ruled out. */
void leaders_forget(GangLeaders *leaders);
/* Each attempt starts with the first, and tells the second of its matches, before the affinity rule. */
void leaders_begin_attempt(GangLeaders *leaders);
void leaders_record(GangLeaders *leaders, const Match *match);
/* After an attempt that failed, and before its rollback. False if no leader could be the cause. */
bool leaders_rule_out(GangLeaders *leaders, const Gang *gang);
bool leaders_admit(GangLeaders *leaders, const Job *job, const Slot *slot);
/* As a rule's confine(). */
const GPtrArray *leaders_confine(const GangLeaders *leaders, const Job *job);
