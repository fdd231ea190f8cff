/* The policy of HTCondor's schedd, startd and starter that a configuration sets and the live pool does not
 * follow. An administrator who brings it along would otherwise believe it in force. */
#pragma once

#include "config/config.h"

typedef struct {
    char *knob; /* NULL for a template */
    MacroOrigin origin;
    char *problem, *remedy;
    bool is_harmless; /* its value asks for what the pool does anyway */
} Unfollowed;

/* Of Unfollowed, whose origins are borrowed from the configuration. */
GArray *config_unfollowed(const Config *config);

/* A g_warning() for each that is not harmless, and for each template that does not exist. */
void config_log_unfollowed(const Config *config);
