/* The knobs of HTCondor's own daemons that the model in daemons.h follows. They are not in the table of
 * knobs, which lists what Haggle itself acts on, and they have HTCondor's defaults. */
#pragma once

#include "config/config.h"
#include "negotiator/driver/warnings.h"

typedef enum {
    DAEMON_MANAGER, /* the central manager's: the negotiator and condor_defrag */
    DAEMON_SCHEDD,
    DAEMON_STARTD,
    DAEMON_KIND_COUNT,
} DaemonKind;

typedef struct {
    double interval, machines_per_hour;
    double max_draining, max_whole;                   /* negative for no limit */
    const Expr *requirements, *whole, *cancel, *rank; /* any may be NULL */
    bool is_graceful;
    double update_interval; /* the startds' */
} DefragKnobs;

typedef struct {
    bool is_haggle; /* the negotiator */
    double negotiator_min_interval, schedd_interval, schedd_min_interval;
    bool leftovers, consumption_policy;
    const Ad *of_slots;    /* what the configuration gives every slot, as an attribute of the knob's name */
    const Ad *consumption; /* the ConsumptionX of each CONSUMPTION_<X> */
    DefragKnobs defrag;
} DaemonKnobs;

/* The knobs start as zeroes, and are to be cleared even after an error. */
bool daemon_knobs_read(DaemonKnobs *knobs, const Config *config, GError **error);
void daemon_knobs_clear(DaemonKnobs *knobs);
/* A regular expression for the names of those that this daemon reads. */
const char *daemon_knobs_pattern(DaemonKind kind);

/* Turns off, in a configuration for HTCondor's negotiator, what only Haggle's does. */
bool config_drop_haggles_own(Config *config, GError **error);
/* Tells which of the knobs that the configuration sets a run with the model, or without it, ignores. */
void config_warn_of_ignored(const Config *config, bool with_daemons, WarnFunc warn);
