/* What the daemon reads in a schedd's Submitter ads, requests and jobs. */
#pragma once

#include "classad/eval.h"

/* Equal for requests whose jobs can take one another's matches. */
int64_t request_autocluster(const Ad *request);
/* A value for each such autocluster. The first that is added stays, and adding gives it. */
GHashTable *autocluster_table_new(void);
void *autocluster_table_add(GHashTable *table, const Ad *request, void *value);
void *autocluster_table_find(GHashTable *table, const Ad *request);
/* As a schedd names a job's submitter, but for the domain. Free with g_free(). */
char *job_account(Evaluator *evaluator, const Ad *job);
/* A submitter's name without its domain. Free with g_free(). */
char *submitter_account(const Ad *submitter);
/* The name of the parallel universe's submitter ends in the schedd's, and not in a domain. */
bool submitter_is_dedicated(const Ad *submitter);
/* Before 25.10, a schedd cuts any other name that it is asked for at the first @. */
bool submitter_is_found_by_name(const Ad *submitter);
/* Whether the submitter's schedd may list only the first few of its jobs. */
bool submitter_may_be_curbed(const Ad *submitter);
/* Whether its SkipMatchmaking, which may be an expression, is true. */
bool submitter_is_skipped(const Ad *submitter);
