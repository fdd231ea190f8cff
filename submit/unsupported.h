/* What jobs may ask for, and a Haggle pool does not provide. */
#pragma once

#include "classad/ad.h"

typedef struct {
    guint job; /* its position */
    const char *command, *attribute, *reason;
} Unsupported;

/* Fails on the first job that would give a wrong result or never start, unless such jobs are `allowed`.
 * Otherwise adds a warning for each feature that is lacking, which names submit commands or else attributes.
 */
bool jobs_check_support(const GPtrArray *jobs, bool by_command, bool allowed, GPtrArray *warnings,
                        Unsupported *refused);
