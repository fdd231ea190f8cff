/* Operands that name jobs or slots, as conditions on their ads. */
#pragma once

#include "classad/expr.h"

/* True for the jobs of any of the owners, users, clusters and job ids. Fails with a USAGE_ERROR. */
const Expr *jobs_named(char **words, size_t count, GError **error);
/* True for the slots of any of the names and machines. */
const Expr *slots_named(char **words, size_t count);
