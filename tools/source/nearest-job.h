/* What a user may have meant by a job id, a cluster or an owner that is not there. */
#pragma once

#include "collector/selector.h"

/* "there is no job 12.7; did you mean 12.1?", for any operand that names jobs. The caller frees it. */
char *no_such_job_message(const GPtrArray *jobs, const char *word);
