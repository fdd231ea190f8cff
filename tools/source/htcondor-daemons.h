/* What an HTCondor pool's daemons say of themselves, beyond its slots, jobs and accounts. */
#pragma once

#include "classad/ad.h"
#include "htcondor/cedar/security.h"

typedef struct {
    const Ad *ad;
    GPtrArray *jobs; /* of const Ad: the very ads that the snapshot has */
} ScheddQueue;

typedef struct HTCondorDaemons {
    const Ad *negotiator;  /* NULL if the collector knows none */
    bool negotiator_gone;  /* its ad is still there, but it takes no connection */
    GPtrArray *submitters; /* of const Ad */
    GArray *schedds;       /* of ScheddQueue: those that gave their jobs */
    Security *security;
    GStrv collectors;
} HTCondorDaemons;

HTCondorDaemons *htcondor_daemons_new(Security *security, GStrv collectors);
/* Accepts NULL. */
void htcondor_daemons_free(HTCondorDaemons *daemons);
void htcondor_daemons_add_schedd(HTCondorDaemons *daemons, const Ad *schedd, const GPtrArray *jobs);

/* A knob as it is for the daemon that sent this ad, or for the collector if that is NULL. It is empty if it
 * is not defined, and NULL if no answer comes within a few seconds. The caller frees it. */
char *htcondor_daemons_ask_knob(const HTCondorDaemons *daemons, const Ad *sender, const char *knob);
