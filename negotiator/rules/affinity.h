/* What the affinity rule tells other rules, about idle jobs. */
#pragma once

#include "negotiator/rules/rule.h"

/* From cycle_rule_state(). */
typedef struct Affinity Affinity;

/* Whether the job has an Affinity, and it is true of the other job. */
bool affinity_wants(Affinity *affinity, const Job *job, const Job *other);
/* Whether no Affinity or AntiAffinity can tell the two apart. */
bool affinity_sees_alike(Affinity *affinity, const Job *a, const Job *b);
/* Whether the job wants its own kind, none of which has a place yet, and so may go anywhere. */
bool affinity_starts_alone(Affinity *affinity, const Job *job);
/* The slots around this one that the job's Affinity goes by; NULL if the slot lacks the key. */
const AdGroup *affinity_domain(Affinity *affinity, const Job *job, const Slot *slot);
/* While waived, no Affinity refuses an offer. Matches made meanwhile must be rolled back. */
void affinity_waive(Affinity *affinity, bool waived);
