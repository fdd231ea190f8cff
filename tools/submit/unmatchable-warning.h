/* The warning that no machine in the pool could ever run a job. */
#pragma once

#include "tools/submit/submission.h"
#include "tools/submit/submit-session.h"

/* Advice only: it gives up in silence if the pool stops answering, or if there is too much to look at. */
void warn_of_unmatchable_jobs(const SubmitSession *session, const Submission *submission);
