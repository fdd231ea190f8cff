/* haggle why, for an idle job of the scheduler or local universe in a live pool. */
#pragma once

#include "tools/why/verdict.h"

/* Fills in the verdict as the server would decide now. False if the job is no such job. */
bool verdict_judge_local(JobVerdict *verdict);
