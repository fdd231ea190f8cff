/* What others need of the rule that gives jobs their GPUs. */
#pragma once

#include "classad/expr.h"

/* The clause that submit puts in Requirements: how many of TARGET's GPUs meet MY's RequireGPUs. Borrowed. */
const Expr *gpus_test(void);
