/* What the negotiator's threads share.
 *
 *  - The main thread takes signals and accepts connections.
 *  - A pool of threads serves those, one each (commands.c).
 *  - One thread runs cycles (cycles.c), and has a pool of its own that talks to the schedds (schedds.c).
 *  - One thread makes the Negotiator and Accounting ads (advertise.c), and one for each collector sends them
 *    (outbox.c).
 *  - One thread tells the master that the negotiator is alive (master.c).
 *
 * `lock` is never held while a cycle matches, nor while a peer is waited for, but for the last word to the
 * collectors. It is held while the accounts are saved, so the file never goes back to an earlier state. */
#pragma once

#include "htcondor/cedar/listener.h"
#include "htcondor/self-monitor.h"
#include "htcondor/state.h"
#include "negotiator/driver/driver.h"
#include "negotiator/driver/pool-clock.h"

enum {
    CYCLES_SHOWN = 3,
};

typedef struct {
    ConfigSources sources;
    bool log_to_terminal;
    ListenerPlace place;
    char *pid_file; /* may be NULL */
    CedarListener *listener;
    SharedSession *family; /* may be NULL */
    int64_t started;

    CycleDriver *driver; /* the cycles' thread's own, but its schedule is under the lock */

    GMutex lock; /* for all below */
    GCond changed;
    PoolClock clock; /* that of the ledger and the issued claims; only the cycles' thread changes it */
    Setup *setup;
    Ledger *ledger;
    IssuedClaims *issued;
    CycleResult *result;            /* the last under this setup, or NULL */
    GPtrArray *occupied;            /* of const Ad: the claimed slots of the last cycle */
    const Ad *cycles[CYCLES_SHOWN]; /* their figures, latest first; NULL if there are fewer */
    GPtrArray *deleted;             /* of char *: accounts that the collectors still have */
    GPtrArray *slot_news;           /* of const Ad: for the collectors to merge into the slots' ads */
    bool update_wanted;
    unsigned updates_under_way;
    SelfMonitor monitor;                  /* the cycles' thread is busy except between its steps */
    bool cycle_asked_for, dialogue_ended; /* for the cycles' thread */
} Negotiator;

/* The caller unrefs it. */
Setup *negotiator_setup(Negotiator *negotiator);
/* Reads the configuration again. If it is bad, says so in the log and keeps the old one. */
void negotiator_reconfigure(Negotiator *negotiator);
/* The time, after moving the ledger and the issued claims with the wall clock if that has been set. */
int64_t negotiator_follow_clock(Negotiator *negotiator);
/* The lock is not held. */
void negotiator_ask_for_cycle(Negotiator *negotiator);
/* With the lock held, waits for a change or until a time on steady_clock(). False if that time has come. */
bool negotiator_wait(Negotiator *negotiator, double until);

/* Sends standard error to the log, and starts a new one if it has grown too large. */
void negotiator_open_log(const Negotiator *negotiator, const Setup *setup);
/* A descriptor to append to the file, after renaming it if it is larger than `max_size`; or -1. */
int log_file_open(const char *path, double max_size);

/* The bodies of two threads, which take the negotiator and never return. */
gpointer negotiator_run_cycles(gpointer data);
gpointer negotiator_run_updates(gpointer data);
/* Takes the Negotiator ad out of the collectors. It needs the lock, and may let go of it meanwhile. */
void negotiator_withdraw_ad(Negotiator *negotiator);

/* These two need the lock. */
const Ad *negotiator_own_ad(const Negotiator *negotiator);
GPtrArray *negotiator_accounting_ads(const Negotiator *negotiator);

/* Serves one connection, and unrefs it. `data` is the negotiator. */
void negotiator_serve(gpointer connection, gpointer data);

/* process.c. Loads the configuration and serves until a signal ends the process. Returns only if it cannot
 * start. */
bool negotiator_start(Negotiator *negotiator, GError **error);
