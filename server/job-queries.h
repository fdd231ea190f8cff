/* Reading the queue. The lock is taken for some thousand jobs at a time, so a longer answer is not as of one
 * moment. */
#pragma once

#include "server/session.h"

/* A new ad_array_new() of the jobs that the selector names, in order. Its constraint is left to the caller,
 * though if it has no ids or owners, jobs that the constraint rules out may be missing. Takes the lock
 * itself. */
GPtrArray *jobs_select(Service *service, const Selector *selector);

/* For the source JOBS. */
bool answer_job_query(const Session *session, const Haggle__Query *query, const Selector *selector,
                      Haggle__Reply *reply, GError **error);
