/* Asking HTCondor's daemons for ads and settings. None of it changes anything. */
#pragma once

#include "htcondor/cedar/collectors.h"

typedef struct {
    CedarCommand command;
    const Expr *constraint; /* may be NULL */
    const Expr *projection; /* gives the names wanted of an ad, or "" for all; may be NULL */
    AdManner manner;
    int limit;         /* on the number of ads; 0 for none */
    const Expr *until; /* a history is read, newest first, up to a job of which this is true; may be NULL */
    bool with_demand;  /* Haggle's negotiator adds the note behind ScarcityPrice to its accounts */
} AdQuery;

/* Each appends to an ad_array_new(), and leaves it as it was on failure. */
bool cedar_query(const Security *security, const Callee *daemon, const AdQuery *query, GPtrArray *ads,
                 GError **error);
/* Asks the collector that cedar_ask_collectors() chooses. */
bool cedar_query_pool(const Security *security, GStrv collectors, double timeout, const AdQuery *query,
                      GPtrArray *ads, GError **error);

/* One knob as it is for the daemon, expanded; empty if it is not defined. The caller frees it. */
char *cedar_query_knob(const Security *security, const Callee *daemon, const char *name, GError **error);
/* Reads into `config` those of a daemon's knobs whose names fit the regular expression. Each is asked
 * for, and kept, under what the first group takes of its name. */
bool cedar_query_config(const Security *security, const Callee *daemon, const char *pattern, Config *config,
                        GError **error);
