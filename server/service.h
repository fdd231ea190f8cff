/* The live pool's state, and the transactions that change it.
 *
 * Threads. Each connection has one. One more runs cycles, expires ads and meters usage (cycles.c), and
 * another acts on periodic expressions (periodic.c). One lock covers all of Service, and is held only to look
 * up and put ads. Parsing, users' expressions, replies and the cycle itself run outside it, on references to
 * ads and settings, which never change. Whoever comes back from outside must allow for a change, which shows
 * as another pointer in the store.
 *
 * Long work takes the lock in steps, with service_yield() between them (bulk.h).
 *
 * Transactions. One begins when the lock is taken, and never outlasts it: whatever is not committed by then
 * is rolled back. The store is the truth. The queue's and the claims' indexes follow its puts, and so follow
 * a rollback too; the ledger runs ahead of it, and is read from it again. service_commit() derives the
 * history, the slots and the charges, and writes all of it or nothing. Only then do subscribers, waiters and
 * the next cycle hear of a change, and only then does the reply go out.
 *
 * One kind of transaction may outlast the lock: that of service_commit_deferred(), so that a job's end and
 * the next start share one wait for the disk. Only those who call service_join() see its puts. Anyone else
 * who takes the lock commits it first, so nobody learns of a change that is not on disk.
 *
 * What is on disk by then. Submits, actions, starts and ends of jobs, withdrawals, drains and edits of
 * accounts are synced, and survive a power cut. Advertising, metering and a cycle that started nothing
 * survive only the end of the process. Advertised ads are not stored, but for a copy of each slot that has
 * claims.
 *
 * A commit that fails undoes the puts, the indexes, the ledger and the counts. It leaves cluster ids that
 * were handed out, and tells nobody but its caller. */
#pragma once

#include "collector/rpc/expr-cache.h"
#include "negotiator/driver/pool-clock.h"
#include "server/queue.h"
#include "server/settings.h"
#include "server/ticket-lock.h"

#include <pthread.h>

typedef struct {
    uint64_t ads_updated, ads_expired;
    uint64_t jobs_submitted, jobs_materialized, jobs_started, jobs_completed, jobs_preempted;
} ServiceCounts;

typedef struct {
    pthread_mutex_t lock;
    guint lock_calls; /* atomic */
    guint admissions; /* how many of those have got the lock */
    pthread_cond_t admitted;
    GQueue deferred;      /* those who wait for the open transaction to end */
    pthread_cond_t ended; /* wakes them */
    TicketLock bulk_lock; /* needs no lock */
    guint bulk_marks;     /* atomic; odd while a bulk change is under way */
    Settings *settings;
    pthread_mutex_t
        published_lock;  /* over the next, so that a request need not wait for `lock` to learn its rights */
    Settings *published; /* `settings`, as of the last commit */
    Store *store;
    JobQueue *queue;
    ExprCache *expressions; /* needs no lock */
    struct Leases *leases;
    struct Claims *claims;
    struct Accounts *accounts;
    GHashTable *subscribers; /* streams.c's, by machine */
    struct Cycles *cycles;
    struct Periodic *periodic;
    struct Factories *factories;
    struct LocalJobs *local_jobs;
    GHashTable *removers; /* other-removals.c's */
    struct EventOutbox *outbox;
    GQueue waiters;
    int64_t last_cluster; /* handed out, whether or not it is on disk */
    ServiceCounts counts; /* since the server started */
    ServiceCounts committed_counts;
    uint64_t failed_writes;
    int64_t started;
    PoolClock clock;
    double follows_clock_from; /* on the steady clock: until then, a step of the wall clock has to wait */
    int64_t now;               /* on `clock`, when the lock was taken */
    Evaluator *evaluator;
} Service;

/* Reads the state in `home`, and starts to run cycles. */
Service *service_open(const char *home, Settings *settings, GError **error);
void service_free(Service *service);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Service, service_free)

Service *service_lock(Service *service);
/* The same, but leaves a deferred transaction open. The caller shows nobody what it reads of the store until
 * it has committed, and commits whatever it puts. */
Service *service_join(Service *service);
/* Rolls back what has been neither committed nor deferred. */
void service_unlock(Service *service);
/* Leaves the lock until the condition is signalled, or `until` on the steady clock. The caller is then as
 * after service_join(), but for the time. */
void service_sleep(Service *service, pthread_cond_t *condition, double until);
/* Between two transactions: lets those who are waiting for the lock have it first. */
void service_yield(Service *service);

/* Holds the lock to the end of the block. */
typedef Service LockedService;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LockedService, service_unlock)
#define WITH_LOCK(service) g_autoptr(LockedService) locked G_GNUC_UNUSED = service_lock(service)
#define WITH_JOINED_LOCK(service) g_autoptr(LockedService) locked G_GNUC_UNUSED = service_join(service)

/* Derives what follows from the puts, such as slots and charges, and writes it all, or else rolls back. */
bool service_commit(Service *service, Durability durability, GError **error);
/* Leaves the lock until another thread has committed the puts along with its own, synced, or else commits
 * them after `seconds`. False if they were rolled back, which may be for the other's sake. The caller is then
 * as after service_join(). */
bool service_commit_deferred(Service *service, double seconds);
void service_rollback(Service *service);
/* For when nothing is being committed, which would notice that the state's files have gone. */
void service_keep_on_disk(Service *service);

/* Needs no lock. */
Settings *service_settings(Service *service);
/* Takes the lock itself. */
bool service_reconfigure(Service *service, Settings *settings, GError **error);
