/* Who belongs to which gang: the jobs of one submitter that have one GangName, in any letter case. */
#pragma once

#include "negotiator/rules/rule.h"

typedef struct {
    const Submitter *submitter;
    char *name;
    const Name *key;      /* its GangKey, or NULL */
    uint32_t size;        /* the largest GangSize of an idle member; all the members if none has one */
    uint32_t stated_size; /* that GangSize, or 0 */
    uint32_t idle;        /* how many are */
    GPtrArray *runs;      /* of JobRun: those, in queue order */
    GPtrArray *running;   /* of Slot: where the others run, by name */
    uint32_t preempting;  /* of those slots, the ones that are changing hands */
    uint32_t index;       /* for tables: gangs are numbered as they are met */
} Gang;

typedef struct GangTable GangTable;

GangTable *gang_table_new(const RuleContext *context);
/* Of Gang: those with an idle member, and any that were asked for since. */
const GPtrArray *gang_table_list(const GangTable *table);

/* Each is NULL for a job that is in no gang. */
const Gang *gang_of_idle(GangTable *table, const Job *job);
const Gang *gang_on_slot(GangTable *table, const Slot *occupied);

/* How many more members must start at once. */
static inline uint32_t gang_shortfall(const Gang *gang)
{
    return gang->size - MIN(gang->size, gang->running->len);
}
