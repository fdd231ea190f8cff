#include "negotiator/match/index/job-reads.h"

void job_reads_add(JobReads *reads, const Name *name)
{
    uint32_t count = reads->names != NULL ? reads->names->count : 0;
    for (uint32_t i = 0; i < count; i++)
        if (reads->names->names[i] == name->key)
            return;
    reads->names = g_realloc(reads->names, sizeof(NameList) + (count + 1) * sizeof(Name *));
    reads->names->names[count] = name->key;
    reads->names->count = count + 1;
    reads->figures |= figure_bit(name) & FIGURES_OF_JOB;
    reads->reads_ad |= (figure_bit(name) & FIGURES_OF_JOB) == 0;
}

void job_reads_clear(JobReads *reads)
{
    g_free(reads->names);
}

static uint32_t find_id(const JobReads *reads, PartialEvaluator *partial, const Job *job)
{
    for (uint32_t i = 0; reads->reads_ad && i < reads->names->count; i++) {
        const Expr *expr = ad_lookup(job->ad, reads->names->names[i]);
        if (expr != NULL && expr_traits(expr) != 0)
            return 0;
    }
    const PartialScope own = {.scope = job_scope(partial->matcher, job, reads->figures), .side = SIDE_JOB};
    Atom id = partial_reads_id(partial, &own, NULL, reads->names);
    return id.type != LANE_UNRESOLVED ? (uint32_t)id.cell.bits : 0;
}

uint32_t job_reads_id(JobReads *reads, PartialEvaluator *partial, const Job *job)
{
    if (reads->names == NULL)
        return 1;
    const void *asker = reads->reads_ad ? (const void *)job : job->submitter;
    uint64_t figure_changes = reads->figures != 0 ? partial->matcher->figure_changes : 0;
    if (asker != reads->asker || figure_changes != reads->figure_changes) {
        reads->id = find_id(reads, partial, job);
        reads->asker = asker;
        reads->figure_changes = figure_changes;
    }
    return reads->id;
}
