/* Which expressions might pass the evaluator's limits, judged by their form alone. Ordinary ones are cleared
 * here, so that an ordinary cycle makes no trials. */
#pragma once

#include "negotiator/pool/classes.h"

/* The signature is that of the ad that has the expression, or NULL for a knob. */
bool expr_is_risky(const Expr *expr, const Signature *signature);

typedef enum {
    RISKS_KNOWN = 1 << 0,
    RISKY_EXPRESSIONS = 1 << 1,
    /* It has a string that could be too much as the pattern, or the text, of the other ad's expression. */
    RISKY_STRINGS = 1 << 2,
} Risks;

/* Worked out once in the signature's life. */
Risks signature_risks(Signature *signature);
/* The same for its signature, and once for all the classes of a JobForm. */
Risks job_class_risks(JobClass *job_class);
/* Whether an expression of its jobs' that only rules read is risky. */
uint32_t autocluster_is_risky_to_rules(const Autocluster *autocluster);
