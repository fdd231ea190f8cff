/* The claims that this worker has started, each with its starter, until the server has heard of their end. */
#pragma once

#include "classad/ad.h"
#include "worker/claim-file.h"

typedef struct Runs Runs;

/* Takes over what an earlier worker left in the folder, once its starters and their jobs are gone. `on_end`
 * is called from the main loop whenever a starter has exited. */
Runs *runs_new(const char *folder, int lease, void (*on_end)(void *data), void *data);
void runs_free(Runs *runs);

/* Where later jobs get their scratch folders, and their cgroups unless that is NULL. */
void runs_set_places(Runs *runs, const char *scratch_base, const char *cgroup_base);

/* Passes on a claim's new state. False if the claim, for that job (which may be NULL), is not known. */
bool runs_update(Runs *runs, const Haggle__Claim *claim, const Ad *job);
void runs_start(Runs *runs, const Haggle__Claim *claim, const Ad *job);
/* Ends whatever is not among these, which are all that the server knows. */
void runs_keep_only(Runs *runs, Haggle__Claim *const *claims, size_t count);
void runs_stop_all(Runs *runs);

/* Has `report` tell the server of each claim that has ended. False if it does: the connection is lost, or the
 * server cannot take an end now. */
typedef bool (*EndReporter)(const Haggle__Finish *end, const RecordNotes *notes, void *data, GError **error);
bool runs_report(Runs *runs, EndReporter report, GError **error);
bool runs_any_alive(const Runs *runs);
