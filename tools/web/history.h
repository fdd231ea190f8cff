/* Each user's and group's use, entitlement and priority over time, in a bounded number of bins. */
#pragma once

#include "tools/output/chart.h"
#include "tools/userprio/delivery.h"

/* The time; then for each account whether it is a group, its name, and its figures. */
#define HISTORY_SAMPLE "(xa(bayddd))"

typedef enum {
    FIGURE_USED,
    FIGURE_ENTITLED,
    FIGURE_PRIORITY,
    FIGURE_ACTIVE, /* 1 while it has jobs */
    FIGURE_KINDS,
} FigureKind;

typedef struct {
    char *name;
    float sums[FIGURE_KINDS][MAX_BINS]; /* of the figure times seconds */
    double total;                       /* of its use and entitlement, to find the largest accounts */
} AccountHistory;

typedef struct {
    TimeBins bins;
    float seen_seconds[MAX_BINS];
    GHashTable *users, *groups; /* of AccountHistory, by name; a group's figures include its subgroups' */
    bool has_gap;               /* since bins.end */
} History;

/* Bins start this wide, and double as time passes. */
History *history_new(int64_t bin_seconds);
/* With targets as entitlements, and no priorities. It starts at the first use. */
History *history_of_delivery(const Delivery *delivery, const GroupTree *groups);
void history_free(History *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)

/* A floating HISTORY_SAMPLE of the pool now, as the cycle found it; without a result, of no account. */
GVariant *history_sample(const CycleResult *result);
/* The sample stands for the time since the one before, unless a gap was noted. */
void history_add(History *history, GVariant *sample);
void history_note_gap(History *history);

/* NAN where the pool was not seen, and for the priority of an account that had no jobs. */
double history_mean(const History *history, const AccountHistory *account, FigureKind kind, uint32_t bin);
