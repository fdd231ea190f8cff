/* Changes to so many jobs that one transaction would hold up other requests.
 *
 * A bulk change is made in steps, each a transaction, and other requests have the lock in between. It is
 * whole or absent all the same, because one synced commit decides it. Whatever could refuse it comes before
 * that commit, and no step after it can fail (COMMIT_PROMISED). A note in the store tells the next start how
 * to undo a change that was not decided (arrivals.c), or finish one that was (action-note.c).
 *
 * Bulk changes take turns by `bulk_lock`, which comes before the service's lock. A cycle takes it to read the
 * pool and to start its matches, so it sees no bulk change in part, and matches no job that one has yet to
 * reach. */
#pragma once

#include "server/service.h"

enum {
    /* A change to more is a bulk change, as is one to fewer that run or are large. */
    MAX_JOBS_AT_ONCE = 1000,
    /* After bulk_try_step() has failed. */
    BULK_RETRY_SECONDS = 5,
};

/* What a request will write. */
typedef struct {
    size_t jobs, bytes;
    size_t weight; /* the sum of change_weight() */
} ChangeSize;

/* Adds the bytes of an ad's own attributes. Fails past the limits on what users write. Needs no lock. */
bool change_size_add(ChangeSize *size, const Ad *ad, GError **error);
/* What changing the job costs: 1, unless it has a claim. */
guint change_weight(const Ad *job);
bool change_is_bulk(ChangeSize size);
/* The weight of one step. */
guint change_step(ChangeSize size);

/* Waits for its turn. The caller does not have the service's lock. */
Service *bulk_begin(Service *service);
void bulk_end(Service *service);
typedef Service BulkService;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BulkService, bulk_end)
/* Keeps the turn to the end of the block. */
#define IN_BULK(service) g_autoptr(BulkService) in_bulk G_GNUC_UNUSED = bulk_begin(service)

/* Commits a step of a change that has been decided, and lets others in. */
void bulk_end_step(Service *service);
/* The same for work that can be taken up again later. False if the step was rolled back. */
bool bulk_try_step(Service *service);

/* These two need no lock. A mark to take before reading jobs; and, once it is the caller's turn, whether
 * another bulk change was under way at any time since. */
guint bulk_mark(Service *service);
bool bulk_came_between(Service *service, guint mark);
