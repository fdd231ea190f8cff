/* The live pool's state, and the transactions that change it.
 *
 * One lock covers it all, and is held only to look up and put ads. Parsing, users' expressions, replies and
 * the cycle itself run outside it, on references to ads, which never change. The store is the truth: each
 * part below keeps indexes that follow its puts, and so follow a rollback too. */
#pragma once

#include "collector/rpc/expr-cache.h"
#include "negotiator/live/pool-clock.h"
#include "server/queue.h"
#include "server/settings.h"

#include <pthread.h>

typedef struct {
    uint64_t ads_updated, ads_expired;
    uint64_t jobs_submitted, jobs_started, jobs_completed, jobs_preempted;
} ServiceCounts;

typedef struct {
    pthread_mutex_t lock;
    Settings *settings;
    Store *store;
    JobQueue *queue;
    ExprCache *expressions; /* needs no lock */
    struct Leases *leases;
    struct Claims *claims;
    struct StaleSlots *slots;
    struct Accounts *accounts;
    struct Streams *streams;
    struct Cycles *cycles;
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
/* Rolls back what has not been committed. */
void service_unlock(Service *service);

/* Holds the lock to the end of the block. */
typedef Service LockedService;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LockedService, service_unlock)
#define WITH_LOCK(service) g_autoptr(LockedService) locked G_GNUC_UNUSED = service_lock(service)

/* Derives what follows from the puts, such as slots and charges, and writes it all, or else rolls back. */
bool service_commit(Service *service, Durability durability, GError **error);
void service_rollback(Service *service);
/* For when nothing is being committed, which would notice that the state's files have gone. */
void service_keep_on_disk(Service *service);

/* These two take the lock themselves. */
Settings *service_settings(Service *service);
bool service_reconfigure(Service *service, Settings *settings, GError **error);
