/* What some expressions of slots read of a job, to tell the jobs that they treat alike. */
#pragma once

#include "negotiator/match/index/partial-eval.h"

/* All zeroes reads nothing. */
typedef struct {
    NameList *names;
    unsigned figures;
    bool reads_ad; /* and not only the figures */

    /* The last answer, and what it holds for. */
    uint32_t id;
    const void *asker;
    uint64_t figure_changes;
} JobReads;

/* Borrows the name. */
void job_reads_add(JobReads *reads, const Name *name);
void job_reads_clear(JobReads *reads);
/* A number from 1 up that stands for the values of those attributes. 0 unless they are plain values. */
uint32_t job_reads_id(JobReads *reads, PartialEvaluator *partial, const Job *job);
