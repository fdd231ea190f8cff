/* All that the negotiator takes from the pool's configuration. A reconfiguration makes a new setup, and
 * work under way finishes with the one that it began with. Any thread may read it. */
#pragma once

#include "htcondor/account-files.h"
#include "htcondor/cedar/query.h"
#include "negotiator/policy/policy.h"

/* The weight of a slot that only stands in for a claim. Other slots lack the attribute. */
#define STAND_IN_WEIGHT "HaggleStandInWeight"

typedef struct {
    Config *config;
    Policy *policy;
    Security *security;
    GStrv collectors;
    char *name, *machine;
    AccountFiles accounts;
    char *log_file, *match_log_file, *address_file; /* each may be NULL */
    double max_log_size, max_match_log_size;        /* 0 for no bound */

    double interval, cycle_delay, update_interval;
    double query_timeout, schedd_timeout, schedd_total_time, schedd_patience;
    double hang_timeout;
    double recovery_time; /* in which every startd advertises to a collector that has restarted */
    bool advertise_accounting, read_before_cycle;
    bool counts_starts; /* a rule does, so each start needs a match of its own */

    /* The collector applies these two to its own ads, so the policy is left without them. May be NULL. */
    const Expr *slot_constraint, *submitter_constraint;
    GRegex *insignificant; /* attributes that are kept out of the schedds' autoclusters */
} Setup;

/* On success, takes the configuration from *config. */
Setup *setup_new(Config **config, const char *local_name, GError **error);
Setup *setup_ref(Setup *setup);
void setup_unref(Setup *setup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Setup, setup_unref)

/* Asks the pool's collectors. */
bool setup_query(const Setup *setup, const AdQuery *query, GPtrArray *ads, GError **error);
/* Logs what the configuration has that does nothing. */
void setup_log_warnings(const Setup *setup);

/* Appends, as const Name, what a knob's expression refers to in either ad. The expression may be NULL. */
void add_names_in(const Expr *expr, GPtrArray *names);
