/* Expressions such as eval(Text), whose reads cannot be told in advance. The job attributes that one reads
 * are learnt by watching it, and jobs that agree in all those learnt so far share its results. */
#pragma once

#include "negotiator/match/index/partial-eval.h"

typedef struct Watched Watched;

/* `side` is that of the ad that has the expression. */
Watched *watched_for(Sides *sides, const Expr *expr, Side side);
/* As sides_class(). */
Atom watched_class(Sides *sides, const Watched *watched, const Viewpoint *job);
/* Unsure if it read more of the job than the class stands for. */
Atom watched_evaluate(Sides *sides, Watched *watched, Atom job_class, const Viewpoint *job,
                      const Viewpoint *slot);
