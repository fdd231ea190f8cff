/* The attributes that a query needs. */
#pragma once

#include "classad/ad.h"

/* The names asked for, and those that their expressions in any of the ads refer to, as distinct const Name.
 * NULL stands for every attribute: if none is asked for, or there is no telling what is needed. */
GPtrArray *projection_names(char *const *asked, size_t asked_count, const GPtrArray *ads);
