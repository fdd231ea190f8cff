/* Expressions such as eval(Text), whose reads cannot be told in advance. The job attributes that one reads
 * are learnt by tracing it, and jobs that agree in all those learnt so far share its results. */
#pragma once

#include "negotiator/match/index/partial-eval.h"

typedef struct TracedExpr TracedExpr;

/* `side` is that of the ad that has the expression. */
TracedExpr *traced_expr_for(PartialEvaluator *partial, const Expr *expr, MatchSide side);
/* As partial_reads_id(). */
Atom traced_reads_id(PartialEvaluator *partial, const TracedExpr *traced, const PartialScope *job);
/* Unresolved if it read more of the job than the id stands for. */
Atom traced_evaluate(PartialEvaluator *partial, TracedExpr *traced, Atom job_reads, const PartialScope *job,
                     const PartialScope *slot);
