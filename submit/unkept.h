/* Attributes that HTCondor keeps up to date in a job, and a Haggle pool does not. Policy that reads one would
 * silently never act. */
#pragma once

#include "classad/ad.h"

/* The job attributes that hold policy, and then NULL. */
extern const char *const POLICY_ATTRIBUTES[];

/* Words for those that the expression reads, directly or through the job's attributes; NULL if it reads none.
 * Either argument may be NULL. Free with g_free(). */
char *unkept_warning(const Expr *expr, const Ad *job);
