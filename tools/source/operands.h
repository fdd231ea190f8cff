/* Operands that name jobs or slots, as conditions on their ads. */
#pragma once

#include "classad/expr.h"

/* True for the jobs of any of the owners, users, clusters and job ids. Fails with a USAGE_ERROR. */
const Expr *jobs_named(char **words, size_t count, GError **error);
/* True for the slots of any of the names and machines. */
const Expr *slots_named(char **words, size_t count);
/* Those of a user, or of an accounting group's user, with or without the domain. */
const Expr *jobs_of_submitter(const char *name);
const Expr *jobs_of_owner(const char *owner);
