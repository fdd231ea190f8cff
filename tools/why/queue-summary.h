/* What a cycle does with many jobs, and why those wait that do. */
#pragma once

#include "tools/source/inquiry.h"

/* The jobs that wait for one reason. */
typedef struct {
    const Wait *wait; /* the first */
    const Job *job;
    const SubmitterRecord *last_submitter;
    uint32_t jobs, submitters;
} ReasonRow;

typedef struct {
    const Inquiry *inquiry;
    GHashTable *chosen; /* of const Ad; NULL for all */
    GPtrArray *rows;    /* of ReasonRow, the largest first */
    const Ad *first_waiting;
    uint32_t total, matched, waiting, running, held;
    Wait *waits; /* those of the chosen jobs */
} QueueSummary;

/* Of the jobs of an array of const Ad, or of all if that is NULL. Valid until the inquiry's next cycle. */
QueueSummary *queue_summary_new(const Inquiry *inquiry, const GPtrArray *jobs);
void queue_summary_free(QueueSummary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(QueueSummary, queue_summary_free)

/* The caller frees these. The second is what follows "Job 1.0" for the row's first job. */
char *queue_summary_sentence(const QueueSummary *summary);
char *reason_row_meaning(const ReasonRow *row);
