/* A job's eval() of text that it makes of its own plain values, as in eval(strcat("TARGET.Has", App)). That
 * is one expression against every slot, so it can be folded as if the job had written it out. */
#pragma once

#include "negotiator/match/index/partial-eval.h"

/* What the call of eval() stands for in this job, or NULL. Equal texts give one expression. */
const Expr *job_eval_meaning(PartialEvaluator *partial, const Expr *call, const Ad *job);
