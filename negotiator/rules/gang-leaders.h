/* Finding a place for a gang whose members' Affinity keeps them together.
 *
 * The first member to be matched that another one wants is that one's anchor: where the anchor goes, its
 * followers must. If they find no room, the anchor's domain is ruled out for it and the gang is tried again.
 * Each failure rules out one more domain for one member, so the tries end. */
#pragma once

#include "negotiator/rules/affinity.h"
#include "negotiator/rules/gang-members.h"

typedef struct Anchors Anchors;

Anchors *anchors_new(const RuleContext *context, Affinity *affinity);
void anchors_free(Anchors *anchors);

/* Forgets what has been ruled out. */
void anchors_forget(Anchors *anchors);
/* Each attempt starts with the first, and tells the second of its matches, before the affinity rule. */
void anchors_begin_attempt(Anchors *anchors);
void anchors_record(Anchors *anchors, const Match *match);
/* After an attempt that failed, and before its rollback. False if no anchor could be the cause. */
bool anchors_rule_out(Anchors *anchors, const Gang *gang);
bool anchors_admit(Anchors *anchors, const Job *job, const Slot *slot);
/* As a rule's confine(). */
const GPtrArray *anchors_confine(const Anchors *anchors, const Job *job);
