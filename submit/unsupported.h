/* What jobs may ask for, and a Haggle pool does not provide. */
#pragma once

#include "classad/ad.h"

typedef struct {
    guint job; /* its position */
    const char *command, *attribute, *reason;
} Unsupported;

/* Fails on the first job, from that position on, that would give a wrong result or never start. */
bool jobs_check_support(const GPtrArray *jobs, guint first, Unsupported *refused);
/* Adds a warning for each feature that is lacking, which names submit commands or else attributes. */
void jobs_warn_of_lacks(const GPtrArray *jobs, bool by_command, GPtrArray *warnings);
