/* The claims that this worker has started, each with its starter, until the server has heard of their end. */
#pragma once

#include "worker/claim-file.h"

typedef struct ClaimTable ClaimTable;

/* Takes over what an earlier worker left in the folder, once its starters and their jobs are gone. `on_end`
 * is called from the main loop whenever all of a job is gone, and `on_beginning` when there is progress that
 * should not wait. */
ClaimTable *claim_table_new(const char *folder, int lease, void (*on_beginning)(void *data),
                            void (*on_end)(void *data), void *data);
void claim_table_free(ClaimTable *table);

/* Where later jobs get their scratch folders, and their cgroups unless that is NULL. */
void claim_table_set_places(ClaimTable *table, const char *scratch_base, const char *cgroup_base);

/* Passes on a claim's new state. False if the claim is not known for the job of that GlobalJobId, which may
 * be NULL. */
bool claim_table_update(ClaimTable *table, const Haggle__Claim *claim, const char *job);
void claim_table_start(ClaimTable *table, const Haggle__Claim *claim, const char *job);
/* Ends whatever is not among these, which are all that the server knows. It may have missed their progress.
 */
void claim_table_keep_only(ClaimTable *table, Haggle__Claim *const *claims, size_t count);
void claim_table_stop_all(ClaimTable *table);

typedef struct {
    Haggle__Finish *finish;
    const ClaimFile *file;
} ClaimEnd;

/* Has `report` tell the server of the claims that have ended, if any have. False if it does: the connection
 * is lost, or the server cannot take the ends now. */
typedef bool (*EndReporter)(const ClaimEnd *ends, size_t count, void *data, GError **error);
bool claim_table_report(ClaimTable *table, EndReporter report, GError **error);
/* Of Haggle__Progress__Job: the running jobs that have begun, or used notably more, since this last gave
 * them. */
GPtrArray *claim_table_take_progress(ClaimTable *table);
bool claim_table_any_alive(const ClaimTable *table);
