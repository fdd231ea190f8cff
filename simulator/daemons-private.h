#pragma once

#include "negotiator/driver/grants.h"
#include "negotiator/match/fit.h"
#include "simulator/daemon-knobs.h"
#include "simulator/daemons.h"

typedef struct {
    Event event; /* of its next advertisement */
    uint32_t place;
    int64_t advertised_at, due;
    bool advertised_idle_jobs;
    bool asks_for_cycle; /* after its next advertisement */
    GPtrArray *queues;   /* of SimQueue, borrowed */
} SimSchedd;

/* One submitter's jobs in one schedd, which alone may use its claims. */
typedef struct {
    SimSchedd *schedd;
    const char *submitter;
    uint32_t place; /* its jobs' QUEUE_ATTRIBUTE */
    IdleJobs idle;
    uint64_t idle_as_of; /* the cycle */
} SimQueue;

/* A partitionable slot that a schedd is filling by itself. */
typedef struct {
    AdvertisedSlot *slot;
    SimQueue *queue;
    double stop_below; /* as in a Grant */
} Leftovers;

typedef struct Defrag Defrag;

struct Daemons {
    Simulation *simulation;
    DaemonKnobs knobs;
    bool counts_starts;
    EventQueue timers;

    GHashTable *schedds;        /* of SimSchedd, by name */
    GPtrArray *queues;          /* of SimQueue, by place */
    GHashTable *queues_by_name; /* "schedd#submitter" */
    ScheddLimits limits;        /* what they have advertised, for HTCondor's negotiator */
    FitTester *tester;
    GArray *tried; /* by autocluster, as uint64_t: the last search that tried it */
    uint64_t searches;

    GArray *leftovers;  /* of Leftovers, from the present cycle */
    bool matches_go_on; /* Haggle has more to give as soon as slots show their next claim ids */
    uint64_t claims_ended;

    Defrag *defrag; /* NULL if it drains nothing */
};

/* schedds.c */
void schedds_init(Daemons *daemons);
void schedds_clear(Daemons *daemons);
void schedd_advertise(Daemons *daemons, SimSchedd *schedd);
SimQueue *queue_of_job(const Daemons *daemons, const Ad *job);
/* During a cycle. */
const IdleJobs *queue_idle_jobs(const Daemons *daemons, SimQueue *queue);
/* The first idle job that may run on the slot, whose cut is then in the tester; or NULL. It prepares the
 * pool, and so spoils any cycle's result. */
const Job *queue_find_job(Daemons *daemons, const SimQueue *queue, const Ad *slot);

/* defrag.c */
Defrag *defrag_new(Daemons *daemons);
void defrag_free(Defrag *defrag);
/* One of its own timers. */
void defrag_handle(Defrag *defrag, Event *event);
/* Accepts NULL. */
bool defrag_is_draining(const Defrag *defrag);
/* A claim on this slot has begun, or with 0 cores ended. Accepts NULL. */
void defrag_note_claims(Defrag *defrag, const AdvertisedSlot *slot, double new_cores);

static inline bool slot_is_draining(const AdvertisedSlot *slot)
{
    return slot->advertised != NULL && ad_lookup(slot->advertised, NAME("DrainedBy")) != NULL;
}

static inline int64_t whole_seconds(double seconds)
{
    return (int64_t)MIN(seconds, MAX_SECONDS);
}
