/* A snapshot and the cycle on it that a report asks about, and the jobs and slots that a user names in it. */
#pragma once

#include "negotiator/explain/analysis.h"
#include "tools/output/json.h"
#include "tools/output/phrases.h"
#include "tools/source/negotiation.h"
#include "tools/source/snapshot.h"

#define REPORT_ERROR (report_error_quark())
GQuark report_error_quark(void);

typedef struct {
    const Snapshot *snapshot;
    Negotiation *negotiation;
    Evaluator *evaluator;
} Inquiry;

/* Loads the snapshot and reads its policy and accounts; the pool is left for negotiation_fill(). It lasts
 * until the process ends, as freeing a large pool takes longer than its cycle. Once in a process. */
Inquiry *inquiry_open(SnapshotParts parts, GError **error);
/* Runs the cycle on the whole snapshot, unless the pool has been filled otherwise. */
CycleResult *inquiry_run(Inquiry *inquiry, const CycleOptions *options);

/* The mode that sees slots as the inquiry's cycle does. */
AnalysisMode inquiry_analysis_mode(const Inquiry *inquiry);

/* "12.0", or "ap1.example.org#12.0" if a job of another schedd has that id too. */
Phrase inquiry_job_name(const Inquiry *inquiry, const Ad *job);
/* From its GlobalJobId, or NULL. The caller frees it. */
char *job_schedd(Evaluator *evaluator, const Ad *job);

/* Of const Ad, borrowed: the jobs of these owners, clusters and ids. A job that has left a live queue is
 * added to the snapshot from the history. Fails, with the nearest there is, on a word that names none. */
GPtrArray *inquiry_find_jobs(Inquiry *inquiry, char **words, size_t count, GError **error);
/* Of const Slot, by name: the slot of that name, or those of that machine. The pool is prepared. */
GPtrArray *inquiry_find_slots(Inquiry *inquiry, char *word, GError **error);

/* Asks the live pool of snapshot_is_live(). `constraint` and `now` may be NULL. */
GPtrArray *inquiry_ask_pool(int source, const char *constraint, int64_t *now, GError **error);
/* Has that fail once the pool has been silent for so long. Until then it waits for ever. */
void inquiry_set_pool_timeout(unsigned seconds);
