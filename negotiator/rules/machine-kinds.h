/* The pool's machines, sorted into a few kinds, such that a job which one machine of a kind accepts is
 * accepted by all that are large enough. Here a machine is any slot but a dynamic one, as if it were empty.
 *
 * Machines are of one kind if they agree in the attributes that Requirements have lately read. An attribute
 * that would make too many kinds, such as Name in a large pool, is passed over. A kind's id is a hash of its
 * values, so a machine that joins later finds its kind, and a set of kinds says where a job can run without a
 * word of the job. Nothing depends on the order of the pool's slots. */
#pragma once

#include "classad/quantity.h"
#include "negotiator/rules/context.h"

enum {
    MAX_KINDS = 120
};

/* A bit for each place in MachineKinds.kinds. */
typedef unsigned __int128 KindSet;

static inline KindSet kind_bit(uint32_t place)
{
    return (KindSet)1 << place;
}

/* Of a job or a machine: whole numbers, rounded down by at most 6% so that nearly equal ones are equal. */
typedef struct {
    double cpus, memory, gpus;
} RoughSize;

RoughSize rough_size(double cpus, double memory, double gpus);

static inline bool rough_size_equal(RoughSize a, RoughSize b)
{
    return a.cpus == b.cpus && a.memory == b.memory && a.gpus == b.gpus;
}

static inline bool rough_size_within(RoughSize a, RoughSize b)
{
    return a.cpus <= b.cpus && a.memory <= b.memory && a.gpus <= b.gpus;
}

typedef struct {
    const Slot *slot;
    RoughSize size;
    uint64_t id;   /* of its kind */
    uint32_t kind; /* its kind's place */
} SortedMachine;

typedef struct {
    uint64_t id;
    KindSet origins; /* the kinds that it came of at the last change */
} MachineKind;

typedef struct {
    SortedMachine *machines; /* in no stated order */
    uint32_t machine_count;
    MachineKind kinds[MAX_KINDS]; /* by id. Some may have no machine at present. */
    uint32_t count;

    /* Private. */
    GArray *attributes;
    uint64_t *trial_ids;
    uint32_t present;
    GHashTable *parents; /* made on demand */
} MachineKinds;

/* The kinds as machine_kinds_save() left them in the note, `elapsed` seconds ago; the note may be NULL. An
 * attribute that has not been read for `lifetime` seconds is dropped. The context owns the result. This is a
 * change, as below, if it sets *changed. */
MachineKinds *machine_kinds_new(const RuleContext *context, const Ad *note, double elapsed, double lifetime,
                                bool *changed);
/* NULL if it has none. */
const SortedMachine *machine_kinds_parent(MachineKinds *kinds, const RuleContext *context,
                                          const Slot *dynamic);
void machine_kinds_save(const MachineKinds *kinds, AdBuilder *note);

/* Some Requirements read these attributes, of const Name. Returns whether the kinds have changed for that. It
 * costs a pass over the machines for each that does not tell kinds apart already. */
bool machine_kinds_refine(MachineKinds *kinds, const GPtrArray *names);
/* What a set from just before the last change stands for now. A kind that is wholly new is in a set that had
 * every kind. */
KindSet machine_kinds_follow(const MachineKinds *kinds, KindSet set);
